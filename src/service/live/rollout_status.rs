//! How far the rollout is, whom it is for, and who holds it up, as the API tells it.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::FleetView;
use crate::plan::pacing::{Blockers, RolloutState, Standstill};
use crate::pool::Id;
use crate::service::history::MOST_CAUSES;
use crate::store::{Action, Cause, Version};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RolloutStatus {
    pub state: RolloutState,
    /// The number of lists that are still to change.
    pub remaining: usize,
    /// The number of lists that it has changed so far.
    pub changed: usize,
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
    pub(super) fn of(fleet: &FleetView) -> Option<Self> {
        let (plan, facts, timeline) = (&fleet.plan, fleet.facts(), &fleet.timeline);
        let blockers = Blockers::of(plan, facts);
        let state = RolloutState::of(plan, blockers.halt())?;
        let mut writes =
            BTreeSet::from_iter(timeline.rollouts.work_to_go(plan).into_keys().take(MOST_CAUSES));
        writes.extend(write_to_blame(fleet, &blockers));
        let failed = blockers
            .failed
            .iter()
            .filter_map(|&id| Some((id.clone(), facts.error_of(id)?.to_owned())));
        Some(Self {
            state,
            remaining: plan.remaining(),
            changed: timeline.rollouts.current().map_or(0, |rollout| rollout.lists_changed),
            writes: writes
                .into_iter()
                .filter_map(|write| timeline.journal.cause(write))
                .cloned()
                .collect(),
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

/// Says how to take back the write that changed the list of a halted rollout's first blocker.
pub(super) fn how_to_undo(fleet: &FleetView, halt: &Standstill) -> Option<String> {
    /// A command names at most this many consumers.
    const MOST_NAMED: usize = 25;
    let (pool, timeline) = (&fleet.snapshot.pool, &fleet.timeline);
    let version = write_to_blame(fleet, &halt.blockers)?;
    let cause = timeline.journal.cause(version)?;
    let consumers = match timeline.rollouts.consumers_of(version) {
        few if few.len() <= MOST_NAMED => few.iter().join(" "),
        _ => "ID…".to_owned(),
    };
    let write = format!("version {version}, {}", cause.deed());
    // A rollback leaves drains and outages as they are.
    let opposite = match cause.action.parse().ok()? {
        Action::Drain => "undrain",
        Action::Undrain | Action::Up => "drain",
        _ => {
            let before = fleet.facts().breaks.previous(version);
            return Some(format!("roll back {write}, with `allot rollback {pool} {before}`"));
        }
    };
    Some(format!("undo {write}, with `allot {opposite} {pool} {consumers}`, and then resume"))
}

fn write_to_blame(fleet: &FleetView, blockers: &Blockers) -> Option<Version> {
    let (lists, rollouts) = (&fleet.timeline.lists, &fleet.timeline.rollouts);
    let began = rollouts.current()?.began;
    let blocker = blockers.failed.first().or(blockers.late.first())?;
    let changes = lists.versions_of(blocker).rev().take_while(|&version| version >= began);
    let mut writes = changes.flat_map(|version| rollouts.behind_list(lists, blocker, version));
    Some(writes.find(|&write| rollouts.of_write(write).is_some()).unwrap_or(began))
}
