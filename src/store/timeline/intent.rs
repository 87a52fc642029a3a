//! What a write set out to do to the lists, so that a later move can be traced back to it.
//!
//! A row does not say whom it acts for. A write in mid-rollout plans all that remains anew, so the
//! last one to touch a pending list need not be the one that wanted it. What a move does tells more:
//! it belongs to the write that brought its consumer in, or pushed the other one out.

use hashbrown::HashSet;

use super::last_values::ConsumerChange;
use crate::plan::{Amendments, Changes};
use crate::pool::{Consumer, Id};
use crate::store::Action;

#[derive(Clone, Default)]
pub struct Intent {
    /// These consumers were to get places.
    gaining: HashSet<Id>,
    /// These consumers were to give places up.
    losing: HashSet<Id>,
    /// An enrolment, or the end of one, gave these other producers new lists.
    displaced: HashSet<Id>,
    /// Any list may change for it, as for a rebalance.
    is_broad: bool,
    /// No rollback ends a drain. It carries out the rest of one instead.
    pub outlasts_a_rollback: bool,
}

/// How surely a list changed for a write. Only the writes with the strongest claim are named.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    Remote,
    /// The list may have made room for one that the write changed.
    KnockOn,
    Broad,
    Direct,
}

/// What one list gains and loses. If it is only reordered, those are its two primaries.
pub struct Swap<'a> {
    producer: &'a Id,
    entering: Vec<&'a Id>,
    leaving: Vec<&'a Id>,
    moves: usize,
}

impl Intent {
    pub fn about_consumers(consumers: &[ConsumerChange]) -> Self {
        let mut intent = Self::default();
        for change in consumers {
            let active = [change.before, change.after].map(|side| side.filter(|it| it.is_active()));
            let [before, after] = active.map(|side| side.map(|it: &Consumer| it.weight));
            let is_rezoned = matches!(active, [Some(old), Some(new)] if old.zone != new.zone);
            intent.gaining.extend((before < after || is_rezoned).then(|| change.id.clone()));
            intent.losing.extend((before > after || is_rezoned).then(|| change.id.clone()));
        }
        intent
    }

    /// Adds all that is not about consumers. The write gave the `replanned` new pending lists.
    pub fn with_other_aims(
        mut self,
        action: Option<Action>,
        changes: &Changes,
        amendments: &Amendments,
        replanned: &[&Id],
    ) -> Self {
        self.outlasts_a_rollback = action == Some(Action::Drain);
        match action {
            Some(Action::Enroll | Action::Unenroll | Action::Expire) => {
                self.displaced
                    .extend(replanned.iter().copied().chain(&changes.producers_changed).cloned());
            }
            Some(Action::Rebalance | Action::Rollback | Action::Weigh | Action::Unweigh) => {
                self.is_broad = true
            }
            _ => {
                let roster_changes =
                    changes.producers_added.len() + changes.producers_removed.len();
                self.is_broad = roster_changes > 0 || amendments.may_change_any_list();
            }
        }
        self
    }

    /// Tells whether the write wanted no move, as with a new address or label.
    pub fn is_empty(&self) -> bool {
        !self.is_broad && !self.is_about_consumers() && self.displaced.is_empty()
    }

    fn is_about_consumers(&self) -> bool {
        !self.gaining.is_empty() || !self.losing.is_empty()
    }

    pub fn claim_to(&self, swap: &Swap) -> Claim {
        if self.places_wanted(swap) > 0 || self.displaced.contains(swap.producer) {
            Claim::Direct
        } else if self.is_broad {
            Claim::Broad
        } else if self.is_about_consumers() {
            Claim::KnockOn
        } else {
            Claim::Remote
        }
    }

    /// Counts the moves of a swap that it has a claim to. A list may gain two consumers for two writes.
    pub fn moves_in(&self, swap: &Swap) -> usize {
        match self.places_wanted(swap) {
            0 => swap.moves,
            wanted => wanted.min(swap.moves),
        }
    }

    fn places_wanted(&self, swap: &Swap) -> usize {
        let gained = swap.entering.iter().filter(|&&id| self.gaining.contains(id)).count();
        gained.max(swap.leaving.iter().filter(|&&id| self.losing.contains(id)).count())
    }

    /// Returns the consumers that were to get places or give them up, sorted.
    pub fn consumers(&self) -> Vec<&Id> {
        let mut consumers = Vec::from_iter(self.gaining.union(&self.losing));
        consumers.sort();
        consumers
    }
}

impl<'a> Swap<'a> {
    /// Returns `None` if both lists have the same consumers in the same order.
    pub fn of(
        producer: &'a Id,
        before: impl Iterator<Item = &'a Id>,
        after: impl Iterator<Item = &'a Id>,
    ) -> Option<Self> {
        let (before, after) = (Vec::from_iter(before), Vec::from_iter(after));
        let only_in = |list: &[&'a Id], other: &[&'a Id]| {
            Vec::from_iter(list.iter().copied().filter(|id| !other.contains(id)))
        };
        let (mut entering, mut leaving) = (only_in(&after, &before), only_in(&before, &after));
        let moves = entering.len();
        if entering.is_empty() && leaving.is_empty() {
            entering.extend(after.first());
            leaving.extend(before.first());
        }
        (before != after).then_some(Self { producer, entering, leaving, moves })
    }
}
