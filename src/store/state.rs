//! A pool as one generation left it, and how a run of rows leads there.

use std::sync::Arc;

use super::record::ROW_OVERHEAD;
use super::{Error, Head, Record, Version, content};
use crate::plan::{Breaks, Diff, Millis, Plan};

#[derive(Clone)]
pub struct State {
    pub version: Version,
    pub digest: String,
    pub created_at: Millis,
    pub breaks: Arc<Breaks>,
    /// A retired pool has no plan.
    pub plan: Option<Arc<Plan>>,
    /// Reading the rows since the last checkpoint costs as much as reading this many bytes.
    pub(super) backlog: usize,
}

pub struct Replayed {
    pub state: State,
    /// The diff leads from the plan that the replay started at. A retired pool has none.
    pub diff: Option<Diff>,
}

impl State {
    /// Estimates how many bytes a checkpoint of it would take.
    pub fn checkpoint_size(&self) -> usize {
        self.plan.as_deref().map_or(0, content::checkpoint_size)
    }

    /// Replays `records`, which start at a checkpoint or directly after `base`. Returns `None` if
    /// there are none. The state lacks the breaks of any rows that lie between `base` and
    /// `records`.
    pub fn replay(base: Option<&Self>, records: &[Record]) -> Result<Option<Replayed>, Error> {
        let Some((last, earlier)) = records.split_last() else { return Ok(None) };
        let before = base.and_then(|base| base.plan.clone());
        let mut start = before.as_deref();
        let mut parent = base.map(|base| &base.digest);
        let mut deltas = Vec::new();
        for record @ Record { entry, .. } in records {
            record.check_digest()?;
            if entry.checkpoint {
                start = None;
                deltas.clear();
            } else if parent.is_none() || parent != entry.parent_digest.as_ref() {
                return Err(entry.corrupt("it does not follow the generation before it"));
            }
            deltas.extend(record.delta()?);
            parent = Some(&entry.digest);
        }
        let applied = content::apply(start, &deltas)
            .map_err(|fault| last.entry.corrupt(fault.to_string()))?;
        let diff = match applied {
            Some((plan, Some(consumers))) => {
                Some(Diff::between(before, plan.into()).with_consumers(consumers))
            }
            Some((plan, None)) => Some(Diff::between(before, plan.into())),
            // Restores alone leave the plan as it was.
            None if start.is_some() => before.as_ref().map(Diff::unchanged),
            None => None,
        };
        let plan = diff.as_ref().map(|diff| diff.after().clone());
        Ok(Some(Replayed { state: Self::after(base, earlier, last, plan), diff }))
    }

    /// Returns the state in which the `earlier` rows and then the `last` one leave `base`.
    pub(super) fn after(
        base: Option<&Self>,
        earlier: &[Record],
        last: &Record,
        plan: Option<Arc<Plan>>,
    ) -> Self {
        let mut breaks = base.map(|base| base.breaks.clone()).unwrap_or_default();
        let mut backlog = base.map_or(0, |base| base.backlog);
        for record in earlier.iter().chain([last]) {
            backlog = record.backlog_after(backlog);
            if record.entry.is_break() {
                record.entry.add_to(Arc::make_mut(&mut breaks));
            }
        }
        let (version, digest) = (last.entry.version, last.entry.digest.clone());
        Self { version, digest, created_at: last.entry.moment().at, breaks, plan, backlog }
    }

    /// Tells whether a write about this many lists will probably have to store them all.
    pub fn is_near_a_checkpoint(&self, lists: usize) -> bool {
        let backlog = self.backlog + (2 + lists / 4) * ROW_OVERHEAD;
        backlog >= self.checkpoint_size()
    }

    /// Returns the head of a pool whose newest generation this is.
    pub fn head(&self, first_kept: Version) -> Head {
        Head {
            version: self.version,
            digest: self.digest.clone(),
            last_row: self.version,
            is_restored: false,
            first_kept,
        }
    }

    /// Tells whether this is the generation that a head names, and no row follows it.
    pub fn is_at(&self, head: &Head) -> bool {
        Head { is_restored: head.is_restored, ..self.head(head.first_kept) } == *head
    }
}
