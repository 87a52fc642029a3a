//! Counts what every consumer has, and finds the lists that a change may need.

use itertools::{Itertools, chain};

use super::Obstacle;
use super::subpool::Region;
use crate::plan::model::{
    Active, Demand, Groups, Holding, Measure, Model, OutsideLoad, Outsiders, PerActive, Position,
    Shares, scramble,
};
use crate::plan::state::Roster;

/// A region has this many more givers and takers than the moves need.
const SPARE: usize = 8;
/// A region has at most a quarter of the lists, and its moves and its core together number at most
/// a quarter of the consumers.
const POOL_TO_REGION_RATIO: usize = 4;
/// With more zones than this, looking for helpers in each would make the region too large.
const FEW_ZONES: usize = 8;

/// What one pass over all lists finds. Amounts are in thousandths of a weight.
pub struct LoadScan<'a> {
    lists: &'a Roster,
    model: &'a Model,
    holdings: PerActive<Holding>,
    /// The weight of the places that nobody holds.
    vacant: i64,
    /// The producers that have a vacant place, or a primary that may not lead them.
    unsettled: Vec<usize>,
    /// The home site and the index of each producer whose primary is not at home.
    away: Vec<(usize, usize)>,
}

impl<'a> LoadScan<'a> {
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
            if let Some(mix) = &model.mix {
                let primary = number(list[0]);
                if primary.is_vacant() || !mix.demand.is_local(producer, primary) {
                    is_settled = is_settled && mix.may_lead(producer, primary);
                    away.extend(mix.demand.home(producer).map(|home| (home, producer)));
                }
            }
            unsettled.extend((!is_settled).then_some(producer));
        });
        Self { lists, model, holdings, vacant, unsettled, away }
    }

    /// Draws a region around the *core*: the consumers that have `changed` or are off their shares.
    /// It has their lists, and those of the consumers best placed to make up for them.
    pub fn region_around(&self, changed: Vec<Active>) -> Result<Region, Obstacle> {
        let topology = &self.model.topology;
        let is_off = |&it: &Active| Measure::BOTH.iter().any(|&by| self.miss(by, it) != 0);
        let core = changed.into_iter().chain(topology.consumers().filter(is_off));
        let core = Vec::from_iter(core.sorted_unstable().dedup());
        let moves = self.likely_moves(&core);
        if moves + core.len() > topology.len() / POOL_TO_REGION_RATIO {
            return Err(Obstacle::TooManyMoves);
        }
        let holders = self.holders_of(core.iter().copied().chain(self.helpers(&core, moves)));
        let producers =
            chain!(holders, self.unsettled.clone(), self.spilled_producers(&core, moves));
        let producers = Vec::from_iter(producers.sorted().dedup());
        if producers.len() > self.lists.len() / POOL_TO_REGION_RATIO {
            return Err(Obstacle::TooManyLists);
        }
        let fewest_moves = self.model.mix.is_none().then(|| self.fewest_moves(&core));
        Ok(Region { fewest_moves, ..self.region_of(producers, core) })
    }

    /// Estimates how many lists of the median weight must move to bring the core to its shares.
    fn likely_moves(&self, core: &[Active]) -> usize {
        let usual_weight = self.model.mix.as_ref().map_or(Demand::UNIT, |mix| mix.demand.median);
        let gaps = core.iter().map(|&consumer| self.gap(Measure::Load, consumer).abs());
        (gaps.sum::<i64>().max(self.vacant) / usual_weight) as usize
    }

    /// Each move fills at most one place that is lacking, and frees at most one that is in excess.
    fn fewest_moves(&self, core: &[Active]) -> usize {
        let (mut lacking, mut in_excess) = (0, self.vacant);
        for &consumer in core {
            let miss = self.miss(Measure::Load, consumer);
            lacking += miss.max(0);
            in_excess -= miss.min(0);
        }
        (lacking.max(in_excess) / Demand::UNIT) as usize
    }

    /// Returns a consumer's share minus what it has.
    fn gap(&self, measure: Measure, consumer: Active) -> i64 {
        self.model.share(measure, consumer) - self.holdings[consumer][measure]
    }

    /// Returns how much more a consumer must have for the promises to hold. It is negative if the
    /// consumer must have less.
    fn miss(&self, measure: Measure, consumer: Active) -> i64 {
        let (least, most) = self.model.promised(measure, consumer).into_inner();
        let amount = self.holdings[consumer][measure];
        amount.clamp(least, most) - amount
    }

    /// Returns the consumers of each group that are furthest below and above each share.
    fn helpers(&self, core: &[Active], moves: usize) -> Vec<Active> {
        let (topology, mut helpers) = (&self.model.topology, Vec::new());
        for (group, measure) in
            self.helper_groups(core).into_iter().cartesian_product(Measure::BOTH)
        {
            // Among equals, as in the solver, a consumer with few primaries is the first to give up a
            // place and to take a primary.
            let (count, sign) = match measure {
                Measure::Load => (moves + SPARE, -1),
                Measure::Primaries => (moves / topology.fanout + SPARE, 1),
            };
            let needs = Vec::from_iter(group.iter().map(|&consumer| {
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

    /// Each zone needs helpers of its own, since a list may have room in only one. With many zones,
    /// only the core's zones and the homes of the unsettled producers get their own, and one group
    /// of the whole pool serves the rest.
    fn helper_groups(&self, core: &[Active]) -> Vec<&[Active]> {
        let Model { topology, mix, .. } = self.model;
        let sites = mix.as_ref().map(|mix| &mix.demand.sites);
        let zoned = sites.filter(|sites| sites.zone_members.len() > 1).unwrap_or(topology);
        let members = &zoned.zone_members;
        if members.len() <= FEW_ZONES {
            return members.iter().collect();
        }
        let homes = self.unsettled.iter().filter_map(|&it| mix.as_ref()?.demand.home(it));
        let needy = core.iter().map(|&it| zoned.zone_of(it)).chain(homes).sorted_unstable().dedup();
        needy.map(|zone| &members[zone]).chain([members.items()]).collect()
    }

    /// Returns some producers that the core's sites had no room for, in case they have now.
    fn spilled_producers(&self, core: &[Active], moves: usize) -> Vec<usize> {
        let Some(mix) = &self.model.mix else { return Vec::new() };
        let number = self.model.topology.numbering();
        let need_of_its_primary = |&producer: &usize| {
            let primary = number(self.lists.values_at(producer)[0]);
            (!primary.is_vacant()).then(|| self.gap(Measure::Primaries, primary))
        };
        let sites = core.iter().map(|&it| mix.demand.sites.zone_of(it)).sorted().dedup();
        let spilled_by = |site| self.away.iter().filter(move |it| it.0 == site).map(|it| it.1);
        let best = |site| spilled_by(site).k_smallest_by_key(moves + SPARE, need_of_its_primary);
        sites.flat_map(best).collect()
    }

    /// Returns the producers that hold one of these consumers.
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

    /// Returns a test of whether a member of a list is one of these consumers.
    fn set_of(&self, consumers: impl Iterator<Item = Active>) -> impl Fn(&Position) -> bool {
        let positions = &self.model.topology.position;
        let mut is_in = vec![false; positions.values().last().map_or(0, |last| last.index() + 1)];
        consumers.for_each(|consumer| is_in[positions[consumer].index()] = true);
        move |member| is_in.get(member.index()) == Some(&true)
    }

    /// Makes a pool of these producers' lists, their members, and some more `consumers`.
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
                if let Some(holding) = holdings.get_mut(number(member)) {
                    holding.add(place, -whole.weight(producer));
                }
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
        let outside = OutsideLoad { holdings, pairs, sites: self.outsiders(&consumers) };
        // A cap excuses uneven primaries only in a plan of the whole.
        let shares = Shares { is_capped: false, ..whole.shares.among(&consumers) };
        let mix = whole.mix.as_ref().map(|mix| {
            mix.among(&consumers, &producers, self.local_outside(&mix.demand, &producers))
        });
        let model = Model::with_shares(topology.into(), shares, mix, Some(outside));
        Region { producers, before, model, fewest_moves: None }
    }

    /// Returns the weight of the producers outside the region that have a local primary.
    fn local_outside(&self, demand: &Demand, inside: &[usize]) -> i64 {
        let away = self.away.iter().map(|&(_, producer)| producer);
        let homed = inside.iter().copied().filter(|&producer| demand.home(producer).is_some());
        let others = homed.merge(away).dedup().map(|producer| demand.weight(producer));
        demand.by_site.iter().sum::<i64>() - others.sum::<i64>()
    }

    /// Sums up, for each site, the consumers that are not among those `inside`, which are sorted.
    fn outsiders(&self, inside: &[Active]) -> Vec<Outsiders> {
        let Some(mix) = &self.model.mix else { return Vec::new() };
        let mut sites = vec![Outsiders::default(); mix.demand.by_site.len()];
        let mut inside = inside.iter().peekable();
        for consumer in
            self.model.topology.consumers().filter(|it| inside.next_if_eq(&it).is_none())
        {
            let site = &mut sites[mix.demand.sites.zone_of(consumer)];
            let led = self.holdings[consumer][Measure::Primaries];
            site.led += led;
            // Without weights, quotas stand for the shares, and an outsider has its own.
            site.share +=
                if mix.demand.is_weighted { mix.share(Measure::Primaries, consumer) } else { led };
        }
        sites
    }
}
