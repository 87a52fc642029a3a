//! Carries a rollout on: the steps, a pause, and a resume.

use std::sync::Arc;

use super::{Blockers, Facts};
use crate::plan::diff::Diff;
use crate::plan::state::{Millis, PendingList, Plan, Rollout, Wait};
use crate::pool::{Id, spliced};

/// Returns when the next step is due, unless a producer holds it up.
pub fn next_step(plan: &Plan) -> Option<Millis> {
    let (timing, pacing) = (plan.rollout().timing, plan.document.settings.rollout?);
    let is_running = plan.remaining() > 0 && !timing.is_paused;
    is_running.then(|| timing.stepped + pacing.interval.millis())
}

/// Returns how many lists a step may change now.
pub fn lists_due(plan: &Plan, facts: Facts) -> usize {
    if next_step(plan).is_none_or(|due| facts.now < due) {
        return 0;
    }
    let blockers = Blockers::of(plan, facts);
    if blockers.halt() {
        return 0;
    }
    free_places(plan, &blockers).min(plan.remaining())
}

/// Counts the places in the batch that no unconfirmed producer holds.
pub(super) fn free_places(plan: &Plan, blockers: &Blockers) -> usize {
    plan.batch().unwrap_or(0).saturating_sub(blockers.unconfirmed.len())
}

/// Gives the next `count` producers their pending lists.
pub fn advance(mut diff: Diff, count: usize, facts: Facts) -> Diff {
    let rollout = &mut diff.pacing_mut().rollout;
    let taken = take_lowest_ranks(&mut rollout.pending, count);
    await_confirmations(rollout, taken.iter().map(|(producer, _)| producer), facts);
    if rollout.pending.is_empty() {
        rollout.timing.is_paused = false;
        rollout.waits.retain(|(_, wait)| wait.until.is_some());
    }
    let plan = diff.after();
    let lists = taken.into_iter().map(|(id, pending)| (id, plan.positions(&pending.list)));
    diff.set_lists(&Vec::from_iter(lists));
    diff
}

/// Gives every producer its pending list.
pub fn finish(diff: Diff, facts: Facts) -> Diff {
    advance(diff, usize::MAX, facts)
}

fn take_lowest_ranks(pending: &mut Vec<(Id, PendingList)>, count: usize) -> Vec<(Id, PendingList)> {
    if count >= pending.len() {
        return std::mem::take(pending);
    }
    let mut ranks = Vec::from_iter(pending.iter().map(|(_, list)| list.rank));
    let (_, &mut first_to_stay, _) = ranks.select_nth_unstable(count);
    pending.extract_if(.., |(_, list)| list.rank < first_to_stay).collect()
}

/// Notes that the lists of these sorted producers change now. One that is not running is not waited
/// for.
pub(super) fn await_confirmations<'a>(
    rollout: &mut Rollout,
    changed: impl ExactSizeIterator<Item = &'a Id>,
    facts: Facts,
) {
    for (producer, wait) in &mut rollout.waits {
        if !facts.is_awaited(producer, *wait) {
            wait.until = None;
        }
    }
    if changed.len() > 0 {
        rollout.timing.stepped = facts.now;
        let wait =
            |id| Wait { since: facts.now, until: facts.is_alive(id).then_some(facts.version) };
        rollout.waits = spliced(&rollout.waits, changed.map(|id| (id.clone(), Some(wait(id)))));
    }
}

pub fn pause(plan: &Arc<Plan>) -> Diff {
    let mut diff = Diff::unchanged(plan);
    diff.pacing_mut().rollout.timing.is_paused = plan.remaining() > 0;
    diff
}

/// Ends a pause, and stops waiting for the producers that block the rollout now.
pub fn resume(plan: &Arc<Plan>, facts: Facts) -> Diff {
    let blockers = Blockers::of(plan, facts).all();
    let mut diff = Diff::unchanged(plan);
    let rollout = &mut diff.pacing_mut().rollout;
    rollout.waits.retain(|(producer, _)| blockers.binary_search(&producer).is_err());
    rollout.pending.retain(|entry| !plan.is_idle(entry));
    rollout.timing.is_paused = false;
    diff
}
