//! Chooses every list's primary: local wherever the bounds allow, and the cheapest changes first.
//!
//! First the lists without a primary get one. Then primaries are handed over until no site and no
//! consumer is off its share. Both stages go through the lists several times, and accept a higher
//! price each time.

use std::cmp::Reverse;

use super::gauge::{Fit, Gauge};
use super::task::Task;
use crate::plan::model::{Active, Demand, Measure, Occupancy};
use crate::plan::solver::balanced::Precision;
use crate::plan::solver::balanced::consumer_queue::{ConsumerQueue, ZoneOrder};
use crate::plan::solver::balanced::draft::Draft;

/// This many of a site's neediest consumers are compared for a list.
const TAKERS: usize = 4;
/// This many are compared for a list that fits none of those.
const TAKERS_AT_LAST: usize = 48;
const FOREIGN_SITES: usize = 2;

/// What a new primary costs the fleet, the weightiest part first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Price {
    fit: Fit,
    /// The moves beyond those that the loads ask for anyway.
    extra_moves: u8,
    changes_a_list: bool,
}

impl Price {
    const ANY: Self = Self { fit: Fit::Overflows, extra_moves: u8::MAX, changes_a_list: true };

    fn rising() -> impl Iterator<Item = Self> {
        let within =
            |(extra_moves, changes_a_list)| Self { fit: Fit::Within, extra_moves, changes_a_list };
        [(0, false), (0, true), (1, true), (2, true)].map(within).into_iter().chain([Self::ANY])
    }
}

/// Returns a primary for each list of the draft, which must hold the old members that are still
/// valid.
pub fn choose<'a>(
    task: Task<'a>,
    draft: Draft<'a>,
    led: Gauge,
    precision: Precision,
    seed: u64,
) -> Vec<Active> {
    let mut search = PrimarySearch::new(task, draft, led, precision, seed);
    let without_primary =
        search.draft.producers().filter(|&producer| search.primaries[producer].is_vacant());
    let mut waiting = task.in_packing_order(without_primary, seed);
    for limit in Price::rising() {
        waiting.retain(|&producer| {
            !task.interrupt.is_raised() && !search.improve(producer as usize, limit)
        });
    }
    let mut order = Vec::new();
    while search.needs_another_round() && !task.interrupt.is_raised() {
        if order.is_empty() {
            order = task.in_packing_order(search.draft.producers(), seed);
        }
        let mut has_moved = false;
        for limit in Price::rising() {
            for &producer in order.iter().take_while(|_| !task.interrupt.is_raised()) {
                has_moved |= search.improve(producer as usize, limit);
            }
        }
        if !has_moved {
            break;
        }
    }
    search.primaries
}

struct PrimarySearch<'a> {
    task: Task<'a>,
    demand: &'a Demand,
    /// The draft is kept in step with the primaries, so that the price of the next one is known.
    draft: Draft<'a>,
    primaries: Vec<Active>,
    led: Gauge,
    load: Gauge,
    takers: ConsumerQueue<'a>,
    refilling: ConsumerQueue<'a>,
    /// The weight of each site's own producers that have no primary yet.
    expected: Vec<i64>,
    /// Two sites count as even while they differ by no more than this and a producer's weight.
    slack: i64,
    list: Occupancy<'a>,
    seed: u64,
}

impl<'a> PrimarySearch<'a> {
    fn new(
        task: Task<'a>,
        draft: Draft<'a>,
        mut led: Gauge,
        precision: Precision,
        seed: u64,
    ) -> Self {
        let demand = &task.mix.demand;
        let mut load = match demand.is_weighted {
            true => Gauge::around_shares(task, Measure::Load, precision),
            false => Gauge::between_floor_and_ceiling(task),
        };
        let mut expected = vec![0; demand.sites.zone_members.len()];
        let keep = |producer| {
            let (list, weight) = (draft.list(producer), demand.weight(producer));
            list.iter().for_each(|&member| load.add(member, weight));
            if task.may_keep(producer, list[0]) {
                led.add(list[0], weight);
                return list[0];
            }
            demand.home(producer).into_iter().for_each(|home| expected[home] += weight);
            Active::VACANT
        };
        let primaries = draft.producers().map(keep).collect();
        let rank = |consumer| Some(led.rank(consumer, load.gap(consumer), seed));
        Self {
            takers: ConsumerQueue::new(&demand.sites, ZoneOrder::TotalGap, rank),
            refilling: ConsumerQueue::new(&demand.sites, ZoneOrder::BestMember, |_| None),
            slack: slack_between_sites(demand, precision),
            list: Occupancy::new(draft.topology),
            task,
            demand,
            draft,
            primaries,
            led,
            load,
            expected,
            seed,
        }
    }

    fn site_gap(&self, site: usize) -> i64 {
        let outsiders = self.task.model.outsiders(site);
        self.takers.total_gap(site) + outsiders.share - outsiders.led - self.expected[site]
    }

    /// Marks the consumers that are below their bands for refilling, and tells whether any move is
    /// still needed.
    fn needs_another_round(&mut self) -> bool {
        let gaps = (0..self.expected.len()).map(|site| self.site_gap(site));
        let mut is_uneven = gaps
            .clone()
            .max()
            .zip(gaps.min())
            .is_some_and(|(most, least)| most - least >= self.demand.lightest);
        for consumer in self.draft.topology.consumers() {
            let was_refilling = self.led.is_refilling(consumer);
            self.led.start_refilling_if_under(consumer);
            if self.led.is_refilling(consumer) || was_refilling {
                self.rerank(consumer);
            }
            is_uneven |= self.led.is_refilling(consumer) || self.led.is_over(consumer);
        }
        is_uneven
    }

    fn rerank(&mut self, consumer: Active) {
        let rank = self.led.rank(consumer, self.load.gap(consumer), self.seed);
        self.takers.set(consumer, Some(rank));
        if self.refilling.first().is_some() || self.led.is_refilling(consumer) {
            self.refilling.set(consumer, self.led.is_refilling(consumer).then_some(rank));
        }
    }

    /// Returns the site that a producer counts toward.
    fn site_of(&self, producer: usize) -> Option<usize> {
        self.demand
            .sites
            .zone
            .get(self.primaries[producer])
            .map(|&site| site as usize)
            .or(self.demand.home(producer))
    }

    /// Tells whether a producer's move to this site would even the sites out. Going home wins a
    /// tie.
    fn may_enter(&self, producer: usize, site: usize, limit: Price) -> bool {
        let (home, weight, is_full) = (
            self.demand.home(producer),
            self.demand.weight(producer),
            &self.task.mix.targets.is_full,
        );
        let is_homeward = home == Some(site);
        if !is_homeward && (is_full[site] || home.is_some_and(|home| !is_full[home])) {
            return false;
        }
        let (from, gap) =
            (self.site_of(producer).map(|from| self.site_gap(from)), self.site_gap(site));
        match from {
            None => gap >= weight || limit == Price::ANY,
            Some(from) if self.primaries[producer].is_vacant() => gap >= weight && -from >= weight,
            Some(from) => gap - from + i64::from(is_homeward) > weight + self.slack,
        }
    }

    /// Gives a list a better primary, if there is one within the limit.
    fn improve(&mut self, producer: usize, limit: Price) -> bool {
        if self.task.model.rules.pin(producer).is_some() || !self.may_improve(producer, limit) {
            return false;
        }
        self.draft.occupy(&mut self.list, producer);
        let choice = self.cheapest(producer, limit);
        choice.map(|(taker, place)| self.make_primary(producer, taker, place)).is_some()
    }

    /// Tells whether a list might get a better primary. This quick test spares most lists the
    /// search.
    fn may_improve(&self, producer: usize, limit: Price) -> bool {
        let (primary, weight) = (self.primaries[producer], self.demand.weight(producer));
        let Some(&site) = self.demand.sites.zone.get(primary) else { return true };
        let site = site as usize;
        let neediest = self.refilling.members(site).next();
        let is_wanted =
            neediest.is_some_and(|taker| self.led.gap(taker) - self.led.gap(primary) > weight);
        let may_leave = || {
            let roomiest = self.takers.zones().next().map_or(0, |site| self.takers.total_gap(site));
            roomiest - self.site_gap(site) >= weight + self.slack
        };
        (self.led.gap(primary) < 0 || limit == Price::ANY)
            && (is_wanted || self.led.is_over(primary) || may_leave())
    }

    /// Finds the cheapest new primary, and the place in the list that it has or would take.
    fn cheapest(&self, producer: usize, limit: Price) -> Option<(Active, usize)> {
        let (primary, own) = (self.primaries[producer], self.site_of(producer));
        let is_open = |&site: &usize| Some(site) != own && !self.task.mix.targets.is_full[site];
        let is_bound =
            self.demand.home(producer).is_some_and(|home| !self.task.mix.targets.is_full[home]);
        let foreign =
            self.takers.zones().filter(is_open).take(if is_bound { 0 } else { FOREIGN_SITES });
        let others =
            self.demand.home(producer).filter(|&home| Some(home) != own).into_iter().chain(foreign);
        let sites =
            own.into_iter().chain(others.filter(|&site| self.may_enter(producer, site, limit)));
        let takers = |site| {
            let needs_a_look =
                primary.is_vacant() || Some(site) != own || self.led.is_over(primary);
            let depth = if limit == Price::ANY && self.demand.is_weighted {
                TAKERS_AT_LAST
            } else {
                TAKERS
            };
            self.refilling
                .members(site)
                .take(TAKERS)
                .chain(self.takers.members(site).take(if needs_a_look { depth } else { 0 }))
        };
        let members =
            self.draft.list(producer).iter().copied().filter(|member| !member.is_vacant());
        let options = members
            .chain(sites.flat_map(takers))
            .filter_map(|taker| Some((self.fit(producer, taker, limit)?, taker)));

        let mut best = None;
        for (fit, taker) in options.filter(|&(fit, _)| fit <= limit.fit) {
            let place = place_for(&self.draft, &self.load, &self.list, producer, taker);
            let price = self.price(producer, taker, place, fit);
            let option =
                (price, Reverse(self.led.gap(taker)), self.draft.pileup_with(producer, 0, taker));
            if price <= limit && best.is_none_or(|(best, _, _)| option < best) {
                best = Some((option, taker, place));
            }
        }
        best.map(|(_, taker, place)| (taker, place))
    }

    /// Returns `None` if this consumer must not become the producer's primary.
    fn fit(&self, producer: usize, taker: Active, limit: Price) -> Option<Fit> {
        let (primary, weight, site) = (
            self.primaries[producer],
            self.demand.weight(producer),
            self.demand.sites.zone_of(taker),
        );
        let stays_in_site = self.site_of(producer) == Some(site);
        let is_barred = self.task.model.rules.barred(producer) == Some(taker);
        if taker == primary || is_barred || !stays_in_site && !self.may_enter(producer, site, limit)
        {
            None
        } else if primary.is_vacant() {
            Some(self.led.fit(taker, weight))
        } else {
            self.led
                .judge_move(primary, taker, weight)
                .or((!stays_in_site).then_some(Fit::Overflows))
        }
    }

    fn price(&self, producer: usize, taker: Active, place: usize, fit: Fit) -> Price {
        let (leaver, weight) = (self.draft.list(producer)[place], self.demand.weight(producer));
        let is_changed = self.draft.is_changed(producer);
        if leaver == taker {
            return Price { fit, extra_moves: 0, changes_a_list: !is_changed };
        }
        let overloads = self.load.fit(taker, weight) != Fit::Within;
        let starves = !leaver.is_vacant() && !self.load.can_spare(leaver, weight);
        let extra_moves = u8::from(overloads) + u8::from(starves);
        Price { fit, extra_moves, changes_a_list: !is_changed && extra_moves > 0 }
    }

    fn make_primary(&mut self, producer: usize, taker: Active, place: usize) {
        let weight = self.demand.weight(producer);
        let old_primary = std::mem::replace(&mut self.primaries[producer], taker);
        if let Some(home) = self.demand.home(producer).filter(|_| old_primary.is_vacant()) {
            self.expected[home] -= weight;
        }
        let leaver = self.draft.put(producer, place, taker);
        self.draft.promote(producer, place, 0);
        for (gauge, loser) in [(&mut self.led, old_primary), (&mut self.load, leaver)] {
            gauge.add(loser, -weight);
            gauge.add(taker, weight);
        }
        self.rerank(taker);
        for loser in
            [old_primary, leaver].into_iter().filter(|&loser| !loser.is_vacant() && loser != taker)
        {
            self.rerank(loser);
        }
    }
}

fn slack_between_sites(demand: &Demand, precision: Precision) -> i64 {
    let of_one_site = demand.total / demand.by_site.len().max(1) as i64;
    let wanted = match precision {
        Precision::Least | Precision::Usual => 0,
        Precision::Absorbing(weight) => weight.min(demand.allowed_drift(of_one_site)),
        Precision::Measured => of_one_site / 16,
    };
    wanted.min(demand.heaviest - demand.lightest)
}

/// What a place in a list is to a new primary, the best first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    ItsOwn,
    Vacant,
    Replaceable { gap: i64 },
    BreaksTheSpread { gap: i64 },
}

/// Returns the place that `taker` has in a list, or else the one that it would take: a vacancy, or
/// that of the most loaded member which it can replace.
pub fn place_for(
    draft: &Draft,
    load: &Gauge,
    occupancy: &Occupancy,
    producer: usize,
    taker: Active,
) -> usize {
    let (list, zone) = (draft.list(producer), draft.topology.zone_of(taker));
    let has_room = occupancy.has_room_in(zone);
    let merit = |&place: &usize| match list[place] {
        member if member == taker => Place::ItsOwn,
        Active::VACANT if has_room => Place::Vacant,
        Active::VACANT => Place::BreaksTheSpread { gap: 0 },
        member if has_room || draft.topology.zone_of(member) == zone => {
            Place::Replaceable { gap: load.gap(member) }
        }
        member => Place::BreaksTheSpread { gap: load.gap(member) },
    };
    (0..list.len()).min_by_key(merit).unwrap_or(0)
}
