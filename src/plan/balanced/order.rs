//! Puts the chosen members of each list in their final order.

use super::draft::Draft;
use super::primaries;
use crate::plan::topology::VACANT;

/// What one attempt at a plan costs the fleet beyond its moves. Less is better.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Disturbance {
    /// Lists that change only in their order.
    reordered: usize,
    /// The worst pile-up that a changed list is part of, if it is above [`TOLERABLE_PILEUP`].
    pileup: u32,
}

const TOLERABLE_PILEUP: u32 = 2;

impl Disturbance {
    pub fn is_ideal(self) -> bool {
        self == Self::default()
    }
}

pub fn finish(draft: &mut Draft) -> Disturbance {
    let mut disturbance = Disturbance::default();
    // The checker reports a vacancy; it must not be taken for a consumer on the way there.
    if draft.places.contains(&VACANT) {
        return disturbance;
    }
    let mut old_members = Vec::new();
    for producer in draft.producers() {
        if draft.is_changed(producer) {
            restore_old_order(draft, producer, &mut old_members);
        }
    }
    for (producer, place) in primaries::choose(draft).into_iter().flatten().enumerate() {
        disturbance.reordered += usize::from(place > 0 && !draft.is_changed(producer));
        draft.promote(producer, place.into(), 0);
    }
    let changed: Vec<_> =
        draft.producers().filter(|&producer| draft.is_changed(producer)).collect();
    changed.iter().for_each(|&producer| choose_second(draft, producer));
    let pileups = changed.iter().filter_map(|&producer| {
        let &[primary, second] = draft.list(producer).first_chunk()?;
        Some(draft.pair_count(primary, second))
    });
    disturbance.pileup = pileups.filter(|&pileup| pileup > TOLERABLE_PILEUP).max().unwrap_or(0);
    disturbance
}

/// A member that was benched and taken back may have landed in another's place.
fn restore_old_order(draft: &mut Draft, producer: usize, old_members: &mut Vec<u32>) {
    old_members.clear();
    old_members.extend(
        draft.before[producer].iter().rev().filter(|old| draft.list(producer).contains(old)),
    );
    for place in 0..draft.topology.fanout {
        let member = draft.list(producer)[place];
        if !draft.is_newcomer(producer, member)
            && let Some(due) = old_members.pop().filter(|&due| due != member)
        {
            draft.put(producer, place, due);
        }
    }
}

/// Where a list has a new first pair anyway, makes it the rarest that keeps old members in order.
pub fn choose_second(draft: &mut Draft, producer: usize) {
    let list = draft.list(producer);
    if list.len() < 3
        || draft.before[producer].starts_with(&list[..2])
        || draft.pair_count(list[0], list[1]) == 1
    {
        return;
    }
    let others = |&place: &usize| draft.pair_count(list[0], list[place]) - u32::from(place == 1);
    let rarest = draft.free_to_lead(producer, 1).min_by_key(others).unwrap_or(1);
    draft.promote(producer, rarest, 1);
}
