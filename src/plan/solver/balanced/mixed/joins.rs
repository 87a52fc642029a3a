//! Mends lists without rebalancing. A list that needs a primary gets a local one wherever the bound
//! allows, and no other list changes.

use std::cmp::Reverse;

use super::failovers;
use super::gauge::Gauge;
use super::leads::place_for;
use super::task::Task;
use crate::plan::model::{Active, Measure, Occupancy};
use crate::plan::solver::balanced::consumer_queue::{ConsumerQueue, Rank, ZoneOrder};
use crate::plan::solver::balanced::draft::Draft;
use crate::plan::solver::balanced::{Precision, list_order};

/// This many of a site's consumers are tried in the search for one with room.
const TAKERS: usize = 64;
/// This many sites are tried for a producer that gets no primary at home.
const SITES: usize = 4;

pub fn mend<'a>(task: Task<'a>, relocated: &[usize]) -> Draft<'a> {
    let (demand, mut draft) = (&task.mix.demand, task.draft(&[]));
    let is_remote = |producer: usize, primary| {
        demand.home(producer).is_some() && !demand.is_local(producer, primary)
    };
    let needs_primary = |&producer: &usize| match draft.list(producer)[0] {
        Active::VACANT => true,
        primary => relocated.binary_search(&producer).is_ok() && is_remote(producer, primary),
    };
    let waiting = task.in_packing_order(draft.producers().filter(needs_primary), 0);
    if !waiting.is_empty() {
        let mut filler = PrimaryFiller::new(task, &draft);
        // Those with a home go first, so that nobody else takes the room there.
        let (homed, others): (Vec<_>, Vec<_>) = waiting
            .iter()
            .map(|&producer| producer as usize)
            .partition(|&producer| demand.home(producer).is_some());
        let left_over: Vec<_> = homed
            .into_iter()
            .filter(|&producer| !filler.give_local_primary(&mut draft, producer))
            .collect();
        left_over
            .into_iter()
            .chain(others)
            .for_each(|producer| filler.give_any_primary(&mut draft, producer));
    }
    failovers::mend(task, &mut draft);
    for producer in draft.until_interrupted() {
        if draft.is_changed(producer) && !draft.list(producer).contains(&Active::VACANT) {
            list_order::choose_second(&mut draft, producer);
        }
    }
    draft
}

struct PrimaryFiller<'a> {
    task: Task<'a>,
    led: Gauge,
    load: Gauge,
    /// The consumers that are below their bound, by site.
    takers: ConsumerQueue<'a>,
    list: Occupancy<'a>,
}

impl<'a> PrimaryFiller<'a> {
    fn new(task: Task<'a>, draft: &Draft<'a>) -> Self {
        let [mut led, mut load] = [Measure::Primaries, Measure::Load]
            .map(|measure| Gauge::around_shares(task, measure, Precision::Usual));
        for producer in draft.producers() {
            let (list, weight) = (draft.list(producer), task.mix.demand.weight(producer));
            led.add(list[0], weight);
            list.iter().for_each(|&member| load.add(member, weight));
        }
        let rank = |consumer| rank(task, &led, &load, consumer);
        let takers = ConsumerQueue::new(&task.mix.demand.sites, ZoneOrder::BestMember, rank);
        Self { task, led, load, takers, list: Occupancy::new(draft.topology) }
    }

    fn give_local_primary(&mut self, draft: &mut Draft, producer: usize) -> bool {
        let home = self.task.mix.demand.home(producer);
        draft.occupy(&mut self.list, producer);
        let taker = self.best(draft, producer, home.into_iter(), |taker| {
            self.task.mix.demand.is_local(producer, taker)
        });
        taker.map(|taker| self.make_primary(draft, producer, taker)).is_some()
    }

    fn give_any_primary(&mut self, draft: &mut Draft, producer: usize) {
        if !draft.list(producer)[0].is_vacant() {
            return;
        }
        draft.occupy(&mut self.list, producer);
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
        taker.into_iter().for_each(|taker| self.make_primary(draft, producer, taker));
    }

    /// Finds the consumer furthest below its share that has room for a producer. A valid list keeps
    /// all its members if it can.
    fn best(
        &self,
        draft: &Draft,
        producer: usize,
        sites: impl Iterator<Item = usize>,
        is_wanted: impl Fn(Active) -> bool,
    ) -> Option<Active> {
        let (list, mix) = (draft.list(producer), self.task.mix);
        let has_room = |&taker: &Active| {
            self.led.held(taker) + mix.demand.weight(producer) <= mix.targets[taker].bound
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
                .filter(|&taker| self.task.model.rules.barred(producer) != Some(taker))
                .find(|&taker| is_relocating || self.list.admits(taker))
        });
        let is_a_move = |taker| is_relocating && !self.list.holds(taker);
        newcomers
            .chain(members)
            .min_by_key(|&taker| (is_a_move(taker), Reverse(self.led.gap(taker))))
    }

    fn make_primary(&mut self, draft: &mut Draft, producer: usize, taker: Active) {
        let (old_primary, weight) =
            (draft.list(producer)[0], self.task.mix.demand.weight(producer));
        let place = place_for(draft, &self.load, &self.list, producer, taker);
        let leaver = draft.put(producer, place, taker);
        draft.promote(producer, place, 0);
        for (gauge, loser) in [(&mut self.led, old_primary), (&mut self.load, leaver)] {
            gauge.add(loser, -weight);
            gauge.add(taker, weight);
        }
        for consumer in [taker, old_primary].into_iter().filter(|consumer| !consumer.is_vacant()) {
            self.takers.set(consumer, rank(self.task, &self.led, &self.load, consumer));
        }
    }
}

fn rank(task: Task, led: &Gauge, load: &Gauge, consumer: Active) -> Option<Rank> {
    (led.held(consumer) < task.mix.targets[consumer].bound)
        .then(|| led.rank(consumer, load.gap(consumer), 0))
}
