//! Counts what every consumer has, and finds the lists that a change may need.

use itertools::{Itertools, chain};

use super::Region;
use crate::plan::Roster;
use crate::plan::model::{
    Active, Demand, Groups, Holding, Measure, Model, Outsiders, PerActive, Position, Rest, Shares,
    scramble,
};

/// How many more givers and takers a region has than the moves need.
const SPARE: usize = 8;
/// No more than one list in so many is in a region.
const LISTS_FOR_A_REGION: usize = 4;
const FEW_ZONES: usize = 8;

pub struct Survey<'a> {
    lists: &'a Roster,
    model: &'a Model,
    holdings: PerActive<Holding>,
    /// The weight of the places that nobody holds.
    vacant: i64,
    /// The producers with such a place, or with a primary that may not lead them.
    unsettled: Vec<usize>,
    /// The producers that have a home and no primary there, each after that home.
    away: Vec<(usize, usize)>,
}

impl<'a> Survey<'a> {
    pub fn of(lists: &'a Roster, model: &'a Model) -> Self {
        let number = model.topology.numbering();
        let mut holdings = PerActive::filled(Holding::default(), model.topology.len());
        let (mut vacant, mut unsettled, mut away) = (0, Vec::new(), Vec::new());
        lists.rows().enumerate().for_each(|(producer, (_, list))| {
            let (weight, vacant_before) = (model.weight(producer), vacant);
            for (place, &member) in list.iter().enumerate() {
                match holdings.get_mut(number(member)) {
                    Some(holding) => holding.add(place, weight),
                    None => vacant += weight,
                }
            }
            let mut is_settled = vacant == vacant_before;
            if let Some(fleet) = &model.fleet {
                let primary = number(list[0]);
                if primary.is_vacant() || !fleet.demand.is_local(producer, primary) {
                    is_settled = is_settled && fleet.may_lead(producer, primary);
                    away.extend(fleet.demand.home(producer).map(|home| (home, producer)));
                }
            }
            unsettled.extend((!is_settled).then_some(producer));
        });
        Self { lists, model, holdings, vacant, unsettled, away }
    }

    /// The lists of the consumers that have changed or are off their shares, and of those best
    /// placed to make up for that. `None` if they are not few.
    pub fn region_around(&self, mut core: Vec<Active>) -> Option<Region> {
        let topology = &self.model.topology;
        let is_off = |&it: &Active| Measure::BOTH.iter().any(|&by| self.miss(by, it) != 0);
        core.extend(topology.consumers().filter(is_off));
        let core = Vec::from_iter(core.into_iter().sorted_unstable().dedup());
        let misses = core.iter().map(|&consumer| self.miss(Measure::Load, consumer));
        let (lack, excess) = misses.fold((0, self.vacant), |(lack, excess), miss| {
            (lack + miss.max(0), excess - miss.min(0))
        });
        let fewest_moves = (lack.max(excess) / Demand::UNIT) as usize;

        let usual = self.model.fleet.as_ref().map_or(Demand::UNIT, |fleet| fleet.demand.median);
        let gaps = core.iter().map(|&consumer| self.gap(Measure::Load, consumer).abs());
        let moves = (gaps.sum::<i64>().max(self.vacant) / usual) as usize;
        (moves + core.len() <= topology.len() / LISTS_FOR_A_REGION).then_some(())?;
        let holders = self.holders_of(core.iter().copied().chain(self.helpers(&core, moves)));
        let producers = chain!(holders, self.unsettled.clone(), self.homecomers(&core, moves));
        let producers = Vec::from_iter(producers.sorted().dedup());
        (producers.len() <= self.lists.len() / LISTS_FOR_A_REGION).then_some(())?;
        let fewest_moves = self.model.fleet.is_none().then_some(fewest_moves);
        Some(Region { fewest_moves, ..self.region_of(producers, core) })
    }

    /// A consumer's share minus what it has.
    fn gap(&self, measure: Measure, consumer: Active) -> i64 {
        self.model.share(measure, consumer) - self.holdings[consumer][measure]
    }

    /// How much more a consumer must have for the promises to hold; negative if it must have less.
    fn miss(&self, measure: Measure, consumer: Active) -> i64 {
        let (least, most) = self.model.promised(measure, consumer).into_inner();
        let amount = self.holdings[consumer][measure];
        amount.clamp(least, most) - amount
    }

    /// Those furthest below and above each share, in each circle.
    fn helpers(&self, core: &[Active], moves: usize) -> Vec<Active> {
        let (topology, mut helpers) = (&self.model.topology, Vec::new());
        for (circle, measure) in self.circles(core).into_iter().cartesian_product(Measure::BOTH) {
            // As in the planner, of equals one with few primaries gives a place and takes a primary.
            let (count, sign) = match measure {
                Measure::Load => (moves + SPARE, -1),
                Measure::Primaries => (moves / topology.fanout + SPARE, 1),
            };
            let needs = Vec::from_iter(circle.iter().map(|&consumer| {
                let other = sign * self.gap(measure.other(), consumer);
                let draw = scramble((topology.len() as u64) << 32 | consumer.index() as u64);
                (self.gap(measure, consumer), other, draw as u32, consumer)
            }));
            let givers = needs.iter().k_smallest_relaxed(count);
            let takers = needs.iter().k_largest_relaxed(count);
            helpers.extend(givers.chain(takers).map(|&(.., consumer)| consumer));
        }
        helpers
    }

    /// Each zone, since a list may take a consumer of only one. Among many zones, the whole pool
    /// will do, with the zones of the core and the homes of the unsettled.
    fn circles(&self, core: &[Active]) -> Vec<&[Active]> {
        let Model { topology, fleet, .. } = self.model;
        let sites = fleet.as_ref().map(|fleet| &fleet.demand.sites);
        let zoned = sites.filter(|sites| sites.zone_members.len() > 1).unwrap_or(topology);
        let members = &zoned.zone_members;
        if members.len() <= FEW_ZONES {
            return members.iter().collect();
        }
        let homes = self.unsettled.iter().filter_map(|&it| fleet.as_ref()?.demand.home(it));
        let needy = core.iter().map(|&it| zoned.zone_of(it)).chain(homes).sorted_unstable().dedup();
        needy.map(|zone| &members[zone]).chain([members.items()]).collect()
    }

    /// Some of the producers that the core's sites have spilled, in case those have room again.
    fn homecomers(&self, core: &[Active], moves: usize) -> Vec<usize> {
        let Some(fleet) = &self.model.fleet else { return Vec::new() };
        let number = self.model.topology.numbering();
        let need_of_its_primary = |&producer: &usize| {
            let primary = number(self.lists.values_at(producer)[0]);
            (!primary.is_vacant()).then(|| self.gap(Measure::Primaries, primary))
        };
        let sites = core.iter().map(|&it| fleet.demand.sites.zone_of(it)).sorted().dedup();
        let spilled_by = |site| self.away.iter().filter(move |it| it.0 == site).map(|it| it.1);
        let best = |site| spilled_by(site).k_smallest_by_key(moves + SPARE, need_of_its_primary);
        sites.flat_map(best).collect()
    }

    /// The producers that hold one of these consumers.
    fn holders_of(&self, consumers: impl Iterator<Item = Active>) -> Vec<usize> {
        let is_held = self.set_of(consumers);
        let mut producers = Vec::new();
        self.lists.rows().enumerate().for_each(|(producer, (_, list))| {
            if list.iter().any(&is_held) {
                producers.push(producer);
            }
        });
        producers
    }

    /// Says of a member of a list whether it is one of these consumers.
    fn set_of(&self, consumers: impl Iterator<Item = Active>) -> impl Fn(&Position) -> bool {
        let positions = &self.model.topology.position;
        let mut is_in = vec![false; positions.values().last().map_or(0, |last| last.index() + 1)];
        consumers.for_each(|consumer| is_in[positions[consumer].index()] = true);
        move |member| is_in.get(member.index()) == Some(&true)
    }

    /// These lists, with their members and some more `consumers`.
    fn region_of(&self, producers: Vec<usize>, mut consumers: Vec<Active>) -> Region {
        let (whole, number) = (self.model, self.model.topology.numbering());
        let lists = Vec::from_iter(producers.iter().map(|&it| self.lists.values_at(it)));
        let members = lists.iter().copied().flatten().map(|&member| number(member));
        consumers.extend(members.filter(|member| !member.is_vacant()));
        consumers.sort_unstable();
        consumers.dedup();
        let topology = whole.topology.among(&consumers);
        let number = topology.numbering();

        let (mut before, mut holdings) = (Groups::new(), self.holdings.among(&consumers));
        for (list, &producer) in lists.iter().zip(&producers) {
            before.push(list.iter().map(|&member| number(member)));
            for (place, &member) in list.iter().enumerate() {
                let holding = holdings.get_mut(number(member));
                holding.into_iter().for_each(|it| it.add(place, -whole.weight(producer)));
            }
        }
        let (mut pairs, is_inside) = (Vec::new(), self.set_of(consumers.iter().copied()));
        self.lists.rows().enumerate().for_each(|(producer, (_, list))| {
            if let Some(pair) = list.first_chunk::<2>().filter(|pair| pair.iter().all(&is_inside))
                && producers.binary_search(&producer).is_err()
            {
                pairs.push((pair.map(&number), 1));
            }
        });
        let rest = Rest { holdings, pairs, sites: self.outsiders(&consumers) };
        // A cap excuses uneven primaries only in a plan of the whole.
        let shares = Shares { is_capped: false, ..whole.shares.among(&consumers) };
        let fleet = whole.fleet.as_ref().map(|fleet| {
            fleet.among(&consumers, &producers, self.local_outside(&fleet.demand, &producers))
        });
        let model = Model { topology: topology.into(), shares, fleet, rest: Some(rest) };
        Region { producers, before, model, fewest_moves: None }
    }

    /// The weight with a local primary, among all but these producers, which are sorted.
    fn local_outside(&self, demand: &Demand, inside: &[usize]) -> i64 {
        let away = self.away.iter().map(|&(_, producer)| producer);
        let homed = inside.iter().copied().filter(|&producer| demand.home(producer).is_some());
        let others = homed.merge(away).dedup().map(|producer| demand.weight(producer));
        demand.by_site.iter().sum::<i64>() - others.sum::<i64>()
    }

    /// All but these consumers, which are sorted, by site.
    fn outsiders(&self, inside: &[Active]) -> Vec<Outsiders> {
        let Some(fleet) = &self.model.fleet else { return Vec::new() };
        let mut sites = vec![Outsiders::default(); fleet.demand.by_site.len()];
        let mut inside = inside.iter().peekable();
        for consumer in
            self.model.topology.consumers().filter(|it| inside.next_if_eq(&it).is_none())
        {
            let site = &mut sites[fleet.demand.sites.zone_of(consumer)];
            let led = self.holdings[consumer][Measure::Primaries];
            site.led += led;
            // Without weights, quotas stand for the shares, and an outsider has its own.
            site.share += if fleet.demand.is_weighted {
                fleet.share(Measure::Primaries, consumer)
            } else {
                led
            };
        }
        sites
    }
}
