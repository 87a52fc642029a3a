//! The part of a delta that tells what a plan remembers of writers, drains, outages, rollouts and leases.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::plan::{
    AbsentDrain, Diff, DrainMemory, Expiry, LastWrites, MembersWrite, Millis, Outage, PacingState,
    Paired, PendingList, Plan, Rollout, StandIns, Timing, Wait,
};
use crate::pool::{Id, spliced};

/// Each new or changed value, and `None` for each that is gone.
pub type Edits<T> = BTreeMap<Id, Option<T>>;

pub fn map_edits<A, B>(edits: Edits<A>, mut convert: impl FnMut(A) -> B) -> Edits<B> {
    edits.into_iter().map(|(id, value)| (id, value.map(&mut convert))).collect()
}

#[derive(Default)]
pub struct StateDelta {
    pub former_lists: Edits<Vec<Id>>,
    pub absent_drains: Edits<AbsentDrain>,
    pub replaced_consumers: Edits<()>,
    pub extended_lists: Edits<Vec<Id>>,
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
        fn all<T: Clone>(entries: &[(Id, T)]) -> Edits<T> {
            entries.iter().cloned().map(|(id, value)| (id, Some(value))).collect()
        }
        Self {
            former_lists: all(&plan.drains().former_lists),
            absent_drains: all(&plan.drains().absent),
            replaced_consumers: all(&plan.drains().stand_ins.replaced),
            extended_lists: all(&plan.drains().stand_ins.extended_lists),
            outages: all(&plan.drains().outages),
            pending: all(&plan.rollout().pending),
            waits: all(&plan.rollout().waits),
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
    let (no_drains, no_rollout, no_delta) = Default::default();
    let drains = base.map_or(&no_drains, Plan::drains);
    let rollout = base.map_or(&no_rollout, Plan::rollout);
    let last = deltas.clone().last().unwrap_or(&no_delta);
    let mut last_writes = base.map(|base| base.last_writes().clone()).unwrap_or_default();
    deltas.clone().flat_map(|delta| &delta.last_writes).for_each(|it| last_writes.add(it.clone()));
    let StandIns { replaced, extended_lists, .. } = &drains.stand_ins;
    let stand_ins = StandIns {
        replaced: edited(replaced, deltas.clone().map(|delta| &delta.replaced_consumers)),
        extended_lists: edited(extended_lists, deltas.clone().map(|delta| &delta.extended_lists)),
        is_outdated: last.are_stand_ins_outdated,
    };
    let drains = DrainMemory {
        former_lists: edited(&drains.former_lists, deltas.clone().map(|it| &it.former_lists)),
        is_outdated: last.are_former_lists_outdated,
        absent: edited(&drains.absent, deltas.clone().map(|delta| &delta.absent_drains)),
        stand_ins,
        outages: edited(&drains.outages, deltas.clone().map(|delta| &delta.outages)),
    };
    let rollout = Rollout {
        pending: edited(&rollout.pending, deltas.clone().map(|delta| &delta.pending)),
        waits: edited(&rollout.waits, deltas.map(|delta| &delta.waits)),
        timing: last.timing,
    };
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
    let mut latest = BTreeMap::new();
    latest.extend(edits.flatten());
    spliced(base, latest.into_iter().map(|(id, value)| (id.clone(), value.clone())))
}
