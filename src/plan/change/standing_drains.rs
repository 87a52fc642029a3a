//! Carries drains and outages from one document to the next, even while their consumers are out of
//! the pool.

use crate::plan::diff::Diff;
use crate::plan::state::{AbsentDrain, DrainMemory, Millis, Outage, Plan};
use crate::pool::{Document, Id, Invalid, Zone, find, spliced};

/// A drain outlives its consumer's removal by this long.
const AFTER_REMOVAL: Millis = 30 * DAY;
const DAY: Millis = 24 * 3_600_000;

/// What keeps consumers out of the lists, whatever a document says. Both fields are sorted by id.
#[derive(Default)]
pub struct StandingDrains {
    /// Each drain is here as it will be remembered if its consumer is removed.
    drains: Vec<(Id, AbsentDrain)>,
    outages: Vec<(Id, Outage)>,
}

impl StandingDrains {
    pub fn of(plan: &Plan, now: Millis) -> Self {
        Self::of_retired(plan, now, now)
    }

    /// Returns the drains of a pool whose consumers all left when it was `retired`.
    pub fn of_retired(plan: &Plan, retired: Millis, now: Millis) -> Self {
        let drained = plan.document.consumers.iter().filter(|(_, consumer)| consumer.is_drained);
        let drained = drained.map(|(id, it)| (id.clone(), Some(from(retired, it.zone.clone()))));
        let mut drains = spliced(&plan.drains.absent, drained);
        drains.retain(|(_, drain)| now < drain.until);
        Self { drains, outages: outages_that_matter(plan, now) }
    }

    /// Marks exactly those of a document's consumers that are drained or down here.
    pub fn applied_to(&self, document: Document) -> Result<Document, Invalid> {
        let outages = self.outages_under(&document);
        document.with_marks(|id, consumer| {
            consumer.is_drained = find(&self.drains, id).is_some();
            consumer.is_down = find(outages, id).is_some_and(Outage::is_ongoing);
        })
    }

    pub(super) fn down_in(&self, document: &Document) -> impl Iterator<Item = &Id> {
        Outage::ongoing_in(&self.outages, document).map(|(id, _)| id)
    }

    /// A document without the setting `health` ends every outage.
    pub(super) fn outages_under(&self, document: &Document) -> &[(Id, Outage)] {
        if document.settings.health.is_some() { &self.outages } else { &[] }
    }

    pub(super) fn absent_from(&self, document: &Document) -> Vec<(Id, AbsentDrain)> {
        let is_absent = |(id, _): &&(Id, _)| document.position_of(id.as_str()).is_none();
        self.drains.iter().filter(is_absent).cloned().collect()
    }
}

/// Leaves out the outages that no relapse can follow any more, and the old ones of consumers that
/// have left the pool.
pub(super) fn outages_that_matter(plan: &Plan, now: Millis) -> Vec<(Id, Outage)> {
    let matters = |(id, outage): &&(Id, Outage)| match outage.ended {
        Some(ended) => now < ended + Outage::RELAPSE_WITHIN,
        None => plan.document.consumer(id).is_some() || now < outage.began + AFTER_REMOVAL,
    };
    plan.drains.outages.iter().filter(matters).cloned().collect()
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
