//! Who holds a rollout up.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Facts, Heard};
use crate::plan::state::Plan;
use crate::pool::Id;

/// Both lists are sorted, and a producer may be in both.
pub struct Blockers<'a> {
    /// Each of these holds a place in the batch, because it has not confirmed its new list.
    pub unconfirmed: Vec<&'a Id>,
    /// Any of these halts the rollout, because it has reported an error.
    pub failed: Vec<&'a Id>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RolloutState {
    Running,
    Paused,
    Halted,
}

impl<'a> Blockers<'a> {
    pub fn of(plan: &'a Plan, Facts { check_ins, .. }: Facts<'a>) -> Self {
        let rollout = plan.rollout();
        let waits = rollout.waits.iter();
        let unconfirmed = waits.filter(|&(id, wait)| check_ins.is_awaited(id, *wait));

        // An error from before the rollout may be that of a host which has died since.
        let has_new_error = |heard: &Heard| {
            let check_in = heard.check_in.as_ref();
            check_in.is_some_and(|said| said.error.is_some() && said.at > rollout.timing.began)
        };
        let failed = check_ins.producers.iter().filter(|&(id, heard)| {
            has_new_error(heard) && !rollout.excuses(id) && plan.has_producer(id)
        });
        let mut failed = Vec::from_iter(failed.map(|(id, _)| id));
        failed.sort();
        Self { unconfirmed: unconfirmed.map(|(id, _)| id).collect(), failed }
    }

    pub fn all(&self) -> Vec<Id> {
        self.unconfirmed.iter().merge(&self.failed).dedup().map(|&id| id.clone()).collect()
    }
}

impl RolloutState {
    /// Returns `None` if no list is waiting to change.
    pub fn of(plan: &Plan, blockers: &Blockers) -> Option<Self> {
        if plan.remaining() == 0 {
            None
        } else if plan.rollout().timing.is_paused {
            Some(Self::Paused)
        } else if blockers.failed.is_empty() {
            Some(Self::Running)
        } else {
            Some(Self::Halted)
        }
    }
}
