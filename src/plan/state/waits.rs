//! What a rollout expects of the producers whose lists it has changed.

use std::ops::Deref;

use super::{IdMap, Millis, Version};
use crate::pool::Id;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wait {
    /// The list changed at this time.
    pub since: Millis,
    /// The producer holds a place in the batch until it confirms this version or a later one. There
    /// is none once it has, or if it was not running.
    pub until: Option<Version>,
}

/// The waits by producer. They grow with a rollout, but only about a batch of them are open.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Waits {
    all: IdMap<Wait>,
    open: IdMap<Wait>,
}

impl Waits {
    /// Returns the waits that name a version to confirm.
    pub fn open(&self) -> &IdMap<Wait> {
        &self.open
    }

    /// Does what [`IdMap::edit`] does.
    pub fn edit(&mut self, edits: impl IntoIterator<Item = (Id, Option<Wait>)>) {
        let edits = Vec::from_iter(edits);
        let if_open = |(id, wait): &(Id, Option<Wait>)| {
            (id.clone(), wait.filter(|wait| wait.until.is_some()))
        };
        self.open.edit(edits.iter().map(if_open));
        self.all.edit(edits);
    }

    /// Removes the waits of some sorted producers.
    pub fn remove<'a>(&mut self, producers: impl IntoIterator<Item = &'a Id>) {
        self.edit(producers.into_iter().map(|id| (id.clone(), None)));
    }

    /// Forgets every wait that is not open.
    pub fn keep_only_open(&mut self) {
        if self.all.len() > self.open.len() {
            self.all = self.open.clone();
        }
    }
}

impl Deref for Waits {
    type Target = IdMap<Wait>;

    fn deref(&self) -> &Self::Target {
        &self.all
    }
}
