//! Carries a rollout on: the steps, a pause, and a resume.

use std::sync::Arc;

use itertools::Itertools;

use super::blockers::{is_halted, unconfirmed};
use super::{Blockers, Facts};
use crate::plan::diff::Diff;
use crate::plan::state::{Millis, Plan, Rollout, Wait};
use crate::pool::Id;

/// Returns when the next step is due, unless a producer holds it up.
pub fn next_step(plan: &Plan) -> Option<Millis> {
    let (timing, pacing) = (plan.rollout().timing, plan.document.settings.rollout?);
    let is_running = plan.remaining() > 0 && !timing.is_paused;
    is_running.then(|| timing.stepped + pacing.interval.millis())
}

/// Returns how many lists a step may change now.
pub fn lists_due(plan: &Plan, facts: Facts) -> usize {
    if next_step(plan).is_none_or(|due| facts.now < due) || is_halted(plan, facts) {
        return 0;
    }
    free_places(plan, facts).min(plan.remaining())
}

/// Counts the places in the batch that no unconfirmed producer holds.
pub(super) fn free_places(plan: &Plan, facts: Facts) -> usize {
    plan.batch().unwrap_or(0).saturating_sub(unconfirmed(plan, facts).count())
}

/// Gives the next `count` producers their pending lists.
pub fn advance(mut diff: Diff, count: usize, facts: Facts) -> Diff {
    let (plan, pending) = (diff.after(), &diff.after().rollout().pending);
    let producers = match count {
        0 => Vec::new(),
        _ if count >= pending.len() => pending.ids().collect(),
        _ => pending.in_turn().take(count).sorted_unstable().collect(),
    };
    let with_its_list = |id: &Id| Some((id.clone(), plan.positions(pending.get(id)?.list.iter())));
    let lists = Vec::from_iter(producers.into_iter().filter_map(with_its_list));

    let (rollout, producers) = (&mut diff.pacing_mut().rollout, lists.iter().map(|(id, _)| id));
    rollout.pending.remove(producers.clone());
    await_confirmations(rollout, producers, facts);
    if rollout.pending.is_empty() {
        rollout.timing.is_paused = false;
        rollout.waits.keep_only_open();
    }
    diff.set_lists(&lists);
    diff
}

/// Gives every producer its pending list.
pub fn finish(diff: Diff, facts: Facts) -> Diff {
    advance(diff, usize::MAX, facts)
}

/// Notes that the lists of these sorted producers change now. One that is not running is not waited
/// for.
pub(super) fn await_confirmations<'a>(
    rollout: &mut Rollout,
    changed: impl ExactSizeIterator<Item = &'a Id>,
    facts: Facts,
) {
    let confirmed = rollout.waits.open().iter().filter(|&(id, &wait)| !facts.is_awaited(id, wait));
    let closed = confirmed.map(|(id, &wait)| (id.clone(), Some(Wait { until: None, ..wait })));
    rollout.waits.edit(Vec::from_iter(closed));
    if changed.len() > 0 {
        rollout.timing.stepped = facts.now;
        let wait =
            |id| Wait { since: facts.now, until: facts.is_alive(id).then_some(facts.version) };
        rollout.waits.edit(changed.map(|id| (id.clone(), Some(wait(id)))));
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
    rollout.waits.remove(blockers);
    let idle = plan.rollout().pending.iter().filter(|(id, pending)| plan.is_idle(id, pending));
    rollout.pending.remove(idle.map(|(id, _)| id));
    rollout.timing.is_paused = false;
    diff
}
