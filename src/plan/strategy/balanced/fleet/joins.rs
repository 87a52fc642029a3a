//! Mends lists without rebalancing. One that needs a primary gets a local one wherever the bound
//! allows, and no other list changes.

use std::cmp::Reverse;

use super::super::consumer_queue::{ConsumerQueue, Rank, ZoneOrder};
use super::super::draft::Draft;
use super::super::list_order;
use super::gauge::Gauge;
use super::leads::place_for;
use super::{Leeway, Task, failovers};
use crate::plan::model::{Active, Measure, Occupancy};

/// How many of a site's consumers are tried for one with room, and how many sites.
const TAKERS: usize = 64;
const SITES: usize = 4;

pub fn mend<'a>(task: Task<'a>, relocated: &[usize]) -> Draft<'a> {
    let (demand, mut draft) = (&task.fleet.demand, task.draft(&[]));
    let is_astray = |producer: usize, primary| {
        demand.home(producer).is_some() && !demand.is_local(producer, primary)
    };
    let needs_primary = |&producer: &usize| match draft.list(producer)[0] {
        Active::VACANT => true,
        primary => relocated.binary_search(&producer).is_ok() && is_astray(producer, primary),
    };
    let waiting = task.in_packing_order(draft.producers().filter(needs_primary), 0);
    if !waiting.is_empty() {
        let mut seating = Seating::new(task, &draft);
        // Those with a home go first, so that nobody else takes the room there.
        let (homed, others): (Vec<_>, Vec<_>) = waiting
            .iter()
            .map(|&producer| producer as usize)
            .partition(|&producer| demand.home(producer).is_some());
        let unseated: Vec<_> = homed
            .into_iter()
            .filter(|&producer| !seating.seat_at_home(&mut draft, producer))
            .collect();
        unseated
            .into_iter()
            .chain(others)
            .for_each(|producer| seating.seat_anywhere(&mut draft, producer));
    }
    failovers::mend(task, &mut draft);
    for producer in draft.until_interrupted() {
        if draft.is_changed(producer) && !draft.list(producer).contains(&Active::VACANT) {
            list_order::choose_second(&mut draft, producer);
        }
    }
    draft
}

struct Seating<'a> {
    task: Task<'a>,
    led: Gauge,
    load: Gauge,
    /// The consumers that are below their bound, by site.
    takers: ConsumerQueue<'a>,
    list: Occupancy<'a>,
}

impl<'a> Seating<'a> {
    fn new(task: Task<'a>, draft: &Draft<'a>) -> Self {
        let [mut led, mut load] = [Measure::Primaries, Measure::Load]
            .map(|measure| Gauge::around_shares(task, measure, Leeway::Usual));
        for producer in draft.producers() {
            let (list, weight) = (draft.list(producer), task.fleet.demand.weight(producer));
            led.add(list[0], weight);
            list.iter().for_each(|&member| load.add(member, weight));
        }
        let rank = |consumer| rank(task, &led, &load, consumer);
        let takers = ConsumerQueue::new(&task.fleet.demand.sites, ZoneOrder::BestMember, rank);
        Self { task, led, load, takers, list: Occupancy::new(draft.topology) }
    }

    fn seat_at_home(&mut self, draft: &mut Draft, producer: usize) -> bool {
        let home = self.task.fleet.demand.home(producer);
        self.list.reset_to(draft.list(producer));
        let taker = self.best(draft, producer, home.into_iter(), |taker| {
            self.task.fleet.demand.is_local(producer, taker)
        });
        taker.map(|taker| self.seat(draft, producer, taker)).is_some()
    }

    fn seat_anywhere(&mut self, draft: &mut Draft, producer: usize) {
        if !draft.list(producer)[0].is_vacant() {
            return;
        }
        self.list.reset_to(draft.list(producer));
        let taker =
            self.best(draft, producer, self.takers.zones().take(SITES), |_| true).or_else(|| {
                // The producer weighs more than anyone has room for.
                let near = self
                    .takers
                    .zones()
                    .take(SITES)
                    .flat_map(|site| self.takers.members(site).take(TAKERS));
                let fitting =
                    near.filter(|&taker| self.list.admits(taker) || self.list.holds(taker));
                fitting.max_by_key(|&taker| (self.led.gap(taker), Reverse(taker)))
            });
        taker.into_iter().for_each(|taker| self.seat(draft, producer, taker));
    }

    /// The consumer with room for a producer that is furthest below its share. A valid list keeps
    /// all its members if it can.
    fn best(
        &self,
        draft: &Draft,
        producer: usize,
        sites: impl Iterator<Item = usize>,
        is_wanted: impl Fn(Active) -> bool,
    ) -> Option<Active> {
        let (list, fleet) = (draft.list(producer), self.task.fleet);
        let has_room = |&taker: &Active| {
            self.led.held(taker) + fleet.demand.weight(producer) <= fleet.targets[taker].bound
        };
        let is_relocating = !list[0].is_vacant();
        let members = list
            .iter()
            .copied()
            .filter(|&member| !member.is_vacant() && is_wanted(member))
            .filter(has_room);
        let newcomers = sites.filter_map(|site| {
            self.takers
                .members(site)
                .take(TAKERS)
                .filter(has_room)
                .find(|&taker| is_relocating || self.list.admits(taker))
        });
        let is_a_move = |taker| is_relocating && !self.list.holds(taker);
        newcomers
            .chain(members)
            .min_by_key(|&taker| (is_a_move(taker), Reverse(self.led.gap(taker))))
    }

    fn seat(&mut self, draft: &mut Draft, producer: usize, taker: Active) {
        let (unseated, weight) = (draft.list(producer)[0], self.task.fleet.demand.weight(producer));
        let place = place_for(draft, &self.load, &self.list, producer, taker);
        let leaver = draft.put(producer, place, taker);
        draft.promote(producer, place, 0);
        for (gauge, loser) in [(&mut self.led, unseated), (&mut self.load, leaver)] {
            gauge.add(loser, -weight);
            gauge.add(taker, weight);
        }
        for consumer in [taker, unseated].into_iter().filter(|consumer| !consumer.is_vacant()) {
            self.takers.set(consumer, rank(self.task, &self.led, &self.load, consumer));
        }
    }
}

fn rank(task: Task, led: &Gauge, load: &Gauge, consumer: Active) -> Option<Rank> {
    (led.held(consumer) < task.fleet.targets[consumer].bound)
        .then(|| led.rank(consumer, load.gap(consumer), 0))
}
