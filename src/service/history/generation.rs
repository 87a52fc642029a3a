//! One generation, as the API, the command line and the page tell of it.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Progress;
use crate::plan::{Amendments, Changes, Tally};
use crate::pool::Id;
use crate::service::Error;
use crate::store::{Action, Cause, Entry, PastList, Run, Timeline};

/// Where every enrolment adds to a rollout, a step can carry on any number of writes.
pub const MOST_CAUSES: usize = 100;

/// One accepted change to a pool.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Generation {
    pub version: i64,
    #[schema(format = DateTime)]
    pub created_at: String,
    /// The name of the token that wrote it. It is `anonymous` without tokens, `serve` for `serve
    /// --pool`, and `allot` for a step, a sweep, a restore, a `down` or an `up`.
    pub actor: String,
    pub reason: Option<String>,
    /// `put`, `patch`, `enroll`, `unenroll`, `rollback`, `retire`, `drain`, `undrain`, `rebalance`,
    /// `step`, `pause`, `resume`, `finish`, `expire`, `restore`, `down`, `up`, `weigh` or `unweigh`.
    pub action: String,
    /// It is `true` for a drain that did not wait for a rollout, and otherwise left out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub urgent: bool,
    /// The version that a rollback returned to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollback_to: Option<i64>,
    /// The last version that survived a restore, or 0 if the database did not have the pool. The
    /// versions between that one and this one are lost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restored_to: Option<i64>,
    /// The guards that the write lifted.
    pub allow: Vec<String>,
    pub planner: String,
    /// SHA-256 over the whole stored generation, lists and `parent_digest` included.
    pub digest: String,
    pub parent_digest: Option<String>,
    pub changes: Changes,
    #[serde(flatten)]
    #[schema(value_type = Amendments)]
    pub amendments: Arc<Amendments>,
    /// The earlier write whose rollout this carries on, or the oldest if there are several. With
    /// `producer`, only the writes behind that producer's list count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout_of: Option<Cause>,
    /// The other writes that it carries on, oldest first, up to 100.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also_of: Vec<Cause>,
    /// How far this write's change has got, if it left lists to a rollout. A read that names a
    /// version or a time lacks this, because its answer must not change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<Progress>,
    /// What became of the list of the `producer` that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub list: Option<ListShift>,
    /// The run that this generation ends and stands for, if `fold` was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<Run>,
}

/// What became of one producer's list. Either is `null` if it was not in the roster then.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct ListShift {
    pub before: Option<PastList>,
    pub after: Option<PastList>,
}

impl Generation {
    pub(super) fn new(
        entry: Entry,
        run: Option<Run>,
        Timeline { journal, lists, rollouts, spells, .. }: &Timeline,
        producer: &Option<Id>,
    ) -> Result<Self, Error> {
        let version = entry.version;
        let carried_on: BTreeSet<_> = match producer {
            Some(producer) => rollouts.behind_list(lists, producer, version).into_iter().collect(),
            None => {
                let versions = run.as_ref().map_or(version, |run| run.first)..=version;
                versions.flat_map(|version| rollouts.carried_on(version)).copied().collect()
            }
        };
        let mut causes =
            carried_on.range(..version).filter_map(|&write| journal.cause(write)).cloned();
        Ok(Self {
            version,
            changes: entry.changes()?,
            rollback_to: entry.rollback_target(),
            restored_to: entry.restore().map(|restore| restore.to.version),
            allow: Vec::from_iter(entry.mass_removal.then(|| "mass_removal".into())),
            created_at: entry.created_at,
            actor: entry.actor,
            reason: entry.reason,
            action: entry.action,
            urgent: spells.is_urgent_drain(version),
            planner: entry.planner,
            digest: entry.digest,
            parent_digest: entry.parent_digest,
            amendments: journal.amendments(version),
            rollout_of: causes.next(),
            also_of: causes.take(MOST_CAUSES).collect(),
            progress: None,
            list: producer.as_ref().map(|id| ListShift {
                before: lists.at(id, version - 1),
                after: lists.at(id, version),
            }),
            run,
        })
    }

    /// Returns words such as `patch`, `rollback to 4` or `12 enrolments, 3 steps`.
    pub fn action_in_words(&self) -> String {
        match (&self.run, self.rollback_to.or(self.restored_to)) {
            (Some(run), _) => run.actions_in_words(),
            (None, Some(target)) => format!("{} to {target}", self.action),
            (None, None) if self.urgent => format!("urgent {}", self.action),
            (None, None) => self.action.clone(),
        }
    }

    pub fn actors_in_words(&self) -> String {
        self.run.as_ref().map_or_else(|| self.actor.clone(), Run::actors_in_words)
    }

    /// Returns a line such as `rebalance always -> never; 1 consumer added (db-11), 0 moves`.
    pub fn changes_in_words(&self) -> String {
        if let Some(run) = &self.run {
            return run.changes_in_words();
        }
        let progress = self.progress.as_ref().map(|progress| format!("paced, {progress}"));
        [self.amendments.summary(), Some(self.changes.with_names()), progress]
            .iter()
            .flatten()
            .join("; ")
    }

    /// Returns the earlier writes that it carries on, oldest first.
    pub fn causes(&self) -> impl Iterator<Item = &Cause> {
        self.rollout_of.iter().chain(&self.also_of)
    }

    /// Returns its own reason, unless it stands for a run.
    pub fn own_reason(&self) -> Option<&str> {
        self.reason.as_deref().filter(|_| self.run.is_none())
    }

    /// Returns the words that lead up to each of its causes. Only a step exists for their sake.
    pub fn link_to_causes(&self) -> &'static str {
        let is_a_step = matches!(self.action.parse(), Ok(Action::Step | Action::Finish));
        if is_a_step || self.run.is_some() { "for" } else { "also carries on" }
    }

    /// Gives its own reason, and names the first few writes that it carries on.
    pub fn why(&self) -> Option<String> {
        let mut parts = Vec::from_iter(self.own_reason().map(str::to_owned));
        let mut causes = self.causes().map(|cause| format!("{} {cause}", self.link_to_causes()));
        parts.extend(causes.by_ref().take(Tally::FEW));
        parts.extend(causes.next().map(|_| "and more".to_owned()));
        (!parts.is_empty()).then(|| parts.join("; "))
    }
}
