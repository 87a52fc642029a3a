//! Breaks up piles of lists that start alike, by a local search that leaves every load, every count
//! of primaries and the number of moves as they are.

use super::draft::Draft;
use super::list_order::{self, TOLERABLE_PILEUP};
use crate::plan::model::{Active, Occupancy, scramble};

/// How many partners a piled list is offered in each round.
const PARTNERS: usize = 8;
const MOST_ROUNDS: usize = 32;
/// The search ends once it has looked at this many pairs of places, and so many for each changed list.
const EFFORT: (usize, usize) = (2_000_000, 150);

/// `are_alike` says whether two producers weigh the same. Gives whether any list's members changed.
pub fn unpile(draft: &mut Draft, are_alike: impl Fn(usize, usize) -> bool) -> bool {
    let fanout = draft.topology.fanout;
    if fanout == 1 || draft.places().contains(&Active::VACANT) {
        return false;
    }
    let mut changed: Vec<_> =
        draft.producers().filter(|&producer| draft.is_changed(producer)).collect();
    let mut search = Search {
        list: Occupancy::new(draft.topology),
        saved: Default::default(),
        scratch: Vec::new(),
        draft,
    };
    let (mut effort, mut has_exchanged) = (EFFORT.0 + EFFORT.1 * changed.len(), false);
    let mut draws = (0..).map(|count| scramble(count) as usize);
    for _ in 0..MOST_ROUNDS {
        // Lists that this plan has left alone are no reason to search.
        if changed.is_empty() {
            break;
        }
        let mut has_gained = false;
        for piled in search.draft.until_interrupted() {
            if search.is_piled(piled) && search.draft.is_changed(piled) {
                list_order::choose_rarest_second(search.draft, piled);
            }
            for draw in draws.by_ref().take(if search.is_piled(piled) { PARTNERS } else { 0 }) {
                let Some(left) = effort.checked_sub(fanout * fanout) else { return has_exchanged };
                effort = left;
                let slot = draw % changed.len();
                if are_alike(piled, changed[slot]) && search.exchange(piled, changed[slot]) {
                    if !search.draft.is_changed(changed[slot]) {
                        changed[slot] = piled;
                    }
                    (has_gained, has_exchanged) = (true, true);
                    break;
                }
            }
        }
        if !has_gained {
            break;
        }
    }
    has_exchanged
}

struct Search<'d, 'a> {
    draft: &'d mut Draft<'a>,
    list: Occupancy<'a>,
    saved: [Vec<Active>; 2],
    scratch: Vec<Active>,
}

/// What two lists add to a plan, in all that an exchange might alter.
struct Standing {
    primaries: [Active; 2],
    changed: usize,
    pileup: u32,
}

impl Search<'_, '_> {
    fn pileup(&self, producer: usize) -> u32 {
        let list = self.draft.list(producer);
        self.draft.pair_count(list[0], list[1])
    }

    /// Whether its pair is clearly more common than if its primary had all second choices alike.
    fn is_piled(&self, producer: usize) -> bool {
        let (pileup, topology) = (self.pileup(producer), self.draft.topology);
        pileup > TOLERABLE_PILEUP && {
            let primary = self.draft.list(producer)[0];
            let elsewhere = topology.len() - topology.zone_members[topology.zone_of(primary)].len();
            let seconds = if elsewhere > 0 { elsewhere } else { topology.len() - 1 };
            let even = self.draft.primaries(primary).div_ceil(seconds as u32);
            pileup > even + even / 8
        }
    }

    fn standing(&self, pair: [usize; 2]) -> Standing {
        let mut primaries = pair.map(|producer| self.draft.list(producer)[0]);
        primaries.sort();
        let changed = pair.into_iter().filter(|&producer| self.draft.is_changed(producer)).count();
        Standing { primaries, changed, pileup: self.pileup(pair[0]) + self.pileup(pair[1]) }
    }

    /// Has two lists trade a member, if some trade leaves them in smaller piles.
    fn exchange(&mut self, one: usize, other: usize) -> bool {
        let (before, places) =
            (self.standing([one, other]), self.draft.pinned..self.draft.topology.fanout);
        for (a, b) in places.clone().flat_map(|a| places.clone().map(move |b| (a, b))) {
            let [given, taken] = [self.draft.list(one)[a], self.draft.list(other)[b]];
            if (a == 0) != (b == 0)
                || !self.is_neutral([(one, given, taken), (other, taken, given)])
            {
                continue;
            }
            for (saved, (producer, place, member)) in
                self.saved.iter_mut().zip([(one, a, taken), (other, b, given)])
            {
                self.draft.list(producer).clone_into(saved);
                self.draft.put(producer, place, member);
                list_order::restore_old_order(self.draft, producer, &mut self.scratch);
                if self.draft.is_changed(producer) {
                    list_order::choose_rarest_second(self.draft, producer);
                }
            }
            let after = self.standing([one, other]);
            if after.pileup < before.pileup
                && after.changed <= before.changed
                && after.primaries == before.primaries
            {
                return true;
            }
            for (saved, producer) in self.saved.iter().zip([one, other]) {
                saved
                    .iter()
                    .enumerate()
                    .for_each(|(place, &member)| _ = self.draft.put(producer, place, member));
            }
        }
        false
    }

    /// Whether two swaps, each of a producer's leaver for a newcomer, are valid and add no move.
    fn is_neutral(&mut self, swaps: [(usize, Active, Active); 2]) -> bool {
        let moves = |producer, member| i32::from(self.draft.is_newcomer(producer, member));
        let added: i32 = swaps
            .iter()
            .map(|&(producer, out, into)| moves(producer, into) - moves(producer, out))
            .sum();
        added == 0
            && swaps.iter().all(|&(producer, out, into)| {
                self.list.reset_to_all_but(self.draft.list(producer), out);
                out != into && self.list.admits(into)
            })
    }
}
