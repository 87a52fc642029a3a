//! What is out of the ordinary in a pool, though it is no problem.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Status;
use crate::plan::Plan;
use crate::plan::pacing::RolloutState;
use crate::pool::{Id, OutState};

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Circumstances {
    /// It is left out if no list is waiting to change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<RolloutState>,
    /// The consumers that are kept out of the lists, and why. It is left out if there is none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = BTreeMap<String, OutState>)]
    pub out: BTreeMap<Id, OutState>,
    /// The number of enrolled producers whose lease has run out. It is left out if there is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overdue: Option<usize>,
}

impl Circumstances {
    /// What only check-ins can tell comes from the `last` status, which may be seconds old.
    pub(super) fn of(plan: &Plan, last: Option<&Status>) -> Self {
        let last_state = last.and_then(|status| Some(status.rollout.as_ref()?.state));
        Self {
            rollout: RolloutState::of(plan, last_state == Some(RolloutState::Halted)),
            out: plan.document().out().map(|(id, state)| (id.clone(), state)).collect(),
            overdue: last.map(|status| status.overdue).filter(|&overdue| overdue > 0),
        }
    }

    /// Returns phrases such as `rollout paused` and `2 drained`. A halt is left to the verdict.
    pub fn in_words(&self) -> Vec<String> {
        let rollout = self.rollout.filter(|&state| state != RolloutState::Halted);
        let out = self.out.values().sorted().dedup_with_count();
        let out = out.map(|(count, state)| format!("{count} {state}"));
        let overdue = self.overdue.map(|count| format!("{count} overdue"));
        rollout
            .map(|state| format!("rollout {state}"))
            .into_iter()
            .chain(out)
            .chain(overdue)
            .collect()
    }
}
