//! Carries drains from one document to the next, even while their consumers are out of the pool.

use crate::plan::diff::Diff;
use crate::plan::state::{AbsentDrain, DrainMemory, Millis, Plan};
use crate::pool::{Document, Id, Invalid, Zone, find, spliced};

/// A drain outlives its consumer's removal by this long.
const AFTER_REMOVAL: Millis = 30 * DAY;
const DAY: Millis = 24 * 3_600_000;

/// Every drain that holds, sorted by id, and as it will be remembered if its consumer is removed.
#[derive(Default)]
pub struct StandingDrains(Vec<(Id, AbsentDrain)>);

impl StandingDrains {
    pub fn of(plan: &Plan, now: Millis) -> Self {
        Self::of_retired(plan, now, now)
    }

    /// Returns the drains of a pool whose consumers all left when it was `retired`.
    pub fn of_retired(plan: &Plan, retired: Millis, now: Millis) -> Self {
        let drained = plan.document.consumers.iter().filter(|(_, consumer)| consumer.is_drained);
        let drained = drained.map(|(id, it)| (id.clone(), Some(from(retired, it.zone.clone()))));
        let mut all = spliced(&plan.drains.absent, drained);
        all.retain(|(_, drain)| now < drain.until);
        Self(all)
    }

    /// Drains exactly those of a document's consumers that have a drain here.
    pub fn applied_to(&self, document: Document) -> Result<Document, Invalid> {
        document.with_drains(|id, _| find(&self.0, id).is_some())
    }

    pub(super) fn absent_from(&self, document: &Document) -> Vec<(Id, AbsentDrain)> {
        let is_absent = |(id, _): &&(Id, _)| document.position_of(id.as_str()).is_none();
        self.0.iter().filter(is_absent).cloned().collect()
    }
}

fn from(removal: Millis, zone: Option<Zone>) -> AbsentDrain {
    AbsentDrain { until: removal + AFTER_REMOVAL, zone }
}

/// Drains consumers that the new plan lacks, or undoes their drains. They must be sorted.
pub fn set_absent_drained(diff: &mut Diff, consumers: &[Id], is_drained: bool, now: Millis) {
    let memory = diff.after().drains();
    let edit = |id: &Id| match (memory.of_absent(id, now), is_drained) {
        (None, true) => Some(Some(from(now, None))),
        (Some(_), false) => Some(None),
        // To repeat a drain starts its time anew, but makes no more than one generation a day.
        (Some(drain), true) if drain.until < now + AFTER_REMOVAL - DAY => {
            Some(Some(from(now, drain.zone.clone())))
        }
        _ => None,
    };
    let edits = Vec::from_iter(consumers.iter().filter_map(|id| Some((id.clone(), edit(id)?))));
    if !edits.is_empty() {
        diff.set_drains(DrainMemory { absent: spliced(&memory.absent, edits), ..memory.clone() });
    }
}
