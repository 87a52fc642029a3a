//! Turns a finished plan into the first generation of its rollout.

use std::sync::Arc;

use itertools::Itertools;

use super::leases::carry_leases_over;
use super::order::{DeferredList, rank};
use super::steps::{await_confirmations, free_places};
use super::{Blockers, Facts, advance, lists_due};
use crate::plan::diff::{Diff, ListChange};
use crate::plan::model::Position;
use crate::plan::state::{IdLists, Pending, PendingList, Plan, Rollout, Timing, Waits};
use crate::pool::{Id, Producer};

/// How a write goes out, in a pool that has the setting `rollout`.
#[derive(Clone, Copy)]
pub enum RolloutMode<'a> {
    InSteps,
    AtOnce,
    /// An enrolment or its end takes no step. If it changes other producers' lists, those join the
    /// rollout, unless it is to happen `at_once`.
    Enrolment {
        at_once: bool,
    },
    /// A rollback gives exactly the lists of this plan. If that was in mid-rollout, the rest of its
    /// rollout comes back paused.
    BackTo(&'a Arc<Plan>),
}

/// Leaves in a diff what may go out now, and makes the other lists pending.
///
/// The diff comes from planning, and so starts at the destination of the plan that is `served`,
/// unless it is an enrolment that left the rollout alone. The result starts at that plan itself.
pub fn pace(mut diff: Diff, served: &Arc<Plan>, mode: RolloutMode, facts: Facts) -> Diff {
    diff.rebase_on(served);
    carry_leases_over(&mut diff, served, facts.now);
    if diff.after().document.settings.rollout.is_none() {
        return diff;
    }
    let is_rollback = matches!(mode, RolloutMode::BackTo(_));
    let starts_anew = served.remaining() == 0 || is_rollback;
    let mut timing = served.rollout().timing;
    if starts_anew {
        timing = Timing { began: facts.now, is_paused: is_rollback, ..timing };
    }
    let waits = match starts_anew {
        true => waits_of_those_restarting(served, diff.after(), facts),
        false => waits_that_stay(served, &diff, mode, facts),
    };
    let pending = match diff.after().remaining() {
        0 => make_pending(&mut diff, served, mode),
        _ => keep_pending(&mut diff),
    };
    diff.pacing_mut().rollout = Rollout { pending, waits, timing };

    // The lists that could not wait count against the first batch.
    let places = match mode {
        RolloutMode::InSteps if starts_anew => free_places(diff.after(), facts),
        RolloutMode::InSteps => lists_due(diff.after(), facts),
        _ => 0,
    };
    let urgent = diff.lists().filter(|list| list.before.is_some() && list.after.is_some());
    let urgent = Vec::from_iter(urgent.map(|list| list.id.clone()));
    await_confirmations(&mut diff.pacing_mut().rollout, urgent.iter(), facts);
    advance(diff, places.saturating_sub(urgent.len()), facts)
}

/// Takes the lists that can wait out of a diff, and returns them.
fn make_pending(diff: &mut Diff, served: &Plan, mode: RolloutMode) -> Pending {
    let HeldBack { served_lists, pending } = match mode {
        RolloutMode::BackTo(target) => {
            hold_back(&Diff::between(Some(target.clone()), diff.after().clone()), served, mode)
        }
        _ => hold_back(diff, served, mode),
    };
    diff.set_lists(&served_lists);
    match mode {
        RolloutMode::InSteps | RolloutMode::Enrolment { .. } if pending.is_empty() => {
            idle_lists(served, diff.after())
        }
        _ => pending.into_iter().collect(),
    }
}

/// Returns the pending lists that an enrolment has left alone. A producer that comes back as another
/// machine has nothing to wait for, and gets its list now.
fn keep_pending(diff: &mut Diff) -> Pending {
    let (plan, mut pending) = (diff.after(), diff.after().rollout().pending.clone());
    let renewed = diff.redescribed().filter(|(_, old, new)| !is_as_it_was(old, new));
    let lists = renewed
        .filter_map(|(id, ..)| Some((id.clone(), plan.positions(pending.get(id)?.list.iter()))));
    let lists = Vec::from_iter(lists);
    pending.remove(lists.iter().map(|(id, _)| id));
    diff.set_lists(&lists);
    pending
}

fn is_as_it_was(old: &Producer, new: &Producer) -> bool {
    (&old.address, old.weight, &old.zone) == (&new.address, new.weight, &new.zone)
}

/// Returns the pending lists that keep a held rollout from ending while its consumer is out.
fn idle_lists(served: &Plan, next: &Plan) -> Pending {
    let pending = served.rollout().pending.iter().take_while(|_| next.has_drains());
    let idle = pending.filter(|(id, list)| served.is_idle(id, list) && next.is_idle(id, list));
    idle.map(|(id, list)| (id.clone(), list.clone())).collect()
}

/// Returns the waits that a new rollout takes over from the last.
fn waits_of_those_restarting(served: &Plan, next: &Plan, facts: Facts) -> Waits {
    let mut waits = served.rollout().waits.clone();
    waits.keep_only_open();
    let over = served.rollout().waits.open().iter().filter(|&(id, &wait)| {
        !(facts.is_awaited(id, wait) && facts.is_alive(id) && next.has_producer(id))
    });
    waits.remove(over.map(|(id, _)| id));
    waits
}

/// Returns the waits of a rollout that goes on, without those of producers that have gone.
///
/// An inventory drops a host that has died, perhaps of its new list, so that still holds the rollout
/// up. Only one that ends its enrolment without having failed has simply left.
fn waits_that_stay(served: &Plan, diff: &Diff, mode: RolloutMode, facts: Facts) -> Waits {
    let mut waits = served.rollout().waits.clone();
    let leavers = diff.lists().filter(|list| list.after.is_none()).map(|list| list.id);
    let gone = leavers.merge(served.rollout().waits.open().ids()).dedup();
    let mut gone =
        Vec::from_iter(gone.filter(|id| waits.contains(id) && !diff.after().has_producer(id)));
    if !gone.is_empty() {
        let Blockers { unconfirmed, failed, .. } = Blockers::of(served, facts);
        let has_signed_off =
            |id| matches!(mode, RolloutMode::Enrolment { .. }) && served.has_producer(id);
        gone.retain(|&id| {
            failed.binary_search(&id).is_err()
                && (unconfirmed.binary_search(&id).is_err() || has_signed_off(id))
        });
    }
    waits.remove(gone);
    waits
}

/// The producers whose new list can wait. Both fields name the same producers, sorted.
#[derive(Default)]
struct HeldBack {
    /// The lists that they keep for now.
    served_lists: Vec<(Id, Vec<Position>)>,
    pending: Vec<(Id, PendingList)>,
}

fn hold_back(diff: &Diff, served: &Plan, mode: RolloutMode) -> HeldBack {
    let (Some(before), after) = (diff.before(), diff.after()) else { return HeldBack::default() };
    let [old, new] = [before, after].map(|plan| plan.document.settings);
    if (old.fanout, old.strategy) != (new.fanout, new.strategy) {
        return HeldBack::default();
    }
    let deferred = diff.lists().filter_map(|list| defer(diff, before, list, mode));
    let deferred = Vec::from_iter(deferred.filter(|list| !revives_a_consumer(list, served, after)));
    let mut id_lists = IdLists::of(&after.document);
    let final_lists = Vec::from_iter(deferred.iter().map(|list| id_lists.at(list.planned)));

    // A rollout keeps its order for as long as no write gives it a new list.
    let earlier_ranks = deferred.iter().zip(&final_lists).map(|(deferred, list)| {
        let earlier = before.rollout().pending.get(deferred.producer)?;
        (earlier.list == *list).then_some(earlier.rank)
    });
    let ranks = earlier_ranks.collect::<Option<_>>().unwrap_or_else(|| rank(after, &deferred));

    let mut held = HeldBack::default();
    for ((deferred, list), rank) in deferred.into_iter().zip(final_lists).zip(ranks) {
        held.served_lists.push((deferred.producer.clone(), deferred.served));
        held.pending.push((deferred.producer.clone(), PendingList { rank, list }));
    }
    held
}

/// Tells whether the old list that a rollback returns to names an inactive consumer, which the
/// producer has left by now.
fn revives_a_consumer(list: &DeferredList, served: &Plan, after: &Plan) -> bool {
    let members = list.served.iter().map(|member| &after.document.consumers[member.index()]);
    members.filter(|(_, consumer)| !consumer.is_active()).any(|(id, _)| {
        let present = served.roster.get(list.producer.as_str()).unwrap_or_default();
        !served.consumer_ids(present).contains(id)
    })
}

/// Returns `None` if this list must change now.
fn defer<'a>(
    diff: &Diff,
    before: &Plan,
    change: ListChange<'a>,
    mode: RolloutMode,
) -> Option<DeferredList<'a>> {
    let (after, producer) = (diff.after(), change.id);
    let (old_list, planned) = change.before.zip(change.after)?;
    let was_pending = || before.rollout().pending.contains(producer);
    let can_wait = match mode {
        RolloutMode::InSteps => true,
        RolloutMode::AtOnce => false,
        RolloutMode::Enrolment { at_once } => {
            let [old, new] = [before, after].map(|plan| plan.description(producer));
            is_as_it_was(old, new) && (!at_once || was_pending())
        }
        RolloutMode::BackTo(_) => was_pending(),
    };
    if !can_wait {
        return None;
    }
    // The old list can stay only if it reads as it did: each consumer is still there, at the same
    // address.
    let kept = |&member: &Position| {
        let position = diff.consumer_diff().renumber(member);
        let (_, old) = &before.document.consumers[member.index()];
        let (_, new) = after.document.consumers.get(position.index())?;
        (old.address == new.address).then_some(position)
    };
    Some(DeferredList {
        producer,
        served: old_list.iter().map(kept).collect::<Option<_>>()?,
        planned,
        roster_index: after.roster_index(producer.as_str())?,
        weight: after.weight(producer).thousandths() as i64,
    })
}
