//! The order in which a rollout changes lists: drained primaries are left first, then other
//! drained consumers, and no load on the way is more than one list above the higher of its start
//! and its end.
//!
//! Where each list swaps one member, some swap always fits. Otherwise the consumers above that mark
//! would hand places only to each other, and could never come down to their final loads.

use crate::plan::model::{Position, scramble};
use crate::plan::state::Plan;
use crate::pool::Id;

/// Each round takes a good part of what is left, so this is reached only if nothing fits.
const MOST_ROUNDS: usize = 256;

/// A list whose change waits for a later step.
pub struct DeferredList<'a> {
    pub producer: &'a Id,
    pub roster_index: usize,
    /// The producer's weight, in thousandths.
    pub weight: i64,
    pub served: Vec<Position>,
    pub planned: &'a [Position],
}

impl DeferredList<'_> {
    fn entering(&self) -> impl Iterator<Item = usize> {
        let entering = self.planned.iter().filter(|member| !self.served.contains(member));
        entering.map(|member| member.index())
    }

    fn leaving(&self) -> impl Iterator<Item = usize> {
        let leaving = self.served.iter().filter(|member| !self.planned.contains(member));
        leaving.map(|member| member.index())
    }
}

/// Gives each list its rank on the way to `destination`.
pub fn rank(destination: &Plan, lists: &[DeferredList]) -> Vec<u32> {
    let consumers = &destination.document.consumers;
    let mut headroom = Headroom::new(consumers.len(), lists);
    let mut waiting = Vec::from_iter(0..lists.len());
    // Neighbouring ids often share a rack or a service, which should not restart all at once.
    waiting.sort_by_cached_key(|&list| scramble(lists[list].roster_index as u64));
    let is_inactive = |member: &Position| !consumers[member.index()].1.is_active();
    let mut tiers: [Vec<usize>; 3] = Default::default();
    for list in waiting {
        let tier = lists[list].served.iter().position(is_inactive).map_or(2, |place| place.min(1));
        tiers[tier].push(list);
    }

    let mut order = Vec::with_capacity(lists.len());
    for _ in 0..MOST_ROUNDS {
        let mut unfinished = tiers.iter_mut().filter(|tier| !tier.is_empty());
        let Some(first) = unfinished.next() else { break };
        let (mut later, ranked) = (Vec::from_iter(unfinished), order.len());
        order.extend(first.extract_if(.., |&mut list| headroom.try_change(&lists[list])));
        // A later list goes now only to make room for the first tier, or if nothing else can.
        let needs = headroom.needed_by(first.iter().map(|&list| &lists[list]));
        for tier in &mut later {
            order.extend(tier.extract_if(.., |&mut list| {
                headroom.is_freed_by(&lists[list], &needs) && headroom.try_change(&lists[list])
            }));
        }
        for tier in later {
            if order.len() == ranked {
                order.extend(tier.extract_if(.., |&mut list| headroom.try_change(&lists[list])));
            }
        }
        if order.len() == ranked {
            break;
        }
    }
    let mut ranks = vec![0; lists.len()];
    for (list, rank) in order.into_iter().chain(tiers.into_iter().flatten()).zip(0..) {
        ranks[list] = rank;
    }
    ranks
}

/// How much more each consumer may take, by position, in thousandths of a weight.
struct Headroom(Vec<i64>);

impl Headroom {
    fn new(consumers: usize, lists: &[DeferredList]) -> Self {
        let mut gains = vec![0; consumers];
        for list in lists {
            list.entering().for_each(|member| gains[member] += list.weight);
            list.leaving().for_each(|member| gains[member] -= list.weight);
        }
        let heaviest = lists.iter().map(|list| list.weight).max().unwrap_or(0);
        Self(gains.into_iter().map(|gain| gain.max(0) + heaviest).collect())
    }

    /// Books a list's change if every consumer that enters has room, and tells whether it did.
    fn try_change(&mut self, list: &DeferredList) -> bool {
        let fits = list.entering().all(|member| self.0[member] >= list.weight);
        if fits {
            list.entering().for_each(|member| self.0[member] -= list.weight);
            list.leaving().for_each(|member| self.0[member] += list.weight);
        }
        fits
    }

    /// Returns for each consumer the room that these lists ask for.
    fn needed_by<'a>(&self, lists: impl Iterator<Item = &'a DeferredList<'a>>) -> Vec<i64> {
        let mut needs = vec![0; self.0.len()];
        for list in lists {
            list.entering().for_each(|member| needs[member] += list.weight);
        }
        needs
    }

    /// Tells whether a list leaves a consumer that lacks the room that is needed.
    fn is_freed_by(&self, list: &DeferredList, needs: &[i64]) -> bool {
        list.leaving().any(|member| self.0[member] < needs[member])
    }
}
