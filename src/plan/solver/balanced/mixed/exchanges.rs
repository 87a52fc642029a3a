//! Relieves the consumers that still lead too much once no single move helps.
//!
//! Two producers that are each most of a share fit nowhere else as they are. So one of them goes to
//! another consumer of the same site, in exchange for some lighter ones. Each exchange lowers the
//! total weight above the bands, so the search ends.

use std::cmp::Reverse;

use super::gauge::Gauge;
use super::task::Task;
use crate::plan::model::{Active, Measure, PerActive};
use crate::plan::solver::balanced::Precision;
use crate::plan::solver::balanced::consumer_queue::{ConsumerQueue, ZoneOrder};

/// This many of a site's neediest consumers are compared as partners.
const PARTNERS: usize = 32;
/// This many of a consumer's producers are considered on either side of an exchange.
const PRODUCERS: usize = 16;
/// Each list that an exchange changes must take at least one part in this many off the share.
const PARTS_PER_LIST: i64 = 100;

pub fn relieve(task: Task, primaries: &mut [Active]) {
    let mut led = Gauge::around_shares(task, Measure::Primaries, Precision::Measured);
    for (producer, &primary) in primaries.iter().enumerate() {
        led.add(primary, task.mix.demand.weight(producer));
    }
    let mut overloaded =
        Vec::from_iter(task.model.topology.consumers().filter(|&it| led.is_over(it)));
    if overloaded.is_empty() {
        return;
    }
    overloaded.sort_by_key(|&consumer| led.room(consumer));
    let mut search = ExchangeSearch::new(task, led, primaries);
    for giver in overloaded.into_iter().take_while(|_| !task.interrupt.is_raised()) {
        while let Some(exchange) = search.best_for(giver) {
            search.make(exchange);
        }
    }
}

struct ExchangeSearch<'a, 'p> {
    task: Task<'a>,
    primaries: &'p mut [Active],
    led: Gauge,
    /// The producers that each consumer leads and may give up, the heaviest first.
    movable: PerActive<Vec<usize>>,
    partners: ConsumerQueue<'a>,
}

struct Exchange {
    given: usize,
    partner: Active,
    taken: Vec<usize>,
    /// The giver is this much less above its band afterwards.
    relief: i64,
}

impl Exchange {
    fn relief_per_list(&self) -> i64 {
        self.relief / (1 + self.taken.len() as i64)
    }
}

impl<'a, 'p> ExchangeSearch<'a, 'p> {
    fn new(task: Task<'a>, led: Gauge, primaries: &'p mut [Active]) -> Self {
        let mut movable = PerActive::filled(Vec::new(), task.model.topology.len());
        let unpinned = (0..primaries.len()).filter(|&it| task.model.rules.pin(it).is_none());
        for producer in task.in_packing_order(unpinned, 0).into_iter().map(|it| it as usize) {
            if let Some(producers) = movable.get_mut(primaries[producer]) {
                producers.push(producer);
            }
        }
        let rank = |consumer| Some(led.rank(consumer, 0, 0));
        let partners = ConsumerQueue::new(&task.mix.demand.sites, ZoneOrder::BestMember, rank);
        Self { task, primaries, led, movable, partners }
    }

    fn weight(&self, producer: usize) -> i64 {
        self.task.mix.demand.weight(producer)
    }

    /// Returns the heaviest of a consumer's producers that may have another as their primary.
    fn movable_to(&self, from: Active, to: Active) -> impl Iterator<Item = usize> {
        let may_move = move |&producer: &usize| self.task.model.rules.barred(producer) != Some(to);
        self.movable[from].iter().copied().filter(may_move).take(PRODUCERS)
    }

    fn best_for(&self, giver: Active) -> Option<Exchange> {
        if !self.led.is_over(giver) {
            return None;
        }
        let partners = self.partners.members(self.task.mix.demand.sites.zone_of(giver));
        let exchanges =
            partners.take(PARTNERS).filter(|&it| self.led.room(it) > 0).flat_map(|partner| {
                self.movable_to(giver, partner)
                    .filter_map(move |given| self.exchange(giver, given, partner))
            });
        let least_relief = self.task.mix.share(Measure::Primaries, giver) / PARTS_PER_LIST;
        exchanges
            .max_by_key(Exchange::relief_per_list)
            .filter(|it| it.relief_per_list() > least_relief)
    }

    /// Finds what a partner must hand back to take a producer, and yet stay within its band.
    fn exchange(&self, giver: Active, given: usize, partner: Active) -> Option<Exchange> {
        let (excess, room) = (-self.led.room(giver), self.led.room(partner));
        // Handing back so much that less than this passes would not be worth the lists.
        let least_passed = excess.min(room / 2).max(1);
        let (mut passed, mut taken) = (self.weight(given), Vec::new());
        for producer in self.movable_to(partner, giver) {
            if passed > room && passed - self.weight(producer) >= least_passed {
                passed -= self.weight(producer);
                taken.push(producer);
            }
        }
        (passed <= room).then(|| Exchange { given, partner, taken, relief: passed.min(excess) })
    }

    fn make(&mut self, Exchange { given, partner, taken, .. }: Exchange) {
        let giver = self.primaries[given];
        self.hand_over(given, partner);
        taken.into_iter().for_each(|producer| self.hand_over(producer, giver));
    }

    fn hand_over(&mut self, producer: usize, taker: Active) {
        let giver = std::mem::replace(&mut self.primaries[producer], taker);
        let demand = &self.task.mix.demand;
        self.movable[giver].retain(|&other| other != producer);
        self.movable[taker].push(producer);
        self.movable[taker].sort_by_key(|&it| Reverse(demand.weight(it)));
        for (consumer, sign) in [(giver, -1), (taker, 1)] {
            self.led.add(consumer, sign * demand.weight(producer));
            self.partners.set(consumer, Some(self.led.rank(consumer, 0, 0)));
        }
    }
}
