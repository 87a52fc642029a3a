//! One row of `pool_generations`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use strum::{Display, EnumString, VariantArray};

use super::Error;
use super::content::Delta;
use super::format::{Format, NamedConsumers, Removals, StoredChanges};
use crate::plan::{Breaks, Changes, Millis, Moment, Restore, Version};
use crate::pool::{Id, counted};

/// Reading a row costs about as much as reading this many bytes of one.
pub(super) const ROW_OVERHEAD: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantArray)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Action {
    Put,
    Patch,
    Enroll,
    Unenroll,
    Rollback,
    Retire,
    Drain,
    Undrain,
    Rebalance,
    Step,
    Pause,
    Resume,
    Finish,
    Expire,
    Restore,
    Down,
    Up,
    Weigh,
    Unweigh,
}

impl Action {
    /// Tells whether a fleet makes many of these without anybody's decision.
    pub fn is_routine(self) -> bool {
        matches!(self, Self::Enroll | Self::Unenroll | Self::Expire | Self::Step | Self::Weigh)
    }

    /// Returns what one generation with this action is called in a sentence.
    fn noun(self) -> String {
        let noun = match self {
            Self::Enroll => "enrolment",
            Self::Unenroll => "unenrolment",
            Self::Expire => "expiry",
            Self::Weigh => "measurement",
            Self::Down => "outage",
            Self::Up => "recovery",
            other => return other.to_string(),
        };
        noun.to_owned()
    }

    /// Returns words such as `a patch` or `an undrain`.
    pub fn with_article(self) -> String {
        let noun = self.noun();
        format!("{} {noun}", if noun.starts_with(['a', 'e', 'i', 'o', 'u']) { "an" } else { "a" })
    }

    /// Returns words such as `1 step` or `2 expiries`, for an action that is routine.
    pub fn counted(self, count: usize) -> String {
        match self {
            Self::Expire if count != 1 => format!("{count} expiries"),
            _ => counted(count, &self.noun()),
        }
    }
}

/// Who makes a generation, and why.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    pub actor: String,
    pub reason: Option<String>,
    pub mass_removal: bool,
}

impl Origin {
    /// The actor of what a server does without being asked.
    pub const ALLOT: &str = "allot";

    /// The origin of what a server does without being asked.
    pub fn allot() -> Self {
        Self { actor: Self::ALLOT.into(), reason: None, mass_removal: false }
    }
}

/// A row without its content. Its fields are plain, so that a damaged row can be read and named.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    /// The generation's [`Changes`], in the row's format.
    pub changes: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub entry: Entry,
    /// A [`Delta`] in the row's format, from nothing in a checkpoint and otherwise from the parent.
    /// So `null` is no pool at all in a checkpoint, and no difference in any other row.
    pub content: Arc<str>,
}

impl Entry {
    pub fn changes(&self) -> Result<Changes, Error> {
        self.stored_changes().map(Changes::from)
    }

    pub(super) fn named_consumers(&self) -> Result<NamedConsumers, Error> {
        self.format()?.decode_changes(&self.changes).map_err(self.unreadable("changes are"))
    }

    pub(super) fn removed_producers(&self) -> Result<Vec<Id>, Error> {
        let removals: serde_json::Result<Removals> = self.format()?.decode_changes(&self.changes);
        Ok(removals.map_err(self.unreadable("changes are"))?.producers_removed)
    }

    /// Returns the version that a rollback returned to, if the row records it.
    pub fn rollback_target(&self) -> Option<Version> {
        if !self.is(Action::Rollback) {
            return None;
        }
        self.stored_changes().ok()?.rollback_to
    }

    /// Returns the restore that this row records, if it is one.
    pub fn restore(&self) -> Option<Restore> {
        if !self.is(Action::Restore) {
            return None;
        }
        let (version, at) = self.stored_changes().ok()?.restored_to?;
        let restore = Restore { generation: self.moment(), to: Moment { version, at } };
        (0..self.version).contains(&version).then_some(restore)
    }

    /// Returns the version of the generation before this one, or 0 for a pool's first.
    pub fn parent_version(&self) -> Version {
        self.restore().map_or(self.version.saturating_sub(1), |restore| restore.to.version)
    }

    pub fn is(&self, action: Action) -> bool {
        self.action.parse() == Ok(action)
    }

    pub(super) fn moment(&self) -> Moment {
        let time = self.created_at.parse().map(jiff::Timestamp::as_millisecond);
        Moment { version: self.version, at: time.unwrap_or_default() }
    }

    pub(super) fn is_break(&self) -> bool {
        self.is(Action::Restore) || self.is(Action::Retire)
    }

    /// Adds this row to the breaks before it, if it is one.
    pub(super) fn add_to(&self, breaks: &mut Breaks) {
        breaks.restores.extend(self.restore());
        if self.is(Action::Retire) {
            breaks.retirement = Some(self.moment());
        }
    }

    pub fn corrupt(&self, fault: impl Into<String>) -> Error {
        Error::Corrupt { pool: self.pool.clone(), version: self.version, fault: fault.into() }
    }

    fn stored_changes(&self) -> Result<StoredChanges<'static>, Error> {
        self.format()?.decode_changes(&self.changes).map_err(self.unreadable("changes are"))
    }

    fn unreadable(&self, part: &str) -> impl FnOnce(serde_json::Error) -> Error {
        move |error| self.corrupt(format!("its {part} unreadable: {error}"))
    }

    fn format(&self) -> Result<Format, Error> {
        let &Self { version, format, .. } = self;
        if format > Format::NEWEST.number() {
            return Err(Error::TooNew { pool: self.pool.clone(), version, format });
        }
        Format::from_repr(format).ok_or_else(|| self.corrupt("it names no format"))
    }
}

impl Record {
    pub fn size(&self) -> usize {
        self.content.len() + self.entry.changes.len()
    }

    /// Returns the number of bytes that take as long to read as this row.
    pub fn reading_cost(&self) -> usize {
        self.size() + ROW_OVERHEAD
    }

    /// Returns `None` for a retirement and for a restore.
    pub(super) fn delta(&self) -> Result<Option<Delta>, Error> {
        let delta = self.entry.format()?.decode_content(&self.content);
        delta.map_err(self.entry.unreadable("content is"))
    }

    pub fn check_digest(&self) -> Result<(), Error> {
        self.entry.format()?;
        if self.compute_digest() != self.entry.digest {
            return Err(self.entry.corrupt("it does not match its digest"));
        }
        Ok(())
    }

    /// Returns the SHA-256 of every other column, each after its length. `docs/storage.md`
    /// specifies it.
    pub(super) fn compute_digest(&self) -> String {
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

    pub(super) fn backlog_after(&self, backlog: usize) -> usize {
        if self.entry.checkpoint { 0 } else { backlog + self.content.len() + ROW_OVERHEAD }
    }
}

/// Spells a time as rows and answers have it. Such times sort as text.
pub fn rfc_3339(time: Millis) -> String {
    format!("{:.3}", jiff::Timestamp::from_millisecond(time).unwrap_or_default())
}
