//! How far the rollout is, whom it is for, and who holds it up, as the API tells it.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::FleetView;
use super::status::Detail;
use super::undo::write_to_blame;
use crate::plan::pacing::{Blockers, RolloutState};
use crate::pool::Id;
use crate::service::history::MOST_CAUSES;
use crate::store::{Cause, Timeline};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RolloutStatus {
    pub state: RolloutState,
    /// The number of lists that are still to change.
    pub remaining: usize,
    /// The number of lists that it has changed so far. It is left out, and `writes` is empty, if the
    /// history cannot be read now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed: Option<usize>,
    /// The writes that it has still to carry out, up to 100, and the one that has halted it. The oldest
    /// comes first.
    pub writes: Vec<Cause>,
    /// The producers that hold a place in the batch, or have failed.
    pub waiting_for: Vec<Id>,
    /// Those of them that could not apply their new list, each with its error. It is left out if
    /// there is none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = BTreeMap<String, String>)]
    pub failed: BTreeMap<Id, String>,
    /// Those of them that have reported no error, but are so late that they halt it. It is left out
    /// if there is none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub late: Vec<Id>,
}

impl RolloutStatus {
    pub(super) fn of(fleet: &FleetView, detail: Detail) -> Option<Self> {
        let (plan, facts, timeline) = (&fleet.plan, fleet.facts(), &fleet.timeline);
        let blockers = Blockers::of(plan, facts);
        let state = RolloutState::of(plan, blockers.halt())?;
        let failed = blockers
            .failed
            .iter()
            .filter_map(|&id| Some((id.clone(), facts.error_of(id)?.to_owned())));
        Some(Self {
            state,
            remaining: plan.remaining(),
            changed: timeline.rollouts.current().map(|rollout| rollout.lists_changed),
            writes: if detail == Detail::Full { writes(fleet, &blockers) } else { Vec::new() },
            waiting_for: blockers.all().into_iter().cloned().collect(),
            failed: failed.collect(),
            late: blockers.late.into_iter().cloned().collect(),
        })
    }

    /// Returns the producers that it waits for, and that have neither failed nor are late.
    pub fn in_time(&self) -> impl Iterator<Item = &Id> {
        let halts = |id: &Id| self.failed.contains_key(id) || self.late.binary_search(id).is_ok();
        self.waiting_for.iter().filter(move |id| !halts(id))
    }
}

/// Returns the writes that have lists to go, and the one that is to blame for a halt.
fn writes(fleet: &FleetView, blockers: &Blockers) -> Vec<Cause> {
    let Timeline { rollouts, journal, .. } = &*fleet.timeline;
    let all = rollouts.current().map_or(&[][..], |rollout| &rollout.writes);
    // To share the pending lists out takes time, and tells nothing new if there is one write.
    let to_go = if all.len() > 1 { rollouts.work_to_go(&fleet.plan) } else { BTreeMap::new() };
    let open = all.iter().filter(|write| to_go.is_empty() || to_go.contains_key(write));
    let writes = open.copied().take(MOST_CAUSES).chain(write_to_blame(fleet, blockers));
    writes.sorted().dedup().filter_map(|write| journal.cause(write)).cloned().collect()
}
