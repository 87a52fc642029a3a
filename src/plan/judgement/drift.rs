//! Finds the consumers that are too far from their shares, and that a rebalance would bring nearer.

use std::sync::Arc;

use crate::plan::change::{self, Change, KeptCounts};
use crate::plan::model::{Active, Demand, Measure, Model, Position};
use crate::plan::solver::Interrupt;
use crate::plan::state::Plan;
use crate::pool::{Percent, Strategy};

/// A consumer that is too far from one of its shares. Amounts are in thousandths of a weight.
#[derive(Clone, Copy)]
pub struct Outlier {
    pub consumer: Position,
    pub measure: Measure,
    /// It has this much more than it should beside any heavy producers, or less if it is negative.
    pub excess: i64,
    number: Active,
    allowed: i64,
}

/// Returns the outliers, whether or not other lists could do better.
pub fn outliers(plan: &Plan, model: &Model) -> Vec<Outlier> {
    let tolerance = plan.document.settings.tolerance.unwrap_or(Percent::new(0));
    let (lists, mut outliers) = (plan.numbered_lists(), Vec::new());
    for measure in Measure::BOTH {
        let weighted = model.levelled_mix(measure).filter(|mix| mix.demand.is_weighted);
        let excesses = model.excesses(measure, &lists);
        for number in model.topology.consumers() {
            let (excess, share) = excesses[number];
            // An even pool is up to one list from its shares, and may drift by just under one more.
            let allowed =
                weighted.map_or(2 * Demand::UNIT - 1, |mix| mix.demand.allowed_drift(share));
            if excess.abs() > allowed.max(tolerance.of(share)) {
                let consumer = model.topology.position[number];
                outliers.push(Outlier { consumer, measure, excess, number, allowed });
            }
        }
    }
    outliers
}

/// Returns the outliers that are a problem. Where even shares may be out of reach, only a trial
/// rebalance can tell, so that is planned if there is any outlier.
pub fn mendable_outliers(plan: &Arc<Plan>, model: &Model) -> Vec<Outlier> {
    let mut outliers = outliers(plan, model);
    let is_weighted = model.mix.as_ref().is_some_and(|mix| mix.demand.is_weighted);
    let may_be_out_of_reach = is_weighted || model.shares.is_capped || !model.rules.is_empty();
    if !outliers.is_empty()
        && may_be_out_of_reach
        && plan.document.settings.strategy == Strategy::Balanced
        && let Some(lists) = rebalanced_lists(plan)
    {
        let after = Measure::BOTH.map(|measure| model.excesses(measure, &lists));
        outliers.retain(|outlier| {
            let (remaining, _) = after[outlier.measure as usize][outlier.number];
            2 * (outlier.excess.abs() - remaining.abs()) > outlier.allowed
        });
    }
    outliers
}

fn rebalanced_lists(plan: &Arc<Plan>) -> Option<Vec<Active>> {
    let (counts, interrupt) = (&mut KeptCounts::default(), &Interrupt::default());
    let planned = change::plan(Change::rebalance(plan).ok()?, counts, interrupt).ok()?;
    Some(planned.diff.after().numbered_lists())
}
