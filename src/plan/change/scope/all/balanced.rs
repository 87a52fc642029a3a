//! Decides whether the strategy `balanced` rebalances all lists or only mends them, and has it do so.

use super::adopt::Adopted;
use super::starting_lists::{starting_lists, with_replacements};
use crate::plan::change::PlanError;
use crate::plan::change::request::{Change, Kind};
use crate::plan::check::{check_even, check_undisturbed};
use crate::plan::model::{Active, Drift, Groups};
use crate::plan::report::warnings::NOTEWORTHY_DRIFT;
use crate::plan::solver::Interrupt;
use crate::plan::solver::balanced::{self, Goal, Precision};
use crate::pool::{Rebalance, Strategy, Warning};

pub struct Solved {
    /// The lists stand end to end.
    pub lists: Vec<Active>,
    pub is_rebalanced: bool,
    pub drift: Option<Drift>,
    pub warnings: Vec<Warning>,
}

pub fn solve(change: &Change, interrupt: &Interrupt) -> Result<Solved, PlanError> {
    let model = change.model();
    let adopted = Adopted::resolve(change);
    let before = starting_lists(change, &adopted);
    let replaced = with_replacements(change, &adopted);
    let solve_for = |goal: &Goal| {
        let mut lists = balanced::plan(model, &before, replaced.as_ref(), goal, interrupt);
        if matches!(goal, Goal::Balance(Precision::Measured)) {
            lists = without_mendable_outliers(change, lists, interrupt);
        }
        match goal {
            _ if interrupt.is_raised() => return Err(PlanError::Interrupted),
            Goal::Balance(_) => check_even(&lists, model)?,
            Goal::Mend { relocated } => check_undisturbed(&lists, &before, relocated, model)?,
        }
        Ok(lists)
    };

    let mut goal = goal_of(change, &before);
    let (mut lists, mut drift) = (solve_for(&goal)?, None);
    if matches!(goal, Goal::Mend { .. }) {
        match drift_after_mending(change, &lists) {
            Ok(tolerated) => drift = tolerated,
            Err(OverTolerance) => {
                goal = Goal::Balance(Precision::Least);
                lists = solve_for(&goal)?;
            }
        }
    }
    let warnings = adopted.into_warnings(change.next(), &lists, &goal);
    let is_rebalanced = matches!(goal, Goal::Balance(_)) && !lists.is_empty();
    Ok(Solved { lists, is_rebalanced, drift, warnings })
}

/// The setting `tolerance` calls for a rebalance.
pub struct OverTolerance;

/// Finds a consumer that mended lists leave so far from its share that the user should know.
pub fn drift_after_mending(
    change: &Change,
    lists: &[Active],
) -> Result<Option<Drift>, OverTolerance> {
    let settings = change.settings();
    if settings.strategy != Strategy::Balanced || change.keeps_stand_ins() {
        return Ok(None);
    }
    let tolerance = settings.tolerance.filter(|_| !keeps_lists(change));
    match change.model().drift(lists, tolerance.unwrap_or(NOTEWORTHY_DRIFT)) {
        Some(_) if tolerance.is_some() => Err(OverTolerance),
        drift => Ok(drift),
    }
}

/// The wide bands of a measured pool can leave what the verdict would report. Nobody is there to
/// rebalance such a pool by hand, so then the write does it.
fn without_mendable_outliers(
    change: &Change,
    lists: Vec<Active>,
    interrupt: &Interrupt,
) -> Vec<Active> {
    let model = change.model();
    let outliers = model.outliers(&lists, change.settings().tolerance);
    if outliers.is_empty() {
        return lists;
    }
    let before = Groups::of_equal_size(&lists, model.topology.fanout);
    let closer = balanced::plan(model, &before, None, &Goal::Balance(Precision::Least), interrupt);
    if model.mended_by(&closer, outliers).is_empty() { lists } else { closer }
}

fn goal_of(change: &Change, before: &Groups<Active>) -> Goal {
    let has_no_lists = before.items().is_empty();
    if has_no_lists || matches!(change.kind, Kind::Rebalance) {
        return Goal::Balance(Precision::Least);
    }
    precision_of(change).map_or_else(|| Goal::Mend { relocated: relocated(change) }, Goal::Balance)
}

/// Returns how closely a change evens the pool out, or `None` if it only mends what is invalid.
pub fn precision_of(change: &Change) -> Option<Precision> {
    let precision = match change.rebalance_setting() {
        _ if keeps_lists(change) => None,
        Rebalance::Always => Some(Precision::Usual),
        Rebalance::Never => None,
        Rebalance::OnConsumerChange => precision_for_new_shares(change),
    };
    // One band serves every write of a measured pool, so that none moves what the last let rest.
    precision.map(|it| if change.next().is_measured() { Precision::Measured } else { it })
}

/// Tells whether the lists are to be exactly what they are, or what they once were.
fn keeps_lists(change: &Change) -> bool {
    match change.kind {
        Kind::Rollback(_) => true,
        Kind::Undrain => {
            let is_memory_exact = change.previous().is_some_and(|plan| !plan.drains.is_outdated);
            is_memory_exact && !change.next().has_drains()
        }
        _ => change.only_relabels(),
    }
}

/// Returns `None` if the change gives `on-consumer-change` no reason to rebalance.
fn precision_for_new_shares(change: &Change) -> Option<Precision> {
    if change.previous().is_none() || matches!(change.kind, Kind::Enrolment { .. }) {
        return None;
    }
    if !change.keeps_active_consumers() {
        return Some(Precision::Usual);
    }
    change.changes_demand().then(|| match change.kind {
        Kind::Traffic => Precision::Usual,
        _ => {
            let weights = change.diff.reweighted();
            let differences =
                weights.map(|(_, old, new)| old.thousandths().abs_diff(new.thousandths()));
            Precision::Absorbing(differences.sum::<u64>() as i64)
        }
    })
}

/// Returns the roster indices of the producers that enrol again in another zone.
fn relocated(change: &Change) -> Vec<usize> {
    if !matches!(change.kind, Kind::Enrolment { .. }) {
        return Vec::new();
    }
    change.moved().filter_map(|id| change.next().roster_index(id.as_str())).collect()
}
