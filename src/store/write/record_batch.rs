//! Makes the rows that record a write.

use hashbrown::HashSet;

use crate::plan::{Changes, Diff, Millis, PLANNER, Restore};
use crate::pool::{Id, PoolName};
use crate::store::content::{Delta, checkpoint_size};
use crate::store::format::StoredChanges;
use crate::store::record::ROW_OVERHEAD;
use crate::store::{Action, Entry, Format, Origin, Record, State, Version, format, rfc_3339};

/// The rows that follow a generation, to be committed together.
///
/// A write makes one row. Only a batch of enrolments can make more, because a row names one origin.
pub struct RecordBatch<'a> {
    pool: &'a PoolName,
    action: Action,
    pub rollback_to: Option<Version>,
    parent: Option<&'a State>,
    /// The rows' time is never before their parent's, even if the clock has been set back.
    time: Millis,
    records: Vec<Record>,
    /// The rows so far tell of these producers, and of this many moves.
    recorded: HashSet<&'a Id>,
    recorded_moves: usize,
    backlog: usize,
}

impl<'a> RecordBatch<'a> {
    pub fn new(pool: &'a PoolName, action: Action, parent: Option<&'a State>, now: Millis) -> Self {
        Self {
            pool,
            action,
            rollback_to: None,
            parent,
            time: parent.map_or(now, |parent| parent.created_at.max(now)),
            records: Vec::new(),
            recorded: HashSet::new(),
            recorded_moves: 0,
            backlog: parent.map_or(0, |parent| parent.backlog),
        }
    }

    /// Makes the row of a restore, and returns it with the state after it. Without a `parent`, it
    /// begins a pool that may have had versions before, in what the database has lost.
    pub fn restore(
        pool: &'a PoolName,
        parent: Option<&'a State>,
        highest_known: Version,
        now: Millis,
    ) -> (Record, State) {
        let (batch, no_changes) =
            (Self::new(pool, Action::Restore, parent, now), Changes::default());
        let restored_to = parent.map_or((0, 0), |parent| (parent.version, parent.created_at));
        let mut changes = StoredChanges::new(&no_changes);
        changes.restored_to = Some(restored_to);
        let version = Restore::version_at(now, highest_known.max(restored_to.0));
        let content = format::encode_content(None);
        let record = batch.sealed(version, content, parent.is_none(), &changes, &Origin::allot());
        let plan = parent.and_then(|parent| parent.plan.clone());
        let state = State::after(parent, &[], &record, plan);
        (record, state)
    }

    /// Adds a row with the part of a diff that is about some enrolled producers, which are sorted.
    pub fn add_enrolments(&mut self, diff: &Diff, producers: &'a [Id], origin: &Origin) {
        let changes = Changes::of_lists(diff, producers.iter().filter_map(|id| diff.list_of(id)));
        let content = format::encode_content(Some(Delta::of_enrolments(diff, producers)));
        let record = self.record(content, false, &changes, origin);
        self.backlog = record.backlog_after(self.backlog);
        self.records.push(record);
        self.recorded.extend(producers);
        self.recorded_moves += changes.moves;
    }

    /// Adds the row for all the rest of a write, and returns the rows with the state after them. A
    /// retirement has no `diff`.
    pub fn finish(
        mut self,
        diff: Option<&Diff>,
        changes: &Changes,
        origin: &Origin,
    ) -> (Vec<Record>, State) {
        let as_delta = diff.and_then(|diff| self.content_unless_checkpoint_is_due(diff));
        let is_checkpoint = as_delta.is_none();
        let content = as_delta
            .unwrap_or_else(|| format::encode_content(diff.map(|diff| Delta::whole(diff.after()))));
        let record = if self.recorded.is_empty() {
            self.record(content, is_checkpoint, changes, origin)
        } else {
            self.record(content, is_checkpoint, &self.unrecorded(changes), origin)
        };
        let plan = diff.map(|diff| diff.after().clone());
        let state = State::after(self.parent, &self.records, &record, plan);
        self.records.push(record);
        (self.records, state)
    }

    /// A checkpoint is due once the rows since the last one cost as much as a checkpoint does. So
    /// storage is at most twice the changes, and loading a version at most two checkpoints' work.
    fn content_unless_checkpoint_is_due(&self, diff: &Diff) -> Option<String> {
        let delta = Delta::of(diff, |id| !self.recorded.contains(id))?;
        let content = format::encode_content(Some(delta));
        let backlog = self.backlog + content.len() + ROW_OVERHEAD;
        (backlog < checkpoint_size(diff.after())).then_some(content)
    }

    fn unrecorded(&self, changes: &Changes) -> Changes {
        let mut rest = changes.clone();
        rest.producers_added.retain(|id| !self.recorded.contains(id));
        rest.producers_changed.retain(|id| !self.recorded.contains(id));
        rest.moves -= self.recorded_moves;
        rest
    }

    fn record(
        &self,
        content: String,
        checkpoint: bool,
        changes: &Changes,
        origin: &Origin,
    ) -> Record {
        let mut changes = StoredChanges::new(changes);
        changes.rollback_to = self.rollback_to;
        let version = self.last().map_or(1, |(version, _)| version + 1);
        self.sealed(version, content, checkpoint, &changes, origin)
    }

    /// Returns the version and the digest that the next row follows.
    fn last(&self) -> Option<(Version, &String)> {
        let own = self.records.last().map(|last| (last.entry.version, &last.entry.digest));
        own.or(self.parent.map(|parent| (parent.version, &parent.digest)))
    }

    fn sealed(
        &self,
        version: Version,
        content: String,
        checkpoint: bool,
        changes: &StoredChanges,
        origin: &Origin,
    ) -> Record {
        let entry = Entry {
            pool: self.pool.to_string(),
            version,
            format: Format::NEWEST.number(),
            created_at: rfc_3339(self.time),
            actor: origin.actor.clone(),
            reason: origin.reason.clone(),
            action: self.action.to_string(),
            planner: PLANNER.to_owned(),
            mass_removal: origin.mass_removal,
            checkpoint,
            digest: String::new(),
            parent_digest: self.last().map(|(_, digest)| digest.clone()),
            changes: format::encode_changes(changes),
        };
        let mut record = Record { entry, content: content.into() };
        record.entry.digest = record.compute_digest();
        record
    }
}
