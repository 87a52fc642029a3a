//! Makes the rows that take a pool from one plan to the next.

use std::sync::Arc;

use super::delta::{self, Delta};
use super::record::ROW_OVERHEAD;
use super::{Action, Entry, Format, Head, Origin, Record, State, Version};
use crate::plan::{Changes, PLANNER, Plan};
use crate::pool::{Id, PoolName};

/// Rows that follow a generation, to be committed together.
pub struct Appendix<'a> {
    pool: &'a PoolName,
    action: Action,
    pub rollback_to: Option<Version>,
    parent: Option<&'a State>,
    records: Vec<Record>,
    /// The producers that `records` are about, and their moves.
    admitted: hashbrown::HashSet<&'a Id>,
    moves: usize,
    backlog: usize,
}

impl<'a> Appendix<'a> {
    pub fn new(pool: &'a PoolName, action: Action, parent: Option<&'a State>) -> Self {
        let backlog = parent.map_or(0, |parent| parent.backlog);
        Self {
            pool,
            action,
            rollback_to: None,
            parent,
            records: Vec::new(),
            admitted: Default::default(),
            moves: 0,
            backlog,
        }
    }

    /// Adds a row that only enrols some producers, sorted, as the coming `plan` has them.
    /// That keeps their origin on record at the cost of their lists alone.
    pub fn admit(&mut self, plan: &Plan, producers: &'a [Id], origin: &Origin) {
        let Some(base) = self.base() else { return };
        let changes = Changes::for_some(producers, base, plan);
        let content = encode(Some(Delta::for_some(producers, base, plan)));
        let record = self.record(content, false, &changes, origin);
        self.moves += changes.moves;
        self.backlog = record.backlog_after(self.backlog);
        self.records.push(record);
        self.admitted.extend(producers);
    }

    /// Adds the row for all the rest of `changes`, and gives the state after it.
    ///
    /// It is a checkpoint once the rows since the last one cost as much as a checkpoint does. So
    /// storage is at most twice the changes, and loading a version at most two checkpoints' work.
    pub fn finish(
        mut self,
        plan: Option<Arc<Plan>>,
        changes: &Changes,
        origin: &Origin,
    ) -> (Vec<Record>, State) {
        let is_left = |id: &Id| !self.admitted.contains(id);
        let as_delta = self.base().zip(plan.as_deref()).and_then(|(base, plan)| {
            let (format, content) = encode(Some(Delta::between(Some(base), plan, is_left)));
            let cost = self.backlog + content.len() + ROW_OVERHEAD;
            (cost < delta::full_size(plan)).then_some((format, content))
        });
        let checkpoint = as_delta.is_none();
        let content = as_delta.unwrap_or_else(|| {
            encode(plan.as_deref().map(|plan| Delta::between(None, plan, |_| true)))
        });
        let rest = (!self.admitted.is_empty()).then(|| {
            let mut rest = changes.clone();
            rest.producers_added.retain(is_left);
            rest.producers_changed.retain(is_left);
            rest.moves -= self.moves;
            rest
        });
        let record = self.record(content, checkpoint, rest.as_ref().unwrap_or(changes), origin);
        let state = record.state(plan, record.backlog_after(self.backlog));
        self.records.push(record);
        (self.records, state)
    }

    fn base(&self) -> Option<&'a Plan> {
        self.parent?.plan.as_deref()
    }

    fn record(
        &self,
        (format, content): (Format, String),
        checkpoint: bool,
        changes: &Changes,
        origin: &Origin,
    ) -> Record {
        let last = self.records.last().map(|last| (last.entry.version, &last.entry.digest));
        let parent = last.or(self.parent.map(|parent| (parent.version, &parent.digest)));
        let entry = Entry {
            pool: self.pool.to_string(),
            version: parent.map_or(1, |(version, _)| version + 1),
            format: format.number(),
            created_at: format!("{:.3}", jiff::Timestamp::now()),
            actor: origin.actor.clone(),
            reason: origin.reason.clone(),
            action: self.action.to_string(),
            planner: PLANNER.to_owned(),
            mass_removal: origin.mass_removal,
            checkpoint,
            digest: String::new(),
            parent_digest: parent.map(|(_, digest)| digest.clone()),
            changes: format.encode_changes(changes, self.rollback_to),
        };
        let mut record = Record { entry, content };
        record.entry.digest = record.compute_digest();
        record
    }
}

fn encode(content: Option<Delta>) -> (Format, String) {
    let format = Format::lowest_for(content.as_ref());
    (format, format.encode_content(content))
}

impl State {
    /// The head of a pool whose newest generation this is.
    pub fn head(&self) -> Head {
        Head { version: self.version, digest: self.digest.clone(), last_row: self.version }
    }
}
