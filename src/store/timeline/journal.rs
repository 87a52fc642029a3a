//! What each generation did, in few enough bytes to search all of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use itertools::chain;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::plan::{Amendments, Breaks, Changes, Tally};
use crate::pool::Id;
use crate::store::content::Delta;
use crate::store::{Action, Entry, Version};

#[derive(Clone, Default)]
pub struct Journal {
    /// One line for each generation. The action is `None` if only a newer release knows it.
    lines: Vec<(Option<Action>, Tally)>,
    breaks: Breaks,
    amendments: HashMap<Version, Arc<Amendments>>,
    /// The versions that added, changed or removed each consumer.
    consumers: HashMap<Id, Vec<Version>>,
    /// Each time that a consumer came, went or got another address, oldest first.
    relocations: Vec<(Version, Id)>,
    causes: Vec<Cause>,
    /// The producers that the rollout has still to reach.
    pending: HashSet<Id>,
}

/// The write that planned a rollout.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Cause {
    pub version: i64,
    pub actor: String,
    pub action: String,
    pub reason: Option<String>,
}

/// Enrolments, expiries, steps and measurements that follow one another.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Run {
    /// The version of the run's oldest generation.
    pub first: i64,
    /// The number of generations with each action.
    pub actions: BTreeMap<String, usize>,
    /// The sum of their changes.
    pub changes: Tally,
}

impl Journal {
    pub(super) fn add(
        &mut self,
        entry: &Entry,
        delta: Option<&Delta>,
        changes: &Changes,
        amendments: Amendments,
    ) {
        let (version, action) = (entry.version, entry.action.parse().ok());
        self.lines.push((action, changes.into()));
        entry.add_to(&mut self.breaks);
        let relocated =
            chain!(&changes.consumers_added, &changes.consumers_removed, amendments.readdressed());
        self.relocations.extend(relocated.map(|id| (version, id.clone())));
        if !amendments.is_empty() {
            self.amendments.insert(version, amendments.into());
        }
        let touched =
            [&changes.consumers_added, &changes.consumers_changed, &changes.consumers_removed];
        for id in touched.into_iter().flatten() {
            self.consumers.entry(id.clone()).or_default().push(version);
        }

        // An urgent drain leaves a rollout as it is.
        let is_planned_for = |id| {
            delta.is_some_and(|Delta { consumers, state, .. }| {
                let leaves_urgently = matches!(state.replaced_consumers.get(id), Some(Some(())));
                consumers.contains_key(id) && !leaves_urgently && action != Some(Action::Down)
            })
        };
        let plans_anew = self.pending.is_empty()
            || !changes.consumers_removed.is_empty()
            || touched.into_iter().flatten().any(is_planned_for)
            || matches!(action, Some(Action::Rollback | Action::Rebalance));
        if entry.checkpoint {
            self.pending.clear();
        }
        for (id, pending) in delta.iter().flat_map(|delta| &delta.state.pending) {
            match pending {
                Some(_) => self.pending.insert(id.clone()),
                None => self.pending.remove(id),
            };
        }
        if plans_anew && !self.pending.is_empty() {
            let (actor, action) = (entry.actor.clone(), entry.action.clone());
            self.causes.push(Cause { version, actor, action, reason: entry.reason.clone() });
        }
    }

    fn line(&self, version: Version) -> Option<&(Option<Action>, Tally)> {
        self.lines.get(usize::try_from(self.breaks.count_up_to(version) - 1).ok()?)
    }

    pub(super) fn action(&self, version: Version) -> Option<Action> {
        self.line(version)?.0
    }

    pub(super) fn versions_of(&self, consumer: &Id) -> &[Version] {
        self.consumers.get(consumer).map_or(&[], Vec::as_slice)
    }

    /// Returns the consumers that came, went or got another address after a version.
    pub fn relocated_after(&self, version: Version) -> impl ExactSizeIterator<Item = &Id> {
        let first = self.relocations.partition_point(|&(at, _)| at <= version);
        self.relocations[first..].iter().map(|(_, id)| id)
    }

    pub fn amendments(&self, version: Version) -> Arc<Amendments> {
        self.amendments.get(&version).cloned().unwrap_or_default()
    }

    /// Returns the write behind a generation that only carries a rollout on.
    pub fn cause(&self, version: Version) -> Option<&Cause> {
        let earlier = &self.causes[..self.causes.partition_point(|cause| cause.version < version)];
        earlier
            .last()
            .filter(|_| matches!(self.action(version), Some(Action::Step | Action::Finish)))
    }

    /// Returns the run that ends at `last` and begins at `oldest` or later, if it has several
    /// generations.
    pub fn run(&self, last: Version, oldest: Version) -> Option<Run> {
        let (mut first, mut changes, mut counts) = (last, Tally::default(), Vec::new());
        for version in (oldest..=last).rev() {
            let Some(&(Some(action), tally)) = self.line(version) else { break };
            if !action.is_routine() {
                break;
            }
            match counts.iter_mut().find(|(known, _)| *known == action) {
                Some((_, count)) => *count += 1,
                None => counts.push((action, 1)),
            }
            changes += tally;
            first = version;
        }
        let actions = counts.into_iter().map(|(action, count)| (action.to_string(), count));
        (first < last).then(|| Run { first, actions: actions.collect(), changes })
    }
}

impl Run {
    /// Returns a line such as `12 enroll, 3 unenroll`.
    pub fn actions_in_words(&self) -> String {
        let counts = self.actions.iter().map(|(action, count)| format!("{count} {action}"));
        counts.collect::<Vec<_>>().join(", ")
    }
}
