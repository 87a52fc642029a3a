//! The deterministic core: from a document and the lists so far to the next lists.
//!
//! Nothing here reads a clock, a random source or the order of a hash map, and every decision is
//! made in integers.

mod adopt;
mod balanced;
mod check;
mod diff;
mod groups;
mod hash;
mod planner;
mod report;
mod rotation;
mod shares;
mod topology;
mod view;
mod warning;

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

pub use check::{Violation, check_valid};
pub use diff::{Changes, pair_up};
use hash::Rendezvous;
pub use planner::PlanError;
pub use report::{ConsumerReport, Report};
use topology::Topology;
pub use view::{Assignment, Table};
pub use warning::{Cases, Warning};

use crate::pool::{Document, Id};

/// Stored with each generation. Raise it with any change to the lists that `balanced` makes.
pub const PLANNER: &str = "allot/1";

/// A pool's document, its roster, and a list for everyone in the roster.
#[derive(Debug)]
pub struct Plan {
    document: Arc<Document>,
    /// The listed and the enrolled producers, sorted.
    roster: Vec<Id>,
    /// `fanout` positions in `document.consumers` for each producer of the roster.
    lists: Vec<u32>,
    rendezvous: OnceLock<Rendezvous>,
}

impl PartialEq for Plan {
    fn eq(&self, other: &Self) -> bool {
        (&self.lists, &self.roster, &self.document)
            == (&other.lists, &other.roster, &other.document)
    }
}

impl Plan {
    /// Unchecked: what comes from storage goes through [`check_valid`] next.
    pub(crate) fn from_parts(document: Arc<Document>, roster: Vec<Id>, lists: Vec<u32>) -> Self {
        Self { document, roster, lists, rendezvous: OnceLock::new() }
    }

    /// The ids of a producer's consumers, primary first; `None` if the pool has no answer for it.
    pub fn consumers_of(&self, producer: &str) -> Option<Vec<&str>> {
        let list = self.list_for(producer, self.position_of(producer))?;
        Some(list.iter().map(|&consumer| self.consumer_id(consumer).as_str()).collect())
    }

    /// The ids of the roster, sorted.
    pub fn producers(&self) -> impl ExactSizeIterator<Item = &str> {
        self.roster.iter().map(Id::as_str)
    }

    pub(crate) fn document(&self) -> &Arc<Document> {
        &self.document
    }

    pub(crate) fn roster(&self) -> &[Id] {
        &self.roster
    }

    /// Each producer of the roster, and whether it enrolled itself.
    pub(crate) fn sources(&self) -> impl Iterator<Item = (&Id, bool)> {
        let mut listed = self.document.producers.iter().peekable();
        self.roster.iter().map(move |id| (id, listed.next_if_eq(&id).is_none()))
    }

    pub(crate) fn enrolled(&self) -> impl Iterator<Item = &Id> {
        self.sources().filter_map(|(id, enrolled)| enrolled.then_some(id))
    }

    pub(crate) fn position_of(&self, producer: &str) -> Option<usize> {
        self.roster.binary_search_by(|id| id.as_str().cmp(producer)).ok()
    }

    pub(crate) fn list_at(&self, position: usize) -> &[u32] {
        let fanout = self.document.settings.fanout;
        &self.lists[position * fanout..][..fanout]
    }

    pub(crate) fn lists(&self) -> impl Iterator<Item = (&Id, &[u32])> {
        self.roster.iter().zip(self.lists.chunks_exact(self.document.settings.fanout))
    }

    /// The list of the producer at `position` in the roster, or of one outside it.
    pub(crate) fn list_for(
        &self,
        producer: &str,
        position: Option<usize>,
    ) -> Option<Cow<'_, [u32]>> {
        match position {
            Some(position) => Some(self.list_at(position).into()),
            None => self.rendezvous().map(|rendezvous| rendezvous.list(producer).into()),
        }
    }

    /// What answers for producers outside the roster, if the pool answers them.
    pub(crate) fn rendezvous(&self) -> Option<&Rendezvous> {
        self.document.settings.answers_any_id().then(|| {
            self.rendezvous
                .get_or_init(|| Rendezvous::new(&self.document, &Topology::of(&self.document)))
        })
    }

    pub(crate) fn consumer_id(&self, consumer: u32) -> &Id {
        &self.document.consumers[consumer as usize].0
    }

    pub(crate) fn address(&self, consumer: u32) -> &Id {
        let (id, consumer) = &self.document.consumers[consumer as usize];
        consumer.address.as_ref().unwrap_or(id)
    }
}
