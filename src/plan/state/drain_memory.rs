//! What a plan remembers while consumers are drained or down, so that they get their places back.

use std::sync::Arc;

use super::{IdList, IdMap, Millis, by_id};
use crate::pool::{Document, Health, Id, Period, Zone, find};

/// The memory is empty in a pool that has had neither drains nor outages of late.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DrainMemory {
    /// Each producer whose list a drain has changed has the list here that it had before.
    pub former_lists: IdMap<IdList>,
    /// The pool has changed in other ways since the drains, so the former lists may not be even.
    pub is_outdated: bool,
    /// The drained consumers that the document lacks, sorted by id.
    pub absent: Vec<(Id, AbsentDrain)>,
    pub stand_ins: StandIns,
    /// The consumers that are down or lately were, sorted by id. The document may lack some.
    pub outages: Vec<(Id, Outage)>,
}

/// What urgent drains have done to the lists. It is forgotten once the pool is rebalanced.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StandIns {
    /// Stand-ins have taken the places of these consumers.
    pub replaced: IdMap<()>,
    /// Each producer that has a stand-in is here, with the list that it had and then its
    /// stand-ins in the order in which they came. Its list is the first of those that are active.
    pub extended_lists: IdMap<IdList>,
    /// The pool has changed in other ways since, so giving the places back may not make it even.
    pub is_outdated: bool,
}

/// A time for which the setting `health` holds a consumer out.
#[derive(Clone, Debug, PartialEq)]
pub struct Outage {
    pub began: Millis,
    pub ended: Option<Millis>,
    /// This many outages in a row have each begun soon after the one before.
    pub relapses: u32,
    /// The first few reporters that saw it down, each with what it saw.
    pub witnesses: Arc<[(Id, String)]>,
}

impl Outage {
    /// An outage that begins this soon after the end of another is a relapse.
    pub const RELAPSE_WITHIN: Millis = 3_600_000;
    const LONGEST_WAIT: Period = Period::seconds(3600);

    pub fn is_ongoing(&self) -> bool {
        self.ended.is_none()
    }

    /// Returns those of some `outages` that keep one of a document's consumers out.
    pub(in crate::plan) fn ongoing_in<'a>(
        outages: &'a [(Id, Self)],
        document: &Document,
    ) -> impl Iterator<Item = (&'a Id, &'a Self)> {
        by_id(outages).filter(|(id, outage)| outage.is_ongoing() && document.consumer(id).is_some())
    }

    /// Returns for how long the consumer must be up to come back. Each relapse doubles that.
    pub fn wait(&self, health: Health) -> Period {
        let doubled = health.back.millis().saturating_mul(2_i64.saturating_pow(self.relapses));
        Period::from_millis(doubled).min(Self::LONGEST_WAIT).max(health.back)
    }
}

/// The drain of a consumer that has left the pool. If it comes back in time, it is still drained.
#[derive(Clone, Debug, PartialEq)]
pub struct AbsentDrain {
    pub until: Millis,
    /// Undoing the drain of this zone ends it too.
    pub zone: Option<Zone>,
}

impl DrainMemory {
    pub fn of_absent(&self, consumer: &Id, now: Millis) -> Option<&AbsentDrain> {
        find(&self.absent, consumer).filter(|drain| now < drain.until)
    }

    /// Returns a consumer's outage, unless that has ended.
    pub fn outage(&self, consumer: &Id) -> Option<&Outage> {
        find(&self.outages, consumer).filter(|outage| outage.is_ongoing())
    }
}
