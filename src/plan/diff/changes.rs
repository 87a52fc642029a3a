//! Who came, went or changed, as the API and the stored rows tell it.

use std::fmt;
use std::ops::AddAssign;
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Diff, ListChange};
use crate::plan::state::Plan;
use crate::pool::{Id, counted};

/// Who came, went or changed. Each list of ids is sorted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Changes {
    pub consumers_added: Vec<Id>,
    pub consumers_removed: Vec<Id>,
    /// The consumers with another address, weight, zone or label, and those whose drain or outage
    /// began or ended.
    pub consumers_changed: Vec<Id>,
    pub producers_added: Vec<Id>,
    pub producers_removed: Vec<Id>,
    /// Exactly the producers that stay and get another answer.
    pub producers_changed: Vec<Id>,
    /// The number of times that a consumer enters the list of a producer that had a list.
    pub moves: usize,
}

impl Changes {
    /// Counts the ids in all six lists.
    pub fn ids(&self) -> usize {
        let consumers = [&self.consumers_added, &self.consumers_removed, &self.consumers_changed];
        let producers = [&self.producers_added, &self.producers_removed, &self.producers_changed];
        consumers.into_iter().chain(producers).map(Vec::len).sum()
    }

    /// Returns the line that a tally reads as, with the members that came and went if they are few.
    pub fn with_names(&self) -> String {
        let Self { consumers_added, consumers_removed, producers_added, producers_removed, .. } =
            self;
        Tally::from(self).naming(Names {
            consumers_added,
            consumers_removed,
            producers_added,
            producers_removed,
        })
    }

    pub fn of(diff: &Diff) -> Self {
        let mut changes = Self::of_lists(diff, diff.lists());
        for consumer in diff.consumers() {
            let ids = match (consumer.before, consumer.after) {
                (Some(_), Some(_)) => &mut changes.consumers_changed,
                (Some(_), None) => &mut changes.consumers_removed,
                (None, _) => &mut changes.consumers_added,
            };
            ids.push(consumer.id.clone());
        }
        changes.consumers_changed.extend(diff.drained_while_absent().map(|(id, _)| id.clone()));
        changes.consumers_changed.sort();
        changes
    }

    /// Tells of some of a diff's lists, and of no consumer.
    pub fn of_lists<'a>(diff: &Diff, lists: impl Iterator<Item = ListChange<'a>>) -> Self {
        let (mut changes, consumers) = (Self::default(), diff.consumer_diff());
        let mut held_before = Vec::new();
        for ListChange { id, before, after } in lists {
            match (before, after) {
                (Some(old), Some(new)) => {
                    held_before.clear();
                    held_before.extend(old.iter().map(|&member| consumers.renumber(member)));
                    changes.moves += new.iter().filter(|new| !held_before.contains(new)).count();
                    changes.producers_changed.push(id.clone());
                }
                (Some(_), None) => changes.producers_removed.push(id.clone()),
                (None, _) => changes.producers_added.push(id.clone()),
            }
        }
        changes
    }

    /// Tells of a pool's retirement, which removes every member.
    pub fn of_retiring(plan: &Plan) -> Self {
        Self {
            consumers_removed: plan.document.consumers.iter().map(|(id, _)| id.clone()).collect(),
            producers_removed: plan.roster.iter().cloned().collect(),
            ..Self::default()
        }
    }

    /// Compares any two versions. `None` stands for a pool that is not yet created, or is retired.
    pub fn between(before: Option<&Arc<Plan>>, after: Option<&Arc<Plan>>) -> Self {
        match (before, after) {
            (_, Some(after)) => Self::of(&Diff::between(before.cloned(), after.clone())),
            (Some(before), None) => Self::of_retiring(before),
            (None, None) => Self::default(),
        }
    }
}

/// How many came, went or changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Tally {
    pub consumers_added: usize,
    pub consumers_removed: usize,
    pub consumers_changed: usize,
    pub producers_added: usize,
    pub producers_removed: usize,
    pub producers_changed: usize,
    pub moves: usize,
}

/// The members that came and went, as far as they are to be named.
#[derive(Clone, Copy, Default)]
pub struct Names<'a> {
    pub consumers_added: &'a [Id],
    pub consumers_removed: &'a [Id],
    pub producers_added: &'a [Id],
    pub producers_removed: &'a [Id],
}

impl From<&Changes> for Tally {
    fn from(changes: &Changes) -> Self {
        Self {
            consumers_added: changes.consumers_added.len(),
            consumers_removed: changes.consumers_removed.len(),
            consumers_changed: changes.consumers_changed.len(),
            producers_added: changes.producers_added.len(),
            producers_removed: changes.producers_removed.len(),
            producers_changed: changes.producers_changed.len(),
            moves: changes.moves,
        }
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.consumers_added += other.consumers_added;
        self.consumers_removed += other.consumers_removed;
        self.consumers_changed += other.consumers_changed;
        self.producers_added += other.producers_added;
        self.producers_removed += other.producers_removed;
        self.producers_changed += other.producers_changed;
        self.moves += other.moves;
    }
}

impl Tally {
    /// Members that came or went together are named up to this number.
    pub const FEW: usize = 5;

    /// Returns a line such as `1 consumer added (db-11), 19 lists changed, 19 moves`.
    pub fn naming(&self, names: Names) -> String {
        let counts = [
            (self.consumers_added, "consumer", "added", names.consumers_added),
            (self.consumers_removed, "consumer", "removed", names.consumers_removed),
            (self.consumers_changed, "consumer", "changed", &[]),
            (self.producers_added, "producer", "added", names.producers_added),
            (self.producers_removed, "producer", "removed", names.producers_removed),
            (self.producers_changed, "list", "changed", &[]),
        ];
        let parts = counts.into_iter().filter(|&(count, ..)| count > 0);
        let parts = parts.map(|(count, noun, fate, ids)| match ids.len() {
            1..=Self::FEW => {
                format!("{} {fate} ({})", counted(count, noun), ids.iter().format(", "))
            }
            _ => format!("{} {fate}", counted(count, noun)),
        });
        parts.chain([counted(self.moves, "move")]).join(", ")
    }
}

impl fmt::Display for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Tally::from(self).naming(Names::default()))
    }
}
