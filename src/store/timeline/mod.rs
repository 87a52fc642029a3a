//! A pool's past, gathered from its generations without rebuilding any of them.
//!
//! `lists` has every list that each producer has had, `journal` what each generation did, and
//! `last_values` the values that the next generation may change.

mod journal;
mod last_values;
mod lists;

use std::ops::RangeInclusive;

use itertools::Either;
use journal::Journal;
pub use journal::{Cause, Run};
use last_values::LastValues;
use lists::Lists;
pub use lists::{Departure, PastList};

use super::{Action, Error, Record, Version};
use crate::plan::Breaks;
use crate::pool::Id;

#[derive(Clone, Default)]
pub struct Timeline {
    /// The timeline ends at this version.
    pub version: Version,
    pub digest: Option<String>,
    pub lists: Lists,
    pub journal: Journal,
    last_values: LastValues,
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
}

impl Selection {
    pub fn is_all(&self) -> bool {
        self.producer.is_none() && self.consumer.is_none() && self.actions.is_empty()
    }
}

impl Timeline {
    /// Tells whether the pool had a consumer in this version or an earlier one.
    pub fn has_had(&self, consumer: &Id, version: Version) -> bool {
        self.journal.versions_of(consumer).first().is_some_and(|&added| added <= version)
    }

    pub fn leads_to(&self, record: &Record) -> bool {
        record.entry.parent_digest == self.digest
    }

    /// Takes in the next generation. After an error the timeline is unchanged.
    pub fn add(&mut self, record: &Record) -> Result<(), Error> {
        let entry = &record.entry;
        record.check_digest()?;
        if !self.leads_to(record) || entry.parent_version() != self.version {
            return Err(entry.corrupt("it does not follow the generation before it"));
        }
        let (changes, delta) = (entry.changes()?, record.delta()?);
        let amendments = self.last_values.amend(delta.as_ref(), entry.checkpoint, &changes);
        self.journal.add(entry, delta.as_ref(), &changes, amendments);
        self.lists.add(entry, delta.as_ref(), &changes);
        (self.version, self.digest) = (entry.version, Some(entry.digest.clone()));
        Ok(())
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
                && (wanted.actions.is_empty()
                    || wanted.actions.iter().any(|&it| Some(it) == action))
        })
    }
}
