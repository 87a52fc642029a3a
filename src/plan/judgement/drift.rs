//! Finds the consumers that are too far from their shares, and that a rebalance would bring nearer.

use std::sync::Arc;

use crate::plan::change::{self, Change, KeptCounts};
use crate::plan::model::{Active, Model, Outlier};
use crate::plan::solver::Interrupt;
use crate::plan::state::Plan;
use crate::pool::Strategy;

/// Returns the outliers, whether or not other lists could do better.
pub fn outliers(plan: &Plan, model: &Model) -> Vec<Outlier> {
    model.outliers(&plan.numbered_lists(), plan.document.settings.tolerance)
}

/// Returns the outliers that are a problem. Where even shares may be out of reach, only a trial
/// rebalance can tell, so that is planned if there is any outlier.
pub fn mendable_outliers(plan: &Arc<Plan>, model: &Model) -> Vec<Outlier> {
    let outliers = outliers(plan, model);
    let is_weighted = model.mix.as_ref().is_some_and(|mix| mix.demand.is_weighted);
    let may_be_out_of_reach = is_weighted || model.shares.is_capped || !model.rules.is_empty();
    if !outliers.is_empty()
        && may_be_out_of_reach
        && plan.document.settings.strategy == Strategy::Balanced
        && let Some(lists) = rebalanced_lists(plan)
    {
        return model.mended_by(&lists, outliers);
    }
    outliers
}

fn rebalanced_lists(plan: &Arc<Plan>) -> Option<Vec<Active>> {
    let (counts, interrupt) = (&mut KeptCounts::default(), &Interrupt::default());
    let planned = change::plan(Change::rebalance(plan).ok()?, counts, interrupt).ok()?;
    Some(planned.diff.after().numbered_lists())
}
