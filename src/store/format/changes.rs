//! The column `changes`. Formats 1 to 3 spell it alike, and later ones only added optional fields.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::plan::{Changes, Millis, Version};
use crate::pool::Id;

#[derive(Serialize, Deserialize)]
pub struct StoredChanges<'a> {
    consumers_added: Cow<'a, [Id]>,
    consumers_removed: Cow<'a, [Id]>,
    consumers_changed: Cow<'a, [Id]>,
    producers_added: Cow<'a, [Id]>,
    producers_removed: Cow<'a, [Id]>,
    producers_changed: Cow<'a, [Id]>,
    moves: usize,
    /// Only a rollback has this, and the first release did not record it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollback_to: Option<Version>,
    /// Only a restore has this: the version and the time of its parent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restored_to: Option<(Version, Millis)>,
}

/// The part of the column that is about consumers. The rest can be long, and is skipped.
#[derive(Deserialize)]
pub struct NamedConsumers {
    consumers_added: Vec<Id>,
    consumers_changed: Vec<Id>,
    consumers_removed: Vec<Id>,
}

/// The part of the column that says who left the roster.
#[derive(Deserialize)]
pub struct Removals {
    pub producers_removed: Vec<Id>,
}

impl NamedConsumers {
    /// Returns those that were added, changed and removed, each sorted.
    pub fn all(&self) -> [&[Id]; 3] {
        [&self.consumers_added, &self.consumers_changed, &self.consumers_removed]
    }
}

impl<'a> StoredChanges<'a> {
    pub fn new(changes: &'a Changes) -> Self {
        Self {
            consumers_added: Cow::from(&changes.consumers_added),
            consumers_removed: Cow::from(&changes.consumers_removed),
            consumers_changed: Cow::from(&changes.consumers_changed),
            producers_added: Cow::from(&changes.producers_added),
            producers_removed: Cow::from(&changes.producers_removed),
            producers_changed: Cow::from(&changes.producers_changed),
            moves: changes.moves,
            rollback_to: None,
            restored_to: None,
        }
    }
}

impl From<StoredChanges<'_>> for Changes {
    fn from(changes: StoredChanges) -> Self {
        Self {
            consumers_added: changes.consumers_added.into_owned(),
            consumers_removed: changes.consumers_removed.into_owned(),
            consumers_changed: changes.consumers_changed.into_owned(),
            producers_added: changes.producers_added.into_owned(),
            producers_removed: changes.producers_removed.into_owned(),
            producers_changed: changes.producers_changed.into_owned(),
            moves: changes.moves,
        }
    }
}
