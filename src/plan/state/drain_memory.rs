//! What a plan remembers during drains, so that undoing them gives the places back.

use super::Millis;
use crate::pool::{Id, Zone, find};

/// The memory is empty while no consumer is drained.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DrainMemory {
    /// Each producer whose list a drain has changed has the list here that it had before. They are
    /// sorted by id.
    pub former_lists: Vec<(Id, Vec<Id>)>,
    /// The pool has changed in other ways since the drains, so the former lists may not be even.
    pub is_outdated: bool,
    /// The drained consumers that the document lacks, sorted by id.
    pub absent: Vec<(Id, AbsentDrain)>,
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

    pub fn former_list(&self, producer: &Id) -> Option<&[Id]> {
        find(&self.former_lists, producer).map(Vec::as_slice)
    }
}
