//! A pool's past, gathered from its generations without rebuilding any of them.
//!
//! A timeline can start at any checkpoint. `lists` has the lists that each producer has had,
//! `journal` what each generation did, and `last_values` the values that the next generation may
//! change. `spells` has the times for which consumers were out, and `rollouts` traces each paced move
//! to a write, by that write's `intent`.

mod intent;
mod journal;
mod last_values;
mod lists;
mod rollouts;
mod spells;

use std::ops::RangeInclusive;

use intent::Intent;
use itertools::{Either, Itertools};
use journal::Journal;
pub use journal::{Cause, Line, Run};
use last_values::LastValues;
use lists::Lists;
pub use lists::{Departure, PastList};
pub use rollouts::Work;
use rollouts::{Rollouts, Write};
use spells::Spells;

use super::content::Delta;
use super::{Action, Coverage, Entry, Error, Reading, Record, Version};
use crate::plan::{Breaks, Changes};
use crate::pool::Id;

#[derive(Clone, Default)]
pub struct Timeline {
    pub coverage: Coverage,
    pub lists: Lists,
    pub journal: Journal,
    pub rollouts: Rollouts,
    pub spells: Spells,
    last_values: LastValues,
}

impl Reading for Timeline {
    fn coverage(&self) -> &Coverage {
        &self.coverage
    }
}

/// Which generations are wanted. All that is given must hold.
#[derive(Clone, Default)]
pub struct Selection {
    /// A generation must have added, changed or removed this producer's list.
    pub producer: Option<Id>,
    /// A generation must have added, changed or removed this consumer.
    pub consumer: Option<Id>,
    /// A generation must have one of these actions, unless none is given.
    pub actions: Vec<Action>,
    /// A generation must be this write, or carry it on.
    pub rollout_of: Option<Version>,
}

impl Selection {
    pub fn is_all(&self) -> bool {
        self.producer.is_none()
            && self.consumer.is_none()
            && self.actions.is_empty()
            && self.rollout_of.is_none()
    }
}

impl Timeline {
    /// Makes an empty timeline, whose first generation must be a checkpoint.
    pub fn starting_at(first: Version) -> Self {
        Self { coverage: Coverage::starting_at(first), ..Self::default() }
    }

    /// Estimates how many bytes it takes.
    pub fn size(&self) -> usize {
        self.lists.size() + self.journal.size() + self.rollouts.size() + self.last_values.size()
    }

    /// Tells whether the pool had a consumer in this version or an earlier one.
    pub fn has_had(&self, consumer: &Id, version: Version) -> bool {
        self.journal.versions_of(consumer).first().is_some_and(|&added| added <= version)
    }

    /// Takes in the next generation. Only a producer's lists from the version that it `wants` on must
    /// stay. After an error the timeline is unchanged.
    pub fn add(&mut self, record: &Record, wants: impl Fn(&Id) -> Version) -> Result<(), Error> {
        let entry = &record.entry;
        self.coverage.check_next(record)?;
        let (changes, delta) = (entry.changes()?, record.delta()?);
        let delta = delta.as_ref();
        if self.coverage.inherits_from(entry) {
            self.inherit(entry, delta, &changes);
        }

        let consumers = self.last_values.consumers_in(delta, &changes);
        self.spells.add(entry, delta, &consumers);
        let intent = Intent::about_consumers(&consumers);
        let amendments = self.last_values.amend(delta, entry.checkpoint, &changes);
        self.lists.add(entry, delta, &changes, wants);

        let replanned = self.rollouts.replan(entry, delta);
        let intent =
            intent.with_other_aims(entry.action.parse().ok(), &changes, &amendments, &replanned);
        let is_urgent = entry.is(Action::Down) || self.spells.is_urgent_drain(entry.version);
        let write = Write { intent, has_replanned: !replanned.is_empty(), is_urgent };
        self.rollouts.add(entry, &changes, &self.lists, write);
        let is_paced = self.rollouts.of_write(entry.version).is_some();
        self.journal.add(entry, &changes, amendments, is_paced);
        self.coverage.advance_to(entry);
        Ok(())
    }

    /// Takes in all that a checkpoint has and did not bring, as if the version before it had.
    fn inherit(&mut self, checkpoint: &Entry, delta: Option<&Delta>, changes: &Changes) {
        self.lists.inherit();
        self.rollouts.inherit();
        let Some(whole) = delta else { return };
        let has = |ids: &[Id], id: &Id| ids.binary_search(id).is_ok();
        let consumers = whole.consumers.keys().filter(|id| !has(&changes.consumers_added, id));
        let producers = whole.edits().map(|(id, _)| id).filter(|id| {
            !has(&changes.producers_added, id) && !has(&changes.producers_changed, id)
        });
        let inherited = Changes {
            consumers_added: consumers.cloned().collect(),
            producers_added: producers.cloned().sorted_unstable().collect(),
            ..Changes::default()
        };
        let before =
            Entry { version: checkpoint.version - 1, action: String::new(), ..checkpoint.clone() };
        self.spells.add(&before, delta, &self.last_values.consumers_in(delta, &inherited));
        self.last_values.amend(delta, true, &inherited);
        self.lists.add(&before, delta, &inherited, |_| 0);
    }

    /// Returns the versions that are wanted, newest first. The `breaks` come from outside, so that
    /// even an empty timeline can select all.
    pub fn select<'a>(
        &'a self,
        wanted: &'a Selection,
        breaks: &'a Breaks,
        within: RangeInclusive<Version>,
    ) -> impl Iterator<Item = Version> {
        let of_consumer = wanted.consumer.as_ref().map(|id| self.journal.versions_of(id));
        let candidates = match (&wanted.producer, of_consumer) {
            (Some(producer), _) => Either::Left(self.lists.versions_of(producer).rev()),
            (None, Some(versions)) => Either::Right(Either::Left(versions.iter().copied().rev())),
            (None, None) => {
                let all =
                    breaks.count_up_to(within.start() - 1) + 1..=breaks.count_up_to(*within.end());
                Either::Right(Either::Right(all.rev().map(|n| breaks.nth(n))))
            }
        };
        candidates.filter(move |version| {
            let action = self.journal.action(*version);
            within.contains(version)
                && of_consumer.is_none_or(|versions| versions.binary_search(version).is_ok())
                && wanted.rollout_of.is_none_or(|write| {
                    write == *version || self.rollouts.carried_on(*version).contains(&write)
                })
                && (wanted.actions.is_empty()
                    || wanted.actions.iter().any(|&it| Some(it) == action))
        })
    }
}
