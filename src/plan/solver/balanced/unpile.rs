//! Breaks up piles of lists that start alike, by a local search that leaves every load, every count
//! of primaries and the number of moves as they are.

use super::draft::Draft;
use super::list_order::{self, TOLERABLE_PILEUP};
use crate::plan::model::{Active, Occupancy, scramble};

/// A piled list is offered this many partners in each round.
const PARTNERS: usize = 8;
const MOST_ROUNDS: usize = 32;
/// The search ends once it has looked at this many pairs of places, and some more for each list that
/// has changed.
const EFFORT: usize = 2_000_000;
const EFFORT_PER_LIST: usize = 150;

/// Returns whether any list's members changed. `are_alike` tells whether two producers weigh the
/// same, since only those may trade.
pub fn unpile(draft: &mut Draft, are_alike: impl Fn(usize, usize) -> bool) -> bool {
    let fanout = draft.topology.fanout;
    if fanout == 1 || draft.places().contains(&Active::VACANT) {
        return false;
    }
    let mut changed: Vec<_> =
        draft.producers().filter(|&producer| draft.is_changed(producer)).collect();
    let mut exchanger = Exchanger {
        list: Occupancy::new(draft.topology),
        saved: Default::default(),
        scratch: Vec::new(),
        draft,
    };
    let (mut effort, mut has_exchanged) = (EFFORT + EFFORT_PER_LIST * changed.len(), false);
    let mut draws = (0..).map(|count| scramble(count) as usize);
    for _ in 0..MOST_ROUNDS {
        // Lists that this plan has left alone are no reason to search.
        if changed.is_empty() {
            break;
        }
        let mut has_gained = false;
        for piled in exchanger.draft.until_interrupted() {
            if exchanger.is_piled(piled) && exchanger.draft.is_changed(piled) {
                list_order::choose_rarest_second(exchanger.draft, piled);
            }
            for draw in draws.by_ref().take(if exchanger.is_piled(piled) { PARTNERS } else { 0 }) {
                let Some(left) = effort.checked_sub(fanout * fanout) else { return has_exchanged };
                effort = left;
                let slot = draw % changed.len();
                if are_alike(piled, changed[slot]) && exchanger.exchange(piled, changed[slot]) {
                    if !exchanger.draft.is_changed(changed[slot]) {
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

struct Exchanger<'d, 'a> {
    draft: &'d mut Draft<'a>,
    list: Occupancy<'a>,
    saved: [Vec<Active>; 2],
    scratch: Vec<Active>,
}

/// What two lists add to a plan, in all that an exchange might alter.
struct PairScore {
    primaries: [Active; 2],
    changed: usize,
    pileup: u32,
}

impl Exchanger<'_, '_> {
    fn pileup(&self, producer: usize) -> u32 {
        let list = self.draft.list(producer);
        self.draft.pair_count(list[0], list[1])
    }

    /// Tells whether a list's first pair is clearly more common than it would be if its primary had
    /// all second choices equally often.
    fn is_piled(&self, producer: usize) -> bool {
        let (pileup, topology) = (self.pileup(producer), self.draft.topology);
        if pileup <= TOLERABLE_PILEUP {
            return false;
        }
        let primary = self.draft.list(producer)[0];
        let elsewhere = topology.len() - topology.zone_members[topology.zone_of(primary)].len();
        let seconds = if elsewhere > 0 { elsewhere } else { topology.len() - 1 };
        let even = self.draft.primaries(primary).div_ceil(seconds as u32);
        pileup > even + even / 8
    }

    fn score_of(&self, pair: [usize; 2]) -> PairScore {
        let mut primaries = pair.map(|producer| self.draft.list(producer)[0]);
        primaries.sort();
        let changed = pair.into_iter().filter(|&producer| self.draft.is_changed(producer)).count();
        PairScore { primaries, changed, pileup: self.pileup(pair[0]) + self.pileup(pair[1]) }
    }

    /// Has two lists trade a member, if some trade leaves them in smaller piles.
    fn exchange(&mut self, one: usize, other: usize) -> bool {
        let (before, places) =
            (self.score_of([one, other]), self.draft.fixed_places..self.draft.topology.fanout);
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
            let after = self.score_of([one, other]);
            if after.pileup < before.pileup
                && after.changed <= before.changed
                && after.primaries == before.primaries
            {
                return true;
            }
            for (saved, producer) in self.saved.iter().zip([one, other]) {
                for (place, &member) in saved.iter().enumerate() {
                    self.draft.put(producer, place, member);
                }
            }
        }
        false
    }

    /// Tells whether two swaps are valid and together add no move. Each names a producer, the
    /// member that leaves its list, and the one that enters.
    fn is_neutral(&mut self, swaps: [(usize, Active, Active); 2]) -> bool {
        let moves = |producer, member| i32::from(self.draft.is_newcomer(producer, member));
        let added: i32 = swaps
            .iter()
            .map(|&(producer, out, into)| moves(producer, into) - moves(producer, out))
            .sum();
        added == 0
            && swaps.iter().all(|&(producer, out, into)| {
                self.draft.occupy_without(out, &mut self.list, producer);
                out != into && self.list.admits(into)
            })
    }
}
