//! What the planner keeps between writes, so that a newcomer is seated without reading any list.
//!
//! It is only ever a count of the plan's own lists. So whether it was kept or is made anew, which
//! takes time in proportion to the pool, the result is the same.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Mutex, PoisonError};

use super::mend::CANDIDATES;
use super::{Goal, plan};
use crate::plan::model::{
    Active, Census, Demand, Drift, Fleet, Groups, Holding, Measure, Model, Position, Rest, Totals,
};
use crate::plan::{Interrupt, Plan};
use crate::pool::{Percent, Producer};

pub struct Counts {
    pub totals: Totals,
    /// By position.
    consumers: Vec<Entry>,
    /// For each group of peers. They have one share, so their order does not depend on the number
    /// of producers.
    rankings: Vec<Ranking>,
    /// How many lists start with each pair.
    pairs: BTreeMap<[Position; 2], u32>,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    holding: Holding,
    /// Its group and its number, if it is active.
    active: Option<(u32, Active)>,
}

/// Consumers by each measure, and then by the other.
struct Ranking([BTreeSet<Rank>; 2]);

type Rank = (i64, i64, Active);

fn rank(measure: Measure, holding: Holding, consumer: Active) -> Rank {
    (holding[measure], holding[measure.other()], consumer)
}

impl Counts {
    pub fn of(plan: &Plan) -> Self {
        let mut consumers = vec![Entry::default(); plan.document.consumers.len()];
        let (mut pairs, census) = (Vec::with_capacity(plan.roster.len()), plan.census());
        for (producer, (_, list)) in plan.lists().enumerate() {
            let weight = census.map_or(Demand::UNIT, |census| census.weights[producer].into());
            for (place, member) in list.iter().enumerate() {
                consumers[member.index()].holding.add(place, weight);
            }
            pairs.extend(list.first_chunk::<2>().copied());
        }
        pairs.sort_unstable();
        let pairs = pairs.chunk_by(PartialEq::eq).map(|run| (run[0], run.len() as u32)).collect();

        let (topology, peers) = (plan.topology(), plan.peers());
        let mut groups = vec![Vec::new(); peers.firsts.len()];
        for (consumer, group) in topology.consumers().zip(peers.group.values()) {
            let entry = &mut consumers[topology.position[consumer].index()];
            entry.active = Some((group.index() as u32, consumer));
            groups[group.index()].push((entry.holding, consumer));
        }
        let rankings = groups.iter().map(|members| {
            Ranking(Measure::BOTH.map(|measure| {
                members.iter().map(|&(holding, it)| rank(measure, holding, it)).collect()
            }))
        });
        let mut totals = census.map(|census| census.totals.clone()).unwrap_or_default();
        totals.add(Producer::PLAIN, if census.is_some() { 0 } else { plan.roster.len() as i64 });
        Self { totals, consumers, rankings: rankings.collect(), pairs }
    }

    /// Counts one more producer's list, or with a `change` of -1 one fewer.
    pub fn add(&mut self, list: &[Position], producer: &Producer, change: i32) {
        self.totals.add(producer, change.into());
        let weight = producer.weight.thousandths() as i64 * i64::from(change);
        for (place, member) in list.iter().enumerate() {
            let Some(entry) = self.consumers.get_mut(member.index()) else { continue };
            let old = entry.holding;
            entry.holding.add(place, weight);
            let Some((group, consumer)) = entry.active else { continue };
            for (ranks, measure) in self.rankings[group as usize].0.iter_mut().zip(Measure::BOTH) {
                ranks.remove(&rank(measure, old, consumer));
                ranks.insert(rank(measure, entry.holding, consumer));
            }
        }
        if let Some(&pair) = list.first_chunk() {
            match self.pairs.remove(&pair).unwrap_or(0).wrapping_add_signed(change) {
                0 => {}
                count => drop(self.pairs.insert(pair, count)),
            }
        }
    }

    /// The lists that mending would give newcomers to a pool, end to end. It is given only the
    /// consumers that it could choose.
    pub fn seat(&mut self, newcomers: &[&Producer], pool: &Plan) -> Vec<Position> {
        newcomers.iter().for_each(|producer| self.totals.add(producer, 1));
        let fleet = Fleet::of(pool, &Census::of(newcomers.iter().copied()), &self.totals);
        newcomers.iter().for_each(|producer| self.totals.add(producer, -1));

        let all = pool.topology();
        let enough = CANDIDATES + all.fanout * (newcomers.len() + 1);
        // Where producers differ, a primary is chosen before the rest of its list.
        let measures = if fleet.is_some() { &Measure::BOTH[..] } else { &[Measure::Load] };
        let lowest = self.rankings.iter().flat_map(|ranking| {
            measures.iter().flat_map(|&measure| ranking.lowest(measure, enough))
        });
        let chosen = Vec::from_iter(BTreeSet::from_iter(lowest));

        let (topology, mut rest) = (all.among(&chosen), Rest::default());
        for (&position, primary) in topology.position.values().zip(Active::all()) {
            rest.holdings.push(self.consumers[position.index()].holding);
            let pairs =
                self.pairs.range([position, Position::new(0)]..=[position, Position::UNKNOWN]);
            rest.pairs.extend(pairs.filter_map(|(&[_, second], &count)| {
                Some(([primary, topology.number_of(second)?], count))
            }));
        }
        let shares = pool.rates().shares(all, &chosen, pool.roster.len() + newcomers.len());
        let fleet = fleet.map(|fleet| fleet.among(&chosen, &Vec::from_iter(0..newcomers.len()), 0));
        let model = Model::new(topology.into(), shares, fleet, Some(rest));
        let (mut before, goal) = (Groups::new(), Goal::Mend { relocated: Vec::new() });
        newcomers.iter().for_each(|_| before.push([]));
        model.topology.to_positions(plan(&model, &before, None, &goal, &Interrupt::default()))
    }

    /// A consumer that is further from a share than the heaviest producer's weight, and than `part`
    /// of that share.
    pub fn drift(&self, pool: &Plan, part: Percent) -> Option<Drift> {
        let (topology, rates, producers) = (pool.topology(), pool.rates(), pool.roster.len());
        let fleet = Fleet::of(pool, &Census::of([].iter()), &self.totals);
        let heaviest = fleet.as_ref().map_or(Demand::UNIT, |fleet| fleet.demand.heaviest);
        let share = |measure, consumer| match (&fleet, measure) {
            (Some(fleet), _) => Some(fleet.share(measure, consumer)),
            (None, Measure::Load) => Some(rates.load(topology, consumer, producers).thousandths()),
            (None, Measure::Primaries) if rates.is_capped => None,
            (None, _) => Some(rates.part(topology, consumer, producers).thousandths()),
        };
        Measure::BOTH.into_iter().find_map(|measure| {
            let rankings = self.rankings.iter().map(|ranking| &ranking.0[measure as usize]);
            let ends = rankings.flat_map(|ranks| ranks.first().into_iter().chain(ranks.last()));
            ends.filter_map(|&(amount, _, consumer)| {
                Some(Drift { consumer, measure, amount, share: share(measure, consumer)? })
            })
            .find(|drift| drift.exceeds(heaviest, part))
        })
    }
}

impl Ranking {
    /// At least `enough`. Of those with one amount, the ones with least and most of the other count.
    fn lowest(&self, measure: Measure, enough: usize) -> BTreeSet<Active> {
        let (ranks, from) = (&self.0[measure as usize], |amount| (amount, 0, Active::new(0)));
        let (mut chosen, mut least) = (BTreeSet::new(), 0);
        while chosen.len() < enough
            && let Some(&(amount, ..)) = ranks.range(from(least)..).next()
        {
            least = amount + 1;
            let level = ranks.range(from(amount)..from(least));
            let ends = level.clone().take(enough).chain(level.rev().take(enough));
            chosen.extend(ends.map(|&(.., consumer)| consumer));
        }
        chosen
    }
}

/// They go from a plan to its successor, and a copy of a plan has none.
#[derive(Default)]
pub struct KeptCounts(Mutex<Option<Box<Counts>>>);

impl KeptCounts {
    pub fn take_over(&self) -> Self {
        Self(self.0.lock().unwrap_or_else(PoisonError::into_inner).take().into())
    }

    pub fn get(&mut self) -> Option<&mut Counts> {
        self.slot().as_deref_mut()
    }

    pub fn get_or_count(&mut self, plan: &Plan) -> &mut Counts {
        self.slot().get_or_insert_with(|| Counts::of(plan).into())
    }

    fn slot(&mut self) -> &mut Option<Box<Counts>> {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Clone for KeptCounts {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl fmt::Debug for KeptCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}
