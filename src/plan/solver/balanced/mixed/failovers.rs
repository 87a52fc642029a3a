//! Fills the places behind the primaries by weight: the heaviest producer first, to the consumer
//! with most room. Then members are swapped until every load is within its band.

use std::cmp::Reverse;

use super::gauge::{Fit, Gauge};
use super::task::Task;
use crate::plan::model::{Active, Measure, Occupancy};
use crate::plan::solver::balanced::Precision;
use crate::plan::solver::balanced::consumer_queue::{ConsumerQueue, ZoneOrder};
use crate::plan::solver::balanced::draft::Draft;

/// This many of the neediest consumers are compared for a place.
const TAKERS: usize = 3;
/// This many are compared for a producer that fits none of those.
const TAKERS_AT_LAST: usize = 48;
const ZONES: usize = 4;

pub fn pack<'a>(task: Task<'a>, draft: &mut Draft<'a>, precision: Precision, seed: u64) {
    let mut packer = Packer::new(task, draft, precision, ZoneOrder::PartLeft, seed);
    packer.fill_vacancies();
    let mut order = Vec::new();
    while packer.needs_another_round() && !task.interrupt.is_raised() {
        if order.is_empty() {
            order = task.in_packing_order(packer.draft.producers(), seed);
        }
        // Lists that have changed anyway go first.
        let passes = [(Fit::Within, true), (Fit::Within, false), (Fit::Overflows, false)];
        let swaps = passes.map(|(limit, only_changed)| {
            let producers = order
                .iter()
                .map(|&producer| producer as usize)
                .take_while(|_| !task.interrupt.is_raised());
            producers
                .filter(|&producer| {
                    (!only_changed || packer.draft.is_changed(producer))
                        && packer.swap(producer, limit)
                })
                .count()
        });
        if swaps == [0; 3] {
            break;
        }
    }
}

/// Each vacancy goes to the valid consumer furthest below its share, and nothing else changes.
pub fn mend<'a>(task: Task<'a>, draft: &mut Draft<'a>) {
    Packer::new(task, draft, Precision::Usual, ZoneOrder::BestMember, 0).fill_vacancies();
}

struct Packer<'d, 'a> {
    task: Task<'a>,
    draft: &'d mut Draft<'a>,
    load: Gauge,
    takers: ConsumerQueue<'a>,
    refilling: ConsumerQueue<'a>,
    list: Occupancy<'a>,
    seed: u64,
}

impl<'d, 'a> Packer<'d, 'a> {
    fn new(
        task: Task<'a>,
        draft: &'d mut Draft<'a>,
        precision: Precision,
        order: ZoneOrder,
        seed: u64,
    ) -> Self {
        let (topology, mut load) =
            (draft.topology, Gauge::around_shares(task, Measure::Load, precision));
        for producer in draft.producers() {
            draft
                .list(producer)
                .iter()
                .for_each(|&member| load.add(member, task.mix.demand.weight(producer)));
        }
        let takers =
            ConsumerQueue::new(topology, order, |consumer| Some(load.rank(consumer, 0, seed)));
        let refilling = ConsumerQueue::new(topology, ZoneOrder::BestMember, |_| None);
        Self { task, draft, load, takers, refilling, list: Occupancy::new(topology), seed }
    }

    fn fill_vacancies(&mut self) {
        let incomplete = self
            .draft
            .producers()
            .filter(|&producer| self.draft.list(producer).contains(&Active::VACANT));
        let interrupt = self.task.interrupt;
        for producer in self
            .task
            .in_packing_order(incomplete, self.seed)
            .into_iter()
            .take_while(|_| !interrupt.is_raised())
        {
            let producer = producer as usize;
            self.draft.occupy(&mut self.list, producer);
            while let Some(place) = self.draft.place_of(producer, Active::VACANT)
                && let Some(taker) = self.taker_for(producer, place)
            {
                self.list.add(taker);
                self.put(producer, place, taker);
            }
        }
    }

    /// Returns the first `depth` consumers that fit the list, from each of the first `zones` that
    /// have any.
    fn candidates<'q>(
        &'q self,
        queue: &'q ConsumerQueue,
        zones: usize,
        depth: usize,
    ) -> impl Iterator<Item = Active> {
        queue
            .open_zones(&self.list)
            .flat_map(|zone| {
                let fitting = zone
                    .iter()
                    .map(|rank| rank.consumer)
                    .filter(|&consumer| !self.list.excludes(consumer));
                fitting.clone().next().map(|_| fitting)
            })
            .take(zones)
            .flat_map(move |fitting| fitting.take(depth))
    }

    fn taker_for(&self, producer: usize, place: usize) -> Option<Active> {
        let weight = self.task.mix.demand.weight(producer);
        let merit = |taker: Active| {
            let pileup = self.draft.pileup_with(producer, place, taker);
            (self.load.fit(taker, weight), Reverse(self.load.gap(taker)), pileup, taker)
        };
        let (fit, .., nearest) = self.candidates(&self.takers, 1, TAKERS).map(merit).min()?;
        if fit == Fit::Within {
            return Some(nearest);
        }
        let depth = if weight > self.task.mix.demand.median { TAKERS_AT_LAST } else { 1 };
        let overflow =
            |&taker: &Active| (self.load.fit(taker, weight), Reverse(self.load.room(taker)));
        self.candidates(&self.takers, ZONES, depth).min_by_key(overflow)
    }

    /// Marks the consumers that are below their bands for refilling, and tells whether any move is
    /// still needed.
    fn needs_another_round(&mut self) -> bool {
        let topology = self.draft.topology;
        topology.consumers().for_each(|consumer| self.load.start_refilling_if_under(consumer));
        if !topology
            .consumers()
            .any(|consumer| self.load.is_refilling(consumer) || self.load.is_over(consumer))
        {
            return false;
        }
        let rank = |consumer| self.load.rank(consumer, 0, self.seed);
        self.takers =
            ConsumerQueue::new(topology, ZoneOrder::BestMember, |consumer| Some(rank(consumer)));
        let if_refilling = |consumer| self.load.is_refilling(consumer).then(|| rank(consumer));
        self.refilling = ConsumerQueue::new(topology, ZoneOrder::BestMember, if_refilling);
        true
    }

    /// Makes the best swap that a list needs, if it is within the limit. Returns whether it made
    /// one.
    fn swap(&mut self, producer: usize, limit: Fit) -> bool {
        let (weight, mut best) = (self.task.mix.demand.weight(producer), None);
        for place in 1..self.draft.topology.fanout {
            let giver = self.draft.list(producer)[place];
            let is_over = !giver.is_vacant() && self.load.is_over(giver);
            let may_give = self.refilling.first().is_some()
                && !giver.is_vacant()
                && (limit != Fit::Within || self.load.can_spare(giver, weight));
            if !is_over && !may_give {
                continue;
            }
            self.draft.occupy_without(giver, &mut self.list, producer);
            let takers = self.candidates(&self.takers, if is_over { ZONES } else { 0 }, TAKERS);
            for taker in self.candidates(&self.refilling, ZONES, TAKERS).chain(takers) {
                let Some(fit) =
                    self.load.judge_move(giver, taker, weight).filter(|&fit| fit <= limit)
                else {
                    continue;
                };
                let gain = self.load.gap(taker) - self.load.gap(giver);
                let option = (
                    fit,
                    Reverse(gain),
                    self.draft.pileup_with(producer, place, taker),
                    place,
                    taker,
                );
                best = Some(best.map_or(option, |best| option.min(best)));
            }
        }
        best.map(|(.., place, taker)| self.put(producer, place, taker)).is_some()
    }

    fn put(&mut self, producer: usize, place: usize, taker: Active) {
        let (leaver, weight) =
            (self.draft.put(producer, place, taker), self.task.mix.demand.weight(producer));
        for (consumer, change) in [(leaver, -weight), (taker, weight)] {
            if !consumer.is_vacant() {
                let was_refilling = self.load.is_refilling(consumer);
                self.load.add(consumer, change);
                let rank = self.load.rank(consumer, 0, self.seed);
                self.takers.set(consumer, Some(rank));
                if was_refilling {
                    self.refilling.set(consumer, self.load.is_refilling(consumer).then_some(rank));
                }
            }
        }
    }
}
