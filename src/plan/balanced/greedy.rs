//! Chooses among the moves that are certainly needed, with an eye on primaries and pile-up.
//!
//! Nothing here affects how many moves there are. It decides how few lists must be reordered
//! afterwards, and how little is left for the exact search.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::draft::Draft;
use super::loads::Loads;
use super::ranking::{Rank, Ranking, ZoneOrder};
use crate::plan::groups::Groups;
use crate::plan::hash::mix;
use crate::plan::topology::{Occupancy, VACANT};

/// How many takers are compared for one place, and how many lists for one giver.
const TAKERS: usize = 6;
const LISTS: usize = 12;

pub fn take_direct_moves(loads: &mut Loads, seed: u64) {
    let fanout = loads.draft.topology.fanout;
    Pass::new(loads, Prize::Primary, seed).fill_vacancies(0..1);
    Pass::new(loads, Prize::Place, seed).fill_vacancies(1..fanout);
    Pass::new(loads, Prize::Primary, seed).relieve();
    Pass::new(loads, Prize::Place, seed).relieve();
}

/// What a pass hands out. Primaries go first, while every taker still has room for them.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Prize {
    Primary,
    Place,
}

struct Pass<'p, 'd, 'a> {
    loads: &'p mut Loads<'d, 'a>,
    prize: Prize,
    seed: u64,
    takers: Ranking<'a>,
    list: Occupancy<'a>,
}

/// A move under consideration. The one with the lowest penalty is made.
struct Move {
    penalty: u32,
    producer: usize,
    place: usize,
    taker: u32,
}

impl<'p, 'd, 'a> Pass<'p, 'd, 'a> {
    fn new(loads: &'p mut Loads<'d, 'a>, prize: Prize, seed: u64) -> Self {
        let list = Occupancy::new(loads.draft.topology);
        Self { takers: rank_takers(loads, prize, seed), loads, prize, seed, list }
    }

    fn draft(&self) -> &Draft<'a> {
        self.loads.draft
    }

    fn fill_vacancies(mut self, places: std::ops::Range<usize>) {
        let producers = self.draft().producers().len();
        let start = (mix(self.seed) % producers.max(1) as u64) as usize;
        for producer in (start..producers).chain(0..start) {
            if !self.draft().list(producer)[places.clone()].contains(&VACANT) {
                continue;
            }
            self.list.study(self.loads.draft.list(producer), VACANT);
            for place in places.clone() {
                if self.draft().list(producer)[place] == VACANT
                    && let Some(choice) = self.best_taker(producer, place, place)
                {
                    self.list.add(choice.taker);
                    self.make(&choice);
                }
            }
        }
    }

    /// Takes the prize from those that have too much of it, the most overloaded first.
    fn relieve(mut self) {
        if self.takers.first().is_none() {
            return;
        }
        let depth = if self.prize == Prize::Primary { 1 } else { self.draft().topology.fanout };
        let mut stock = Stock::new(self.draft().holders(depth));
        let mut givers: BinaryHeap<_> =
            self.draft().topology.consumers().filter_map(|c| self.urgency(c)).collect();
        while let Some((.., giver)) = givers.pop() {
            if self.urgency(giver).is_none() {
                continue;
            }
            let lot = neighbourhood_lot(self.draft(), giver, self.seed);
            let choice = stock.take_best(giver, lot, |producer| match self.prize {
                Prize::Primary => self.demotion(producer),
                Prize::Place => self.removal(producer, giver),
            });
            if let Some(choice) = choice {
                self.make(&choice);
                givers.extend(self.urgency(giver));
            }
        }
    }

    /// How badly a consumer should give up the prize, if it should.
    ///
    /// Of equals, one that is rich in primaries keeps its places and one that is rich in places
    /// gives up a primary, so that the two counts rise and fall together. A later change can then
    /// mend both with one move.
    fn urgency(&self, giver: u32) -> Option<(i64, i64, u32, u32)> {
        let draft = self.draft();
        let (load_gap, primary_gap) = (draft.load_gap(giver), draft.primary_gap(giver));
        let lot = neighbourhood_lot(draft, giver, self.seed);
        let neediest = self.takers.first()?;
        if self.prize == Prize::Place {
            return self.loads.can_give(giver).then_some((-load_gap, primary_gap, lot, giver));
        }
        let standing = |c: u32| (draft.primaries[c as usize], draft.shares.primaries[c as usize]);
        let ((has, share), (taker_has, taker_share)) = (standing(giver), standing(neediest));
        let helps = has > share.ceiling() && taker_has < taker_share.ceiling()
            || has > share.floor() && taker_has < taker_share.floor();
        helps.then_some((-primary_gap, -load_gap, lot, giver))
    }

    /// A move whose taker becomes the list's primary.
    fn demotion(&mut self, producer: usize) -> Option<Move> {
        let list = self.draft().list(producer);
        let place =
            list.iter().position(|&member| member != VACANT && self.loads.can_give(member))?;
        self.list.study(self.loads.draft.list(producer), list[place]);
        let choice = self.best_taker(producer, place, 0)?;
        Some(Move { penalty: 2 * choice.penalty + u32::from(place != 0), ..choice })
    }

    /// A move that takes `giver` out of a list, best where it is not the primary.
    fn removal(&mut self, producer: usize, giver: u32) -> Option<Move> {
        let place = self.draft().place_of(producer, giver)?;
        self.list.study(self.loads.draft.list(producer), giver);
        let choice = self.best_taker(producer, place, place)?;
        Some(Move { penalty: choice.penalty + (u32::from(place == 0) << 24), ..choice })
    }

    /// The taker of `place` that piles up least, once it has moved up to `final_place`.
    fn best_taker(&self, producer: usize, place: usize, final_place: usize) -> Option<Move> {
        let draft = self.draft();
        let mut takers = self.takers.fitting(&self.list).take(TAKERS).peekable();
        let need = draft.primary_gap(*takers.peek()?);
        // A primary must go where it is needed; a pile-up is the lesser evil.
        let takers = takers
            .take_while(|&taker| self.prize == Prize::Place || draft.primary_gap(taker) >= need);
        let moves = takers.map(|taker| {
            let penalty = match place == final_place {
                true => draft.pileup_with(producer, place, taker),
                false => draft.pair_count(taker, draft.list(producer)[0]),
            };
            Move { penalty, producer, place, taker }
        });
        least_penalty(moves, |choice| choice.penalty)
    }

    fn make(&mut self, &Move { producer, place, taker, .. }: &Move) {
        let had_ceilings = self.loads.has_ceilings_left();
        self.loads.hand_over(producer, place, taker);
        if self.prize == Prize::Primary {
            self.loads.draft.promote(producer, place, 0);
        }
        if had_ceilings && !self.loads.has_ceilings_left() {
            self.takers = rank_takers(self.loads, self.prize, self.seed);
        } else {
            self.takers.set(taker, rank(self.loads, self.prize, self.seed, taker));
        }
    }
}

fn rank_takers<'a>(loads: &Loads<'_, 'a>, prize: Prize, seed: u64) -> Ranking<'a> {
    let order =
        if prize == Prize::Primary { ZoneOrder::ByBestMember } else { ZoneOrder::ByTotalNeed };
    Ranking::new(loads.draft.topology, order, |consumer| rank(loads, prize, seed, consumer))
}

fn rank(loads: &Loads, prize: Prize, seed: u64, consumer: u32) -> Option<Rank> {
    loads.can_take(consumer).then(|| {
        let (load_gap, primary_gap) =
            (loads.draft.load_gap(consumer), loads.draft.primary_gap(consumer));
        let (need, wish) = if prize == Prize::Primary {
            (primary_gap, load_gap)
        } else {
            (load_gap, -primary_gap)
        };
        Rank {
            need: Reverse(need),
            wish: Reverse(wish),
            lot: lot(loads.draft, consumer, seed),
            consumer,
        }
    })
}

/// Breaks ties differently at each load, so that the same consumers do not keep meeting.
///
/// Neighbours in memory draw neighbouring lots, so even a large pool is worked on from the cache.
fn lot(draft: &Draft, consumer: u32, seed: u64) -> u32 {
    const NEIGHBOURS: u32 = 128;
    let draw = |subject: u32| {
        mix(seed << 48 ^ u64::from(draft.load[consumer as usize]) << 24 ^ u64::from(subject))
    };
    (draw(consumer / NEIGHBOURS) << 16 | draw(consumer) >> 48) as u32
}

/// The half of a lot that neighbours share. Givers that draw alike look at neighbouring lists.
fn neighbourhood_lot(draft: &Draft, consumer: u32, seed: u64) -> u32 {
    lot(draft, consumer, seed) >> 16
}

/// Like `min_by_key`, but looks no further than a penalty of 0.
fn least_penalty<T>(options: impl Iterator<Item = T>, penalty: impl Fn(&T) -> u32) -> Option<T> {
    let mut best: Option<T> = None;
    for option in options {
        if penalty(&option) == 0 {
            return Some(option);
        }
        best = best.filter(|best| penalty(best) <= penalty(&option)).or(Some(option));
    }
    best
}

/// The lists that each giver has not yet been taken from, nor found to be stuck in.
struct Stock {
    lists: Groups,
    left: Vec<usize>,
}

impl Stock {
    fn new(lists: Groups) -> Self {
        Self { left: lists.iter().map(<[u32]>::len).collect(), lists }
    }

    fn take_best(
        &mut self,
        giver: u32,
        lot: u32,
        mut consider: impl FnMut(usize) -> Option<Move>,
    ) -> Option<Move> {
        let (lists, left) = (&mut self.lists[giver as usize], &mut self.left[giver as usize]);
        // Those looked at and found usable are gathered at the front.
        let mut usable = 0;
        let moves = std::iter::from_fn(|| {
            while usable < LISTS.min(*left) {
                let drawn =
                    mix(u64::from(lot) << 32 | (*left - usable) as u64) % (*left - usable) as u64;
                lists.swap(usable, usable + drawn as usize);
                if let Some(choice) = consider(lists[usable] as usize) {
                    usable += 1;
                    return Some((usable - 1, choice));
                }
                *left -= 1;
                lists.swap(usable, *left);
            }
            None
        });
        let (index, choice) = least_penalty(moves, |(_, choice)| choice.penalty)?;
        *left -= 1;
        lists.swap(index, *left);
        Some(choice)
    }
}
