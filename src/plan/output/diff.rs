//! What differs between two plans.

use std::fmt;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::plan::Plan;
use crate::plan::model::{Paired, Position, pair_up};
use crate::pool::{Id, counted};

/// Who came, went or changed. Each list of ids is sorted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Changes {
    pub consumers_added: Vec<Id>,
    pub consumers_removed: Vec<Id>,
    /// Those with another address, weight or zone, and those whose drain began or ended.
    pub consumers_changed: Vec<Id>,
    pub producers_added: Vec<Id>,
    pub producers_removed: Vec<Id>,
    /// Exactly those that stay and get another answer.
    pub producers_changed: Vec<Id>,
    /// How often a consumer enters the list of a producer that had a list.
    pub moves: usize,
}

impl Changes {
    /// How many it names.
    pub fn ids(&self) -> usize {
        let consumers = [&self.consumers_added, &self.consumers_removed, &self.consumers_changed];
        let producers = [&self.producers_added, &self.producers_removed, &self.producers_changed];
        consumers.into_iter().chain(producers).map(Vec::len).sum()
    }

    /// `None` stands for a pool that is not yet created, or retired.
    pub fn between(before: Option<&Plan>, after: Option<&Plan>) -> Self {
        let mut changes = Self::default();
        let mut readdressed = Vec::new();
        for Paired { id, before: old, after: new } in Plan::consumers_apart([before, after]) {
            match (old, new) {
                (Some(old), Some(new)) => {
                    changes.consumers_changed.push(id.clone());
                    let moved = after.filter(|_| old.address != new.address);
                    readdressed.extend(moved.and_then(|it| it.document.position_of(id.as_str())));
                }
                (Some(_), None) => changes.consumers_removed.push(id.clone()),
                (None, _) => changes.consumers_added.push(id.clone()),
            }
        }
        let turnover = after.zip(before).map(|(new, old)| new.turnover_since(old));
        let turnover = turnover.unwrap_or_default();
        let is_readdressed = |member: &Position| readdressed.binary_search(&member.index()).is_ok();

        let [old, new] = Plan::lists_apart([before, after]);
        let mut kept = Vec::new();
        for Paired { id, before, after } in pair_up(old, new) {
            match (before, after) {
                (Some(old), Some(new)) => {
                    let old = old.iter().map(|&member| turnover.successor(member));
                    if !old.clone().eq(new.iter().copied()) || new.iter().any(is_readdressed) {
                        kept.clear();
                        kept.extend(old);
                        changes.moves +=
                            new.iter().filter(|consumer| !kept.contains(consumer)).count();
                        changes.producers_changed.push(id.clone());
                    }
                }
                (Some(_), None) => changes.producers_removed.push(id.clone()),
                (None, _) => changes.producers_added.push(id.clone()),
            }
        }
        changes
    }

    /// What differs for some producers, sorted, between plans that have the same consumers.
    pub fn for_some(producers: &[Id], before: &Plan, after: &Plan) -> Self {
        let mut changes = Self::default();
        for id in producers {
            let [old, new] = [before, after].map(|plan| plan.roster.get(id.as_str()));
            match (old, new) {
                (None, Some(_)) => changes.producers_added.push(id.clone()),
                (Some(old), Some(new)) if old != new => {
                    changes.moves += new.iter().filter(|member| !old.contains(member)).count();
                    changes.producers_changed.push(id.clone());
                }
                _ => {}
            }
        }
        changes
    }
}

/// How many came, went or changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Tally {
    consumers_added: usize,
    consumers_removed: usize,
    consumers_changed: usize,
    producers_added: usize,
    producers_removed: usize,
    producers_changed: usize,
    moves: usize,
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

/// In one line, such as `1 consumer added, 19 lists changed, 19 moves`.
impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = [
            (self.consumers_added, "consumer", "added"),
            (self.consumers_removed, "consumer", "removed"),
            (self.consumers_changed, "consumer", "changed"),
            (self.producers_added, "producer", "added"),
            (self.producers_removed, "producer", "removed"),
            (self.producers_changed, "list", "changed"),
        ];
        for (count, noun, fate) in counts.into_iter().filter(|&(count, ..)| count > 0) {
            write!(f, "{} {fate}, ", counted(count, noun))?;
        }
        f.write_str(&counted(self.moves, "move"))
    }
}

impl fmt::Display for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Tally::from(self).fmt(f)
    }
}
