//! One generation, as the API, the command line and the page tell of it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::plan::{Amendments, Changes};
use crate::pool::Id;
use crate::service::Error;
use crate::store::{Cause, Entry, PastList, Run, Timeline};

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
    /// The write whose rollout a `step` or a `finish` carries on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout_of: Option<Cause>,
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
        Timeline { journal, lists, .. }: &Timeline,
        producer: &Option<Id>,
    ) -> Result<Self, Error> {
        let version = entry.version;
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
            planner: entry.planner,
            digest: entry.digest,
            parent_digest: entry.parent_digest,
            amendments: journal.amendments(version),
            rollout_of: journal.cause(version).cloned(),
            list: producer.as_ref().map(|id| ListShift {
                before: lists.at(id, version - 1),
                after: lists.at(id, version),
            }),
            run,
        })
    }

    /// Returns words such as `patch`, `rollback to 4` or `12 enroll, 3 unenroll`.
    pub fn action_in_words(&self) -> String {
        match (&self.run, self.rollback_to.or(self.restored_to)) {
            (Some(run), _) => run.actions_in_words(),
            (None, Some(target)) => format!("{} to {target}", self.action),
            (None, None) => self.action.clone(),
        }
    }

    /// Returns a line such as `rebalance always -> never; 1 consumer added, 0 moves`.
    pub fn changes_in_words(&self) -> String {
        match (&self.run, self.amendments.summary()) {
            (Some(run), _) => run.changes.to_string(),
            (None, Some(amended)) => format!("{amended}; {}", self.changes),
            (None, None) => self.changes.to_string(),
        }
    }

    /// Names the write whose rollout this generation carries on, or else gives its own reason.
    pub fn why(&self) -> Option<String> {
        let cause = self.rollout_of.as_ref().map(|Cause { version, actor, action, reason }| {
            let reason = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            format!("for version {version}, a {action} by {actor}{reason}")
        });
        cause.or(self.reason.clone().filter(|_| self.run.is_none()))
    }
}
