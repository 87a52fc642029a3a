//! How much of a pool's history has been read, and whether a row carries on from there.

use serde::{Deserialize, Serialize};

use super::{Entry, Error, Record, Version};

/// What is gathered from a pool's rows, one after another.
pub trait Reading: Clone + Default + Send + Sync + 'static {
    fn coverage(&self) -> &Coverage;
}

/// An unbroken run of generations, which may still be empty.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Coverage {
    /// The run starts at this version, which must be a checkpoint.
    pub first: Version,
    /// The run ends at this version. It is 0 while the run is empty.
    pub last: Version,
    pub last_digest: Option<String>,
}

impl Coverage {
    pub fn starting_at(first: Version) -> Self {
        Self { first, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.last == 0
    }

    pub fn next_version(&self) -> Version {
        self.first.max(self.last.saturating_add(1))
    }

    pub fn leads_to(&self, entry: &Entry) -> bool {
        entry.parent_digest == self.last_digest
    }

    /// Tells whether this is the run's first generation, and the pool had others before it.
    pub(super) fn inherits_from(&self, entry: &Entry) -> bool {
        self.is_empty()
            && entry.version == self.first
            && entry.checkpoint
            && entry.parent_version() > 0
    }

    /// Fails unless a row is sound, and is the next of the run.
    pub(super) fn check_next(&self, record: &Record) -> Result<(), Error> {
        let entry = &record.entry;
        record.check_digest()?;
        let follows = self.leads_to(entry) && entry.parent_version() == self.last;
        if !follows && !self.inherits_from(entry) {
            return Err(entry.corrupt("it does not follow the generation before it"));
        }
        Ok(())
    }

    pub(super) fn advance_to(&mut self, entry: &Entry) {
        (self.last, self.last_digest) = (entry.version, Some(entry.digest.clone()));
    }
}
