//! Scope, solve, accept or widen, and finish.

use super::request::Change;
use super::scope::{self, KeptCounts, Lists, Scope, Solution, Widening};
use super::{PlanError, drains, stand_ins};
use crate::plan::check::{check_change, check_valid};
use crate::plan::diff::Diff;
use crate::plan::report::warnings;
use crate::plan::solver::Interrupt;
use crate::plan::state::StandIns;
use crate::pool::{Cases, Consumer, Strategy, Warning};

pub struct Planned {
    /// The diff leads to the new plan. In mid-rollout it may start at the rollout's destination, until
    /// [pacing](crate::plan::pacing::pace) has dealt with it.
    pub diff: Diff,
    pub warnings: Vec<Warning>,
    /// The lists were planned in this scope.
    pub scope: Scope,
    /// A narrower scope was tried first, and given up for this reason.
    pub widening: Option<Widening>,
}

/// Makes the plan that a change leads to. The `counts` save time, and never alter the result.
///
/// Under an `interrupt` that is raised already, only a change that reads no other list succeeds.
pub fn plan(
    mut change: Change,
    counts: &mut KeptCounts,
    interrupt: &Interrupt,
) -> Result<Planned, PlanError> {
    let (solution, widening) = match scope::solve_narrowly(&change, counts, interrupt) {
        Some(Ok(solution)) => (solution, None),
        _ if interrupt.is_raised() => return Err(PlanError::Interrupted),
        given_up => {
            change.widen();
            (scope::solve_all(&change, interrupt)?, given_up.and_then(Result::err))
        }
    };
    let scope = solution.scope;
    let (diff, warnings) = finish(change, solution)?;
    Ok(Planned { diff, warnings, scope, widening })
}

/// Runs the steps that follow every scope: the check that all lists are valid, the memory of
/// drains, and the warnings.
pub(super) fn finish(
    mut change: Change,
    solution: Solution,
) -> Result<(Diff, Vec<Warning>), PlanError> {
    // The model is as large as the pool, and its work is done.
    change.forget_model();
    match solution.lists {
        Lists::Some(lists) => change.diff.set_lists(&lists),
        Lists::All(roster) => change.diff.set_roster(roster),
    }
    match change.previous() {
        Some(previous) if solution.scope != Scope::All => check_change(previous, change.next())?,
        _ => check_valid(change.next())?,
    }
    let stand_ins = match solution.is_rebalanced {
        true => StandIns::default(),
        false => stand_ins::memory_after(&change, solution.scope),
    };
    let memory = drains::memory_after(&change, stand_ins);
    change.diff.set_drains(memory);

    let mut all_warnings = std::mem::take(&mut change.lints);
    all_warnings.extend(solution.about_members);
    all_warnings.extend(about_ignored_adoption(&change));
    all_warnings.extend(about_drained_newcomers(&change));
    all_warnings.extend(about_outages(&change));
    all_warnings.extend(solution.drift.map(|drift| warnings::about_drift(change.next(), drift)));
    all_warnings.extend(solution.warnings);
    Ok((change.diff, all_warnings))
}

fn about_ignored_adoption(change: &Change) -> Option<Warning> {
    let strategy = change.settings().strategy;
    if strategy == Strategy::Balanced || change.adopt.is_empty() {
        return None;
    }
    let detail = format!("`adopt` applies to `balanced` only, and the strategy is `{strategy}`");
    Some(Warning::new("adopt_ignored", detail))
}

fn about_drained_newcomers(change: &Change) -> Option<Warning> {
    let newcomers = change.diff.consumers().filter(|consumer| consumer.before.is_none());
    let drained = newcomers.filter(|consumer| consumer.after.is_some_and(|it| it.is_drained));
    let what = "these come back drained, and get no list until they are undrained";
    Cases::of_names(drained.map(|consumer| consumer.id)).warning("still_drained", what)
}

fn about_outages(change: &Change) -> impl Iterator<Item = Warning> {
    let (mut kept_out, mut brought_back) = (Vec::new(), Vec::new());
    for consumer in change.diff.consumers() {
        let Some(after) = consumer.after else { continue };
        if after.is_down && after.is_in_service() {
            let was_in_service = consumer.before.is_some_and(Consumer::is_in_service);
            kept_out.extend((!was_in_service).then_some(consumer.id));
        } else if change.settings().health.is_none() && consumer.before.is_some_and(|it| it.is_down)
        {
            brought_back.push(consumer.id);
        }
    }
    let removed = "the setting `health` is gone, so it no longer keeps out these, which were down";
    let warnings = [
        warnings::about_still_down(kept_out),
        Cases::of_names(brought_back).warning("health_removed", removed),
    ];
    warnings.into_iter().flatten()
}
