//! Puts the chosen members of each list in their final order.

use super::draft::Draft;
use super::primaries;
use crate::plan::model::Active;

/// What one attempt at a plan costs the fleet beyond its moves. Less is better.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct AttemptScore {
    /// The number of lists that change only in their order.
    reordered: usize,
    /// The worst pile-up that a changed list is part of, if it is above [`TOLERABLE_PILEUP`].
    pileup: u32,
}

pub const TOLERABLE_PILEUP: u32 = 2;

impl AttemptScore {
    pub fn is_ideal(self) -> bool {
        self == Self::default()
    }
}

/// Chooses the first and the second place of each list, and scores the result.
pub fn finish(draft: &mut Draft) -> AttemptScore {
    let mut score = AttemptScore::default();
    // The checker reports a vacancy; it must not be taken for a consumer on the way there.
    if draft.places().contains(&Active::VACANT) {
        return score;
    }
    let mut old_members = Vec::new();
    for producer in draft.until_interrupted() {
        if draft.is_changed(producer) {
            restore_old_order(draft, producer, &mut old_members);
        }
    }
    let primaries = (draft.fixed_places == 0).then(|| primaries::choose(draft)).flatten();
    for (producer, place) in primaries.into_iter().flatten().enumerate() {
        score.reordered += usize::from(place > 0 && !draft.is_changed(producer));
        draft.promote(producer, place.into(), 0);
    }
    let changed: Vec<_> =
        draft.until_interrupted().filter(|&producer| draft.is_changed(producer)).collect();
    changed.iter().for_each(|&producer| choose_second(draft, producer));
    let pileups = changed.iter().filter_map(|&producer| {
        let &[primary, second] = draft.list(producer).first_chunk()?;
        Some(draft.pair_count(primary, second))
    });
    score.pileup = pileups.filter(|&pileup| pileup > TOLERABLE_PILEUP).max().unwrap_or(0);
    score
}

/// Puts a list's old members back in their old order. One that was dropped and taken back may have
/// landed in another's place.
pub fn restore_old_order(draft: &mut Draft, producer: usize, old_members: &mut Vec<Active>) {
    old_members.clear();
    old_members.extend(
        draft.before[producer]
            .iter()
            .rev()
            .filter(|old| draft.list(producer)[draft.fixed_places..].contains(old)),
    );
    for place in draft.fixed_places..draft.topology.fanout {
        let member = draft.list(producer)[place];
        if !draft.is_newcomer(producer, member)
            && let Some(due) = old_members.pop().filter(|&due| due != member)
        {
            draft.put(producer, place, due);
        }
    }
}

/// Gives a changed list a second choice outside its primary's zone, if it holds one. Where it has
/// a new first pair anyway, that is made as rare as can be.
pub fn choose_second(draft: &mut Draft, producer: usize) {
    let list = draft.list(producer);
    if list.len() < 3 {
        return;
    }
    let is_settled =
        draft.before[producer].starts_with(&list[..2]) || draft.pair_count(list[0], list[1]) == 1;
    let topology = draft.topology;
    let shares_a_zone =
        topology.zone_members.len() > 1 && topology.zone_of(list[0]) == topology.zone_of(list[1]);
    if !is_settled || shares_a_zone {
        choose_rarest_second(draft, producer);
    }
}

/// Gives a list the second member that makes its first pair rarest. Old members keep their order,
/// unless the zones leave no such choice.
pub fn choose_rarest_second(draft: &mut Draft, producer: usize) {
    let (list, topology) = (draft.list(producer), draft.topology);
    let is_elsewhere = |&place: &usize| topology.zone_of(list[place]) != topology.zone_of(list[0]);
    let first_elsewhere = (1..list.len()).find(is_elsewhere);
    let others = |&place: &usize| draft.pair_count(list[0], list[place]) - u32::from(place == 1);
    let apt = draft
        .free_to_lead(producer, 1)
        .filter(|place| first_elsewhere.is_none() || is_elsewhere(place));
    if let Some(second) = apt.min_by_key(others).or(first_elsewhere) {
        draft.promote(producer, second, 1);
    }
}
