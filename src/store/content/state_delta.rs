//! The part of a delta that tells what a plan remembers of writers, drains, outages, rollouts and leases.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use crate::plan::{
    AbsentDrain, Diff, DrainMemory, Expiry, IdList, LastWrites, MembersWrite, Millis, Outage,
    PacingState, Paired, PendingList, Plan, StandIns, Timing, Wait, by_id,
};
use crate::pool::{Id, spliced};

/// Each new or changed value, and `None` for each that is gone.
pub type Edits<T> = BTreeMap<Id, Option<T>>;

pub fn map_edits<A, B>(edits: Edits<A>, mut convert: impl FnMut(A) -> B) -> Edits<B> {
    edits.into_iter().map(|(id, value)| (id, value.map(&mut convert))).collect()
}

#[derive(Default)]
pub struct StateDelta {
    pub former_lists: Edits<IdList>,
    pub absent_drains: Edits<AbsentDrain>,
    pub replaced_consumers: Edits<()>,
    pub extended_lists: Edits<IdList>,
    pub outages: Edits<Outage>,
    pub pending: Edits<PendingList>,
    pub waits: Edits<Wait>,
    /// Each of these replaces the write before it that has the same role and kind of author.
    pub last_writes: Vec<Arc<MembersWrite>>,
    // The other fields are small, so every delta has them whole.
    pub are_former_lists_outdated: bool,
    pub are_stand_ins_outdated: bool,
    pub timing: Timing,
    pub expiries: Vec<Expiry>,
    pub leases_began: Millis,
}

impl StateDelta {
    pub fn without_edits(plan: &Plan) -> Self {
        Self {
            are_former_lists_outdated: plan.drains().is_outdated,
            are_stand_ins_outdated: plan.drains().stand_ins.is_outdated,
            timing: plan.rollout().timing,
            expiries: plan.pacing().expiries.clone(),
            leases_began: plan.pacing().leases_began,
            ..Self::default()
        }
    }

    pub fn whole(plan: &Plan) -> Self {
        fn all<'a, T: Clone + 'a>(entries: impl Iterator<Item = (&'a Id, &'a T)>) -> Edits<T> {
            entries.map(|(id, value)| (id.clone(), Some(value.clone()))).collect()
        }
        Self {
            former_lists: all(plan.drains().former_lists.iter()),
            absent_drains: all(by_id(&plan.drains().absent)),
            replaced_consumers: all(plan.drains().stand_ins.replaced.iter()),
            extended_lists: all(plan.drains().stand_ins.extended_lists.iter()),
            outages: all(by_id(&plan.drains().outages)),
            pending: all(plan.rollout().pending.iter()),
            waits: all(plan.rollout().waits.iter()),
            last_writes: plan.last_writes().iter().cloned().collect(),
            ..Self::without_edits(plan)
        }
    }

    pub fn of(diff: &Diff) -> Self {
        fn edit<T: Clone>(pair: Paired<&T, &T>) -> (Id, Option<T>) {
            (pair.id.clone(), pair.after.cloned())
        }
        Self {
            former_lists: diff.former_lists().map(edit).collect(),
            absent_drains: diff.absent_drains().map(edit).collect(),
            replaced_consumers: diff.replaced_consumers().map(edit).collect(),
            extended_lists: diff.extended_lists().map(edit).collect(),
            outages: diff.outages().map(edit).collect(),
            pending: diff.pending_lists().map(edit).collect(),
            waits: diff.waits().map(edit).collect(),
            last_writes: diff.new_last_writes().cloned().collect(),
            ..Self::without_edits(diff.after())
        }
    }
}

/// Returns what `base` remembers after each of the deltas in turn.
pub fn memories_after<'a>(
    base: Option<&Plan>,
    deltas: impl Iterator<Item = &'a StateDelta> + Clone,
) -> (LastWrites, DrainMemory, PacingState) {
    let (no_drains, no_delta) = Default::default();
    let drains = base.map_or(&no_drains, Plan::drains);
    let last = deltas.clone().last().unwrap_or(&no_delta);
    let mut last_writes = base.map(|base| base.last_writes().clone()).unwrap_or_default();
    deltas.clone().flat_map(|delta| &delta.last_writes).for_each(|it| last_writes.add(it.clone()));
    let StandIns { replaced, extended_lists, .. } = &drains.stand_ins;
    let stand_ins = StandIns {
        replaced: replaced.edited(merged(deltas.clone().map(|delta| &delta.replaced_consumers))),
        extended_lists: extended_lists.edited(merged(deltas.clone().map(|it| &it.extended_lists))),
        is_outdated: last.are_stand_ins_outdated,
    };
    let drains = DrainMemory {
        former_lists: drains.former_lists.edited(merged(deltas.clone().map(|it| &it.former_lists))),
        is_outdated: last.are_former_lists_outdated,
        absent: edited(&drains.absent, deltas.clone().map(|delta| &delta.absent_drains)),
        stand_ins,
        outages: edited(&drains.outages, deltas.clone().map(|delta| &delta.outages)),
    };
    let mut rollout = base.map(|base| base.rollout().clone()).unwrap_or_default();
    rollout.pending.edit(merged(deltas.clone().map(|delta| &delta.pending)));
    rollout.waits.edit(merged(deltas.map(|delta| &delta.waits)));
    rollout.timing = last.timing;
    (
        last_writes,
        drains,
        PacingState { rollout, expiries: last.expiries.clone(), leases_began: last.leases_began },
    )
}

/// Applies each of the edits in turn to entries that are sorted by id.
pub fn edited<'a, T: Clone + 'a>(
    base: &[(Id, T)],
    edits: impl Iterator<Item = &'a Edits<T>>,
) -> Vec<(Id, T)> {
    spliced(base, merged(edits))
}

/// Returns the last edit of each id, sorted.
fn merged<'a, T: Clone + 'a>(
    edits: impl Iterator<Item = &'a Edits<T>>,
) -> impl Iterator<Item = (Id, Option<T>)> {
    // The sort is stable, so the edits of one id stay in their order.
    let sorted = edits.flatten().sorted_by_key(|&(id, _)| id);
    let latest = sorted.coalesce(|a, b| if a.0 == b.0 { Ok(b) } else { Err((a, b)) });
    latest.map(|(id, value)| (id.clone(), value.clone()))
}
