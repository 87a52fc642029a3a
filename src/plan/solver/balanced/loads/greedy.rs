//! Chooses among the moves that are certainly needed, with an eye on primaries and pile-up.
//!
//! Nothing here affects how many moves there are. It decides how few lists must be reordered
//! afterwards, and how little is left for the exact search.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::ledger::Ledger;
use crate::plan::model::{Active, Groups, Measure, Occupancy, scramble};
use crate::plan::solver::balanced::consumer_queue::{ConsumerQueue, Rank, TieBreak, ZoneOrder};
use crate::plan::solver::balanced::draft::Draft;

/// This many takers are compared for one place.
const TAKERS: usize = 6;
/// This many lists are compared for one giver.
const LISTS: usize = 12;

pub fn take_direct_moves(ledger: &mut Ledger, seed: u64) {
    let (fanout, chooses_primaries) =
        (ledger.draft().topology.fanout, ledger.draft().fixed_places == 0);
    if chooses_primaries {
        Pass::new(ledger, PassKind::Primaries, seed).fill_vacancies(0..1);
    }
    Pass::new(ledger, PassKind::Places, seed).fill_vacancies(1..fanout);
    if chooses_primaries {
        Pass::new(ledger, PassKind::Primaries, seed).relieve();
    }
    Pass::new(ledger, PassKind::Places, seed).relieve();
}

/// What a pass hands out. Primaries go first, while every taker still has room for them.
#[derive(Clone, Copy, PartialEq, Eq)]
enum PassKind {
    Primaries,
    Places,
}

struct Pass<'p, 'd, 'a> {
    ledger: &'p mut Ledger<'d, 'a>,
    kind: PassKind,
    seed: u64,
    takers: ConsumerQueue<'a>,
    list: Occupancy<'a>,
}

/// A move under consideration. The one with the lowest penalty is made.
struct Move {
    penalty: Penalty,
    producer: usize,
    place: usize,
    taker: Active,
}

/// What speaks against a move, the weightiest first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Penalty {
    removes_primary: bool,
    pileup: u32,
    shifts_members: bool,
}

/// How badly a consumer should give up what a pass hands out. The greatest goes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Urgency {
    excess: i64,
    secondary_gap: i64,
    /// In a part of a pool, one that has all its lists here has the most to choose from.
    lists_elsewhere: Reverse<i64>,
    neighbourhood: u16,
    giver: Active,
}

impl<'p, 'd, 'a> Pass<'p, 'd, 'a> {
    fn new(ledger: &'p mut Ledger<'d, 'a>, kind: PassKind, seed: u64) -> Self {
        let list = Occupancy::new(ledger.draft().topology);
        Self { takers: rank_takers(ledger, kind, seed), ledger, kind, seed, list }
    }

    fn draft(&self) -> &Draft<'a> {
        self.ledger.draft()
    }

    fn fill_vacancies(mut self, places: std::ops::Range<usize>) {
        let producers = self.draft().producers().len();
        let start = (scramble(self.seed) % producers.max(1) as u64) as usize;
        for producer in (start..producers).chain(0..start) {
            if self.draft().interrupt.is_raised() {
                return;
            }
            if !self.draft().list(producer)[places.clone()].contains(&Active::VACANT) {
                continue;
            }
            self.ledger.draft().occupy(&mut self.list, producer);
            for place in places.clone() {
                if self.draft().list(producer)[place].is_vacant()
                    && let Some(choice) = self.best_taker(producer, place, place)
                {
                    self.list.add(choice.taker);
                    self.make(&choice);
                }
            }
        }
    }

    /// Takes from those that have too much, the most overloaded first.
    fn relieve(mut self) {
        if self.takers.first().is_none() {
            return;
        }
        let topology = self.draft().topology;
        let depth = if self.kind == PassKind::Primaries { 1 } else { topology.fanout };
        let mut lists = CandidateLists::new(self.draft().holders(depth));
        let mut givers: BinaryHeap<_> =
            topology.consumers().filter_map(|consumer| self.urgency(consumer)).collect();
        while let Some(Urgency { giver, .. }) = givers.pop()
            && !self.draft().interrupt.is_raised()
        {
            let Some(Urgency { neighbourhood, .. }) = self.urgency(giver) else { continue };
            let choice = lists.take_best(giver, neighbourhood, |producer| match self.kind {
                PassKind::Primaries => self.demotion(producer),
                PassKind::Places => self.removal(producer, giver),
            });
            if let Some(choice) = choice {
                self.make(&choice);
                givers.extend(self.urgency(giver));
            }
        }
    }

    /// Returns `None` if the consumer should give nothing up.
    ///
    /// Of equals, one that is rich in primaries keeps its places and one that is rich in places
    /// gives up a primary, so that the two counts rise and fall together. A later change can then
    /// mend both with one move.
    fn urgency(&self, giver: Active) -> Option<Urgency> {
        let draft = self.draft();
        let (load_gap, primary_gap) = (draft.load_gap(giver), draft.primary_gap(giver));
        let neediest = self.takers.first()?;
        let (helps, excess, secondary_gap) = match self.kind {
            PassKind::Places => (self.ledger.can_give(giver), -load_gap, primary_gap),
            PassKind::Primaries => {
                let held = |c| (draft.primaries(c), draft.shares.primaries[c]);
                let ((has, share), (taker_has, taker_share)) = (held(giver), held(neediest));
                let helps = has > share.ceiling() && taker_has < taker_share.ceiling()
                    || has > share.floor() && taker_has < taker_share.floor();
                (helps, -primary_gap, -load_gap)
            }
        };
        let neighbourhood = tie_break(draft, giver, self.seed).neighbourhood;
        let lists_elsewhere = Reverse(draft.elsewhere(Measure::Load, &[giver]));
        helps.then_some(Urgency { excess, secondary_gap, lists_elsewhere, neighbourhood, giver })
    }

    /// Finds a move whose taker becomes the list's primary.
    fn demotion(&mut self, producer: usize) -> Option<Move> {
        let list = self.ledger.draft().list(producer);
        let place =
            list.iter().position(|&member| !member.is_vacant() && self.ledger.can_give(member))?;
        self.ledger.draft().occupy_without(list[place], &mut self.list, producer);
        let mut choice = self.best_taker(producer, place, 0)?;
        choice.penalty.shifts_members = place != 0;
        Some(choice)
    }

    /// Finds a move that takes `giver` out of a list.
    fn removal(&mut self, producer: usize, giver: Active) -> Option<Move> {
        let place = self.draft().place_of(producer, giver)?;
        self.ledger.draft().occupy_without(giver, &mut self.list, producer);
        let mut choice = self.best_taker(producer, place, place)?;
        choice.penalty.removes_primary = place == 0;
        Some(choice)
    }

    /// Finds the taker of `place` that piles up least, once it has moved up to `final_place`.
    fn best_taker(&self, producer: usize, place: usize, final_place: usize) -> Option<Move> {
        let draft = self.draft();
        let mut takers = self.takers.fitting(&self.list).take(TAKERS).peekable();
        let need = draft.primary_gap(*takers.peek()?);
        // A primary must go where it is needed; a pile-up is the lesser evil.
        let takers = takers
            .take_while(|&taker| self.kind == PassKind::Places || draft.primary_gap(taker) >= need);
        let pileups = takers.map(|taker| match place == final_place {
            true => (draft.pileup_with(producer, place, taker), taker),
            false => (draft.pair_count(taker, draft.list(producer)[0]), taker),
        });
        let (pileup, taker) = least(pileups, |&(pileup, _)| pileup)?;
        Some(Move { penalty: Penalty { pileup, ..Penalty::default() }, producer, place, taker })
    }

    fn make(&mut self, &Move { producer, place, taker, .. }: &Move) {
        let had_ceilings = self.ledger.has_ceilings_left();
        self.ledger.hand_over(producer, place, taker);
        if self.kind == PassKind::Primaries {
            self.ledger.make_primary(producer, place);
        }
        if had_ceilings && !self.ledger.has_ceilings_left() {
            self.takers = rank_takers(self.ledger, self.kind, self.seed);
        } else {
            self.takers.set(taker, rank(self.ledger, self.kind, self.seed, taker));
        }
    }
}

fn rank_takers<'a>(ledger: &Ledger<'_, 'a>, kind: PassKind, seed: u64) -> ConsumerQueue<'a> {
    let order = match kind {
        PassKind::Primaries => ZoneOrder::BestMember,
        PassKind::Places => ZoneOrder::TotalGap,
    };
    ConsumerQueue::new(ledger.draft().topology, order, |consumer| {
        rank(ledger, kind, seed, consumer)
    })
}

fn rank(ledger: &Ledger, kind: PassKind, seed: u64, consumer: Active) -> Option<Rank> {
    ledger.can_take(consumer).then(|| {
        let draft = ledger.draft();
        let (load_gap, primary_gap) = (draft.load_gap(consumer), draft.primary_gap(consumer));
        let (gap, secondary_gap) = match kind {
            PassKind::Primaries => (primary_gap, load_gap),
            PassKind::Places => (load_gap, -primary_gap),
        };
        let tie_break = tie_break(draft, consumer, seed);
        Rank { gap: Reverse(gap), secondary_gap: Reverse(secondary_gap), tie_break, consumer }
    })
}

/// Breaks ties differently at each load, so that the same consumers do not keep meeting.
fn tie_break(draft: &Draft, consumer: Active, seed: u64) -> TieBreak {
    TieBreak::drawn(consumer, seed << 48 ^ u64::from(draft.load(consumer)) << 24)
}

/// Does what `min_by_key` does, but stops at an option that has nothing against it.
fn least<T, P: Ord + Default>(
    options: impl Iterator<Item = T>,
    penalty: impl Fn(&T) -> P,
) -> Option<T> {
    let mut best: Option<T> = None;
    for option in options {
        if penalty(&option) == P::default() {
            return Some(option);
        }
        best = best.filter(|best| penalty(best) <= penalty(&option)).or(Some(option));
    }
    best
}

/// The lists that each giver has not yet been taken from, nor found to be stuck in.
struct CandidateLists {
    lists: Groups<u32>,
    left: Vec<usize>,
}

impl CandidateLists {
    fn new(lists: Groups<u32>) -> Self {
        Self { left: lists.iter().map(<[u32]>::len).collect(), lists }
    }

    /// Samples the giver's lists. Givers of one neighbourhood draw alike, and so look at lists that
    /// lie close in memory.
    fn take_best(
        &mut self,
        giver: Active,
        neighbourhood: u16,
        mut consider: impl FnMut(usize) -> Option<Move>,
    ) -> Option<Move> {
        let (lists, left) = (&mut self.lists[giver.index()], &mut self.left[giver.index()]);
        // The lists that were looked at and found usable are gathered at the front.
        let mut usable = 0;
        let moves = std::iter::from_fn(|| {
            while usable < LISTS.min(*left) {
                let unseen = (*left - usable) as u64;
                let drawn = scramble(u64::from(neighbourhood) << 32 | unseen) % unseen;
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
        let (index, choice) = least(moves, |(_, choice)| choice.penalty)?;
        *left -= 1;
        lists.swap(index, *left);
        Some(choice)
    }
}
