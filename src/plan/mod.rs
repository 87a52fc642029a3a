//! The deterministic core: from a document and the lists so far to the next lists.
//!
//! Nothing here reads a clock, a random source or the order of a hash map, and every decision is
//! made in integers.

mod adopt;
mod amend;
mod balancing;
mod check;
mod derived;
mod drains;
mod enrolment;
mod interrupt;
pub mod live;
mod model;
mod output;
mod region;
mod renumbering;
mod rows;
mod strategy;
mod transition;
mod turnover;

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

pub use adopt::Unadopted;
pub use check::{Violation, check_change, check_valid};
use derived::Derived;
pub use drains::DrainMemory;
pub use enrolment::Enrolments;
pub use interrupt::Interrupt;
use live::Live;
use model::Census;
pub use model::{Groups, Position, pair_up};
pub use output::amendments::{Amendment, Amendments, Fields, Shift};
pub use output::assignment::{Assignment, Table};
pub use output::diff::{Changes, Tally};
pub use output::report::{ConsumerReport, Report};
pub use output::verdict::{Leeway, Trouble, Verdict};
pub use rows::{Rows, Seat};
use strategy::balanced::KeptCounts;
pub use transition::{PlanError, Transition};
pub use turnover::Turnover;

use crate::pool::{Document, Id, Producer, find, folded};

/// Stored with each generation. Raise it with any change to the lists that `balanced` makes.
pub const PLANNER: &str = "allot/2";

/// A generation's number, from 1 up. Signed, as SQL has it.
pub type Version = i64;

/// The listed and the enrolled producers, each with its `fanout` consumers.
pub type Roster = Rows<Position>;

/// A pool's document, its roster, and a list for everyone in the roster.
#[derive(Clone, Debug)]
pub struct Plan {
    document: Arc<Document>,
    derived: Arc<Derived>,
    roster: Roster,
    /// The enrolled producers that are not plain.
    enrolments: Rows<Producer>,
    /// Plans that have the same producers share it.
    census: Arc<OnceLock<Option<Census>>>,
    drains: DrainMemory,
    live: Live,
    counts: KeptCounts,
}

impl PartialEq for Plan {
    fn eq(&self, other: &Self) -> bool {
        self.is_planned_like(other) && self.live == other.live
    }
}

impl Plan {
    /// Unchecked: what comes from storage goes through [`check_valid`] next.
    pub(crate) fn from_parts(
        document: Arc<Document>,
        roster: Roster,
        enrolments: Vec<(Id, Producer)>,
    ) -> Self {
        let (ids, producers): (Vec<_>, Vec<_>) = enrolments.into_iter().unzip();
        let enrolments = Rows::of_ids(&ids).with_values(1, &producers);
        let (derived, census, drains, live, counts) = Default::default();
        Self { document, derived, roster, enrolments, census, drains, live, counts }
    }

    pub(crate) fn with_memories(self, drains: DrainMemory, live: Live) -> Self {
        Self { drains, live, ..self }
    }

    pub(crate) fn live(&self) -> &Live {
        &self.live
    }

    /// Whether the two are the same, apart from what they remember of rollouts and leases.
    pub(crate) fn is_planned_like(&self, other: &Self) -> bool {
        (&self.document, &self.roster) == (&other.document, &other.roster)
            && (&self.enrolments, &self.drains) == (&other.enrolments, &other.drains)
    }

    /// The ids of a producer's consumers, primary first; `None` if the pool has no answer for it.
    pub fn consumers_of(&self, producer: &str) -> Option<Vec<&str>> {
        let list = self.list_for(producer, self.roster.get(producer))?;
        Some(list.iter().map(|&consumer| self.consumer_id(consumer).as_str()).collect())
    }

    /// The ids of the roster, sorted.
    pub fn producers(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.roster.len()).map(|index| self.roster[index].as_str())
    }

    pub(crate) fn document(&self) -> &Arc<Document> {
        &self.document
    }

    pub(crate) fn roster(&self) -> &Roster {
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

    /// The listed and the enrolled producers that are not plain, sorted.
    pub(crate) fn descriptions(&self) -> impl Iterator<Item = (&Id, &Producer)> {
        let [_, all] = Self::descriptions_apart([None, Some(self)]);
        all
    }

    /// Each producer of the roster, with all that is known about it.
    pub(crate) fn producers_described(&self) -> impl Iterator<Item = (&Id, &Producer)> {
        let mut described = self.descriptions().peekable();
        self.roster.iter().map(move |id| {
            described.next_if(|(known, _)| *known == id).unwrap_or((id, Producer::PLAIN))
        })
    }

    pub(crate) fn description(&self, producer: &Id) -> &Producer {
        let listed = find(&self.document.described, producer);
        listed
            .or_else(|| self.enrolments.get(producer.as_str())?.first())
            .unwrap_or(Producer::PLAIN)
    }

    pub(crate) fn described(&self) -> usize {
        self.document.described.len() + self.enrolments.len()
    }

    pub(crate) fn drains(&self) -> &DrainMemory {
        &self.drains
    }

    pub(crate) fn roster_index(&self, producer: &str) -> Option<usize> {
        self.roster.index_of(producer)
    }

    /// The producer whose name is this one with a domain, or without.
    pub(crate) fn namesake(&self, producer: &Id) -> Option<&Id> {
        let is_it = |id: &&Id| id.is_short_for(producer) || producer.is_short_for(id);
        let first_from = |start: String| self.roster.first_from(&start);
        let host = producer.as_str().split('.').next()?;
        let starts = [host, &folded(host)].map(|host| [host.to_owned(), format!("{host}.")]);
        starts.into_iter().flatten().filter_map(first_from).find(is_it)
    }

    pub(crate) fn list_at(&self, index: usize) -> &[Position] {
        self.roster.values_at(index)
    }

    pub(crate) fn lists(&self) -> impl Iterator<Item = (&Id, &[Position])> + Clone {
        self.roster.rows()
    }

    /// A producer's `own` list, or else the one that it gets from outside the roster.
    pub(crate) fn list_for<'a>(
        &self,
        producer: &str,
        own: Option<&'a [Position]>,
    ) -> Option<Cow<'a, [Position]>> {
        own.map(Cow::from).or_else(|| Some(self.rendezvous()?.list(producer).into()))
    }

    pub(crate) fn consumer_id(&self, consumer: Position) -> &Id {
        &self.document.consumers[consumer.index()].0
    }

    fn named(&self, list: &[Position]) -> impl Iterator<Item = &Id> + Clone {
        list.iter().map(|&consumer| self.consumer_id(consumer))
    }

    pub(crate) fn address(&self, consumer: Position) -> &str {
        let (id, consumer) = &self.document.consumers[consumer.index()];
        consumer.address_or(id)
    }
}

#[cfg(test)]
mod tests {
    /// The hash of each planner's golden plans. Add a line for a new planner; never change one.
    const GOLDEN: &[(&str, u64)] =
        &[("allot/1", 10673573695907031912), ("allot/2", 11143258737230117871)];

    #[test]
    fn other_golden_plans_need_another_planner() {
        let read = |name| {
            std::fs::read(format!("{}/tests/planner/golden/{name}.txt", env!("CARGO_MANIFEST_DIR")))
        };
        let plans = ["equal", "uneven", "fleet"].map(|name| read(name).unwrap()).concat();
        let hash = xxhash_rust::xxh3::xxh3_64(&plans);
        let recorded = GOLDEN.iter().find(|(planner, _)| *planner == super::PLANNER);
        assert_eq!(recorded, Some(&(super::PLANNER, hash)), "raise PLANNER, and add it to GOLDEN");
    }
}
