//! A pool as one generation left it, and how a run of rows leads there.

use std::sync::Arc;

use super::{Error, Head, Record, Version, content};
use crate::plan::{Diff, Plan};

#[derive(Clone)]
pub struct State {
    pub version: Version,
    pub digest: String,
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
    /// Replays `records`, which start at a checkpoint or directly after `base`. Returns `None` if
    /// there are none.
    pub fn replay(base: Option<&Self>, records: &[Record]) -> Result<Option<Replayed>, Error> {
        let Some(last) = records.last() else { return Ok(None) };
        let before = base.and_then(|base| base.plan.clone());
        let mut start = before.as_deref();
        let mut parent = base.map(|base| &base.digest);
        let (mut deltas, mut backlog) = (Vec::new(), base.map_or(0, |base| base.backlog));
        for record @ Record { entry, .. } in records {
            record.check_digest()?;
            if entry.checkpoint {
                start = None;
                deltas.clear();
            } else if parent.is_none() || parent != entry.parent_digest.as_ref() {
                return Err(entry.corrupt("it does not follow the generation before it"));
            }
            deltas.extend(record.delta()?);
            (parent, backlog) = (Some(&entry.digest), record.backlog_after(backlog));
        }
        let applied = content::apply(start, &deltas)
            .map_err(|fault| last.entry.corrupt(fault.to_string()))?;
        let diff = applied.map(|(plan, consumers)| {
            let diff = Diff::between(before, plan.into());
            match consumers {
                Some(consumers) => diff.with_consumers(consumers),
                None => diff,
            }
        });
        Ok(Some(Replayed { state: Self::after(last, diff.as_ref(), backlog), diff }))
    }

    pub(super) fn after(record: &Record, diff: Option<&Diff>, backlog: usize) -> Self {
        let plan = diff.map(|diff| diff.after().clone());
        Self { version: record.entry.version, digest: record.entry.digest.clone(), plan, backlog }
    }

    /// Returns the head of a pool whose newest generation this is.
    pub fn head(&self) -> Head {
        Head { version: self.version, digest: self.digest.clone(), last_row: self.version }
    }
}
