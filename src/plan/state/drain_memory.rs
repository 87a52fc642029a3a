//! What a plan remembers during drains, so that undoing them gives the places back.

use crate::pool::{Id, find};

/// The memory is empty while no consumer is drained.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DrainMemory {
    /// Each producer whose list a drain has changed has the list here that it had before. They are
    /// sorted by id.
    pub former_lists: Vec<(Id, Vec<Id>)>,
    /// The pool has changed in other ways since the drains, so the former lists may not be even.
    pub is_outdated: bool,
}

impl DrainMemory {
    pub fn former_list(&self, producer: &Id) -> Option<&[Id]> {
        find(&self.former_lists, producer).map(Vec::as_slice)
    }
}
