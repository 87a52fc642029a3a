//! One row of `pool_generations`, and the state that a run of rows leads to.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sqlx::FromRow;

use super::Error;
use super::delta::{self, Delta};
use crate::plan::{Changes, PLANNER, Plan};
use crate::pool::PoolName;

/// The newest row format that this build reads, and the one it writes.
pub const FORMAT: i64 = 1;

/// Reading a row costs about as much as reading this many bytes of one.
const ROW_OVERHEAD: usize = 1024;

/// A generation's number, from 1 up. Signed, as SQL has it.
pub type Version = i64;

/// A pool's newest generation.
#[derive(Clone, Debug, PartialEq, Eq, FromRow)]
pub struct Head {
    pub pool: String,
    pub version: Version,
    pub format: i64,
    pub digest: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Put,
    Patch,
    Enroll,
    Unenroll,
    Rollback,
    Retire,
}

impl Action {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Put => "put",
            Self::Patch => "patch",
            Self::Enroll => "enroll",
            Self::Unenroll => "unenroll",
            Self::Rollback => "rollback",
            Self::Retire => "retire",
        }
    }
}

/// Who makes a generation, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub actor: String,
    pub reason: Option<String>,
    pub mass_removal: bool,
}

/// A row without its content. Its fields are plain, so that a damaged row can be read and named.
#[derive(Clone, Debug, PartialEq, FromRow, Serialize, Deserialize)]
pub struct Entry {
    pub pool: String,
    pub version: Version,
    pub format: i64,
    pub created_at: String,
    pub actor: String,
    pub reason: Option<String>,
    pub action: String,
    pub planner: String,
    pub mass_removal: bool,
    pub checkpoint: bool,
    pub digest: String,
    pub parent_digest: Option<String>,
    /// [`Changes`] as JSON.
    pub changes: String,
}

#[derive(Clone, Debug, PartialEq, FromRow, Serialize, Deserialize)]
pub struct Record {
    #[sqlx(flatten)]
    #[serde(flatten)]
    pub entry: Entry,
    /// A [`Delta`] as JSON: from nothing in a checkpoint, else from the parent. `null` retires the pool.
    pub content: String,
}

/// A pool as one generation left it.
#[derive(Clone)]
pub struct State {
    pub version: Version,
    pub digest: String,
    /// `None` once the pool is retired.
    pub plan: Option<Arc<Plan>>,
    /// The cost of the rows since the last checkpoint, in bytes.
    backlog: usize,
}

impl Entry {
    pub fn head(&self) -> Head {
        Head {
            pool: self.pool.clone(),
            version: self.version,
            format: self.format,
            digest: self.digest.clone(),
        }
    }

    pub fn changes(&self) -> Result<Changes, Error> {
        self.check_format()?;
        serde_json::from_str(&self.changes)
            .map_err(|error| self.corrupt(format!("its changes are unreadable: {error}")))
    }

    pub fn corrupt(&self, fault: impl Into<String>) -> Error {
        Error::Corrupt { pool: self.pool.clone(), version: self.version, fault: fault.into() }
    }

    fn check_format(&self) -> Result<(), Error> {
        if self.format > FORMAT {
            return Err(Error::TooNew {
                pool: self.pool.clone(),
                version: self.version,
                format: self.format,
            });
        }
        Ok(())
    }
}

impl Record {
    /// The row that takes a pool from `parent` to `plan`, and the state after it.
    ///
    /// It is a checkpoint once the rows since the last one cost as much as a checkpoint does. So
    /// storage is at most twice the changes, and loading a version at most two checkpoints' work.
    pub fn following(
        parent: Option<&State>,
        pool: &PoolName,
        plan: Option<Arc<Plan>>,
        changes: &Changes,
        action: Action,
        origin: &Origin,
    ) -> (Self, State) {
        let backlog = parent.map_or(0, |parent| parent.backlog);
        let as_delta = parent
            .and_then(|parent| parent.plan.as_deref())
            .zip(plan.as_deref())
            .and_then(|(base, plan)| {
                let content = to_json(&Delta::between(Some(base), plan));
                (backlog + content.len() + ROW_OVERHEAD < delta::full_size(plan)).then_some(content)
            });
        let entry = Entry {
            pool: pool.to_string(),
            version: parent.map_or(1, |parent| parent.version + 1),
            format: FORMAT,
            created_at: format!("{:.3}", jiff::Timestamp::now()),
            actor: origin.actor.clone(),
            reason: origin.reason.clone(),
            action: action.as_str().to_owned(),
            planner: PLANNER.to_owned(),
            mass_removal: origin.mass_removal,
            checkpoint: as_delta.is_none(),
            digest: String::new(),
            parent_digest: parent.map(|parent| parent.digest.clone()),
            changes: to_json(changes),
        };
        let content = as_delta
            .unwrap_or_else(|| to_json(&plan.as_deref().map(|plan| Delta::between(None, plan))));
        let mut record = Self { entry, content };
        record.entry.digest = record.compute_digest();
        let state = record.state(plan, record.backlog_after(backlog));
        (record, state)
    }

    pub fn size(&self) -> usize {
        self.content.len() + self.entry.changes.len()
    }

    pub fn check_digest(&self) -> Result<(), Error> {
        self.entry.check_format()?;
        if self.compute_digest() != self.entry.digest {
            return Err(self.entry.corrupt("it does not match its digest"));
        }
        Ok(())
    }

    /// SHA-256 over every other column, each after its length. `docs/storage.md` specifies it.
    fn compute_digest(&self) -> String {
        let entry = &self.entry;
        let columns: [&str; 13] = [
            &entry.pool,
            &entry.version.to_string(),
            &entry.format.to_string(),
            &entry.created_at,
            &entry.actor,
            entry.reason.as_deref().unwrap_or_default(),
            &entry.action,
            &entry.planner,
            &entry.mass_removal.to_string(),
            &entry.checkpoint.to_string(),
            entry.parent_digest.as_deref().unwrap_or_default(),
            &entry.changes,
            &self.content,
        ];
        let mut hasher = Sha256::new();
        for column in columns {
            hasher.update((column.len() as u64).to_be_bytes());
            hasher.update(column);
        }
        hex::encode(hasher.finalize())
    }

    fn backlog_after(&self, backlog: usize) -> usize {
        if self.entry.checkpoint { 0 } else { backlog + self.content.len() + ROW_OVERHEAD }
    }

    fn state(&self, plan: Option<Arc<Plan>>, backlog: usize) -> State {
        State { version: self.entry.version, digest: self.entry.digest.clone(), plan, backlog }
    }
}

impl State {
    /// The state after `records`, which start at a checkpoint or directly after `base`.
    /// `None` if there are none.
    pub fn replay(base: Option<&Self>, records: &[Record]) -> Result<Option<Self>, Error> {
        let Some(last) = records.last() else { return Ok(None) };
        let mut plan = base.and_then(|base| base.plan.as_deref());
        let mut parent = base.map(|base| &base.digest);
        let (mut deltas, mut backlog) = (Vec::new(), base.map_or(0, |base| base.backlog));
        for record @ Record { entry, content } in records {
            record.check_digest()?;
            if entry.checkpoint {
                plan = None;
                deltas.clear();
            } else if parent.is_none() || parent != entry.parent_digest.as_ref() {
                return Err(entry.corrupt("it does not follow the generation before it"));
            }
            let delta: Option<Delta> = serde_json::from_str(content)
                .map_err(|error| entry.corrupt(format!("its content is unreadable: {error}")))?;
            deltas.extend(delta);
            (parent, backlog) = (Some(&entry.digest), record.backlog_after(backlog));
        }
        let plan =
            delta::apply(plan, &deltas).map_err(|fault| last.entry.corrupt(fault.to_string()))?;
        Ok(Some(last.state(plan.map(Arc::new), backlog)))
    }
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored types have string keys and no fallible fields")
}
