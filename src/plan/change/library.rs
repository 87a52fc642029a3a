//! Planning for a program that embeds this crate.

use std::sync::Arc;

use super::{Change, KeptCounts, PlanError, StandingDrains, plan};
use crate::plan::solver::Interrupt;
use crate::plan::state::Plan;
use crate::pool::{Submission, Warning};

impl Plan {
    /// Makes the first plan of a pool.
    pub fn new(submission: Submission) -> Result<(Self, Vec<Warning>), PlanError> {
        plan_document(None, submission)
    }

    /// Makes the plan that follows this one when the pool's document is replaced.
    pub fn revise(&self, submission: Submission) -> Result<(Self, Vec<Warning>), PlanError> {
        plan_document(Some(&Arc::new(self.clone())), submission)
    }
}

fn plan_document(
    current: Option<&Arc<Plan>>,
    submission: Submission,
) -> Result<(Plan, Vec<Warning>), PlanError> {
    let change = Change::submit(current, submission, &StandingDrains::default())?;
    let planned = plan(change, &mut KeptCounts::default(), &Interrupt::default())?;
    Ok((Arc::unwrap_or_clone(planned.diff.into_plan()), planned.warnings))
}
