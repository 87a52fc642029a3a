//! What each consumer carries, kept between writes so that a newcomer needs no other list read.
//!
//! The counts are only ever those of one finished plan. So the result is the same whether they were
//! kept or are made anew, which takes time in proportion to the pool.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;

use crate::plan::diff::Diff;
use crate::plan::model::{
    Active, Census, Demand, Drift, Groups, Holding, ListRules, Measure, Model, OutsideLoad,
    Position, ProducerMix, Topology, Totals,
};
use crate::plan::solver::Interrupt;
use crate::plan::solver::balanced::{self, CANDIDATES, Goal};
use crate::plan::state::Plan;
use crate::pool::{Id, Percent, Producer, Weight, Zone};

/// Updating the counts for one list takes about as long as counting this many anew.
const LISTS_PER_UPDATE: usize = 16;

/// The counts that a pool's writer keeps from one enrolment to the next. At first there are none.
#[derive(Default)]
pub struct KeptCounts(Option<LoadCounts>);

impl KeptCounts {
    /// Tells whether there are counts, and they can be brought up to this plan.
    pub fn can_serve(&self, plan: &Plan) -> bool {
        self.0.as_ref().is_some_and(|counts| Arc::ptr_eq(&counts.plan.document, &plan.document))
    }

    /// Returns the counts of a plan, whichever replica wrote the generations since the last call.
    pub(super) fn for_plan(&mut self, plan: &Arc<Plan>) -> &mut LoadCounts {
        let can_serve = self.can_serve(plan);
        let kept = self.0.take().filter(|_| can_serve).and_then(|counts| counts.caught_up(plan));
        self.0.insert(kept.unwrap_or_else(|| LoadCounts::of(plan)))
    }
}

pub struct LoadCounts {
    /// The plan whose lists are counted. In mid-rollout, those are the lists that it will end at.
    plan: Arc<Plan>,
    totals: Totals,
    /// Each of the document's consumers is here at its position.
    consumers: Vec<CountedConsumer>,
    /// Each class of consumers has a ranking. Its members have one share, so their order does not
    /// depend on the number of producers.
    rankings: Vec<Ranking>,
    /// The number of lists that start with each pair of consumers.
    pairs: BTreeMap<[Position; 2], u32>,
}

#[derive(Clone, Copy, Default)]
struct CountedConsumer {
    holding: Holding,
    /// An active consumer has the index of its class, and its number.
    active: Option<(u32, Active)>,
}

/// The consumers of one class, sorted once for each measure. The other measure breaks ties.
struct Ranking([BTreeSet<Rank>; 2]);

type Rank = (i64, i64, Active);

fn rank(measure: Measure, holding: Holding, consumer: Active) -> Rank {
    (holding[measure], holding[measure.other()], consumer)
}

/// Counting.
impl LoadCounts {
    fn of(plan: &Arc<Plan>) -> Self {
        let mut consumers = vec![CountedConsumer::default(); plan.document.consumers.len()];
        let (mut pairs, census) = (Vec::with_capacity(plan.roster.len()), plan.census());
        for (producer, (_, list)) in plan.destination().lists().enumerate() {
            let weight = census.map_or(Demand::UNIT, |census| census.weights[producer].into());
            for (place, member) in list.iter().enumerate() {
                consumers[member.index()].holding.add(place, weight);
            }
            pairs.extend(list.first_chunk::<2>().copied());
        }
        pairs.sort_unstable();
        let pairs = pairs.chunk_by(PartialEq::eq).map(|run| (run[0], run.len() as u32)).collect();

        let (topology, classes) = (plan.topology(), plan.consumer_model().classes());
        let mut by_class = vec![Vec::new(); classes.firsts.len()];
        for (consumer, class) in topology.consumers().zip(classes.class.values()) {
            let counted = &mut consumers[topology.position[consumer].index()];
            counted.active = Some((class.index() as u32, consumer));
            by_class[class.index()].push((counted.holding, consumer));
        }
        let rankings = by_class.iter().map(|members| Ranking::of(members)).collect();
        let totals = census.map(|census| census.totals.clone()).unwrap_or_else(|| {
            let mut totals = Totals::default();
            totals.add(Weight::ONE, &None, plan.roster.len() as i64);
            totals
        });
        Self { plan: plan.clone(), totals, consumers, rankings, pairs }
    }

    /// Follows a plan that has the same document. Returns `None` if counting anew is quicker.
    fn caught_up(mut self, plan: &Arc<Plan>) -> Option<Self> {
        let earlier = std::mem::replace(&mut self.plan, plan.clone());
        let diff = Diff::between(Some(earlier.clone()), plan.clone());
        let reweighted = Vec::from_iter(diff.reweighted().map(|(id, ..)| id));
        let replanned = Vec::from_iter(diff.pending_lists().map(|pair| pair.id));
        let updates = diff.lists().len().max(replanned.len()) + reweighted.len();
        if updates > plan.roster.len().div_ceil(LISTS_PER_UPDATE) {
            return None;
        }
        let redescribed = diff.redescribed().map(|(id, ..)| id).merge(reweighted).merge(replanned);
        for producer in diff.lists().map(|list| list.id).merge(redescribed).dedup() {
            self.count_producer(&earlier, producer, -1);
            self.count_producer(plan, producer, 1);
        }
        Some(self)
    }

    /// Lets `look` see the counts as they would be after some producers joined and others left.
    /// They do not stay so, because that plan may never be stored.
    pub fn as_if<T>(
        &mut self,
        joining: &[(&[Position], &Producer)],
        leavers: &[Id],
        look: impl FnOnce(&Self) -> T,
    ) -> T {
        let plan = self.plan.clone();
        let apply = |counts: &mut Self, sign: i32| {
            joining.iter().for_each(|(list, producer)| {
                counts.count_list(list, producer.weight, &producer.zone, sign)
            });
            leavers.iter().for_each(|leaver| counts.count_producer(&plan, leaver, -sign));
        };
        apply(self, 1);
        let seen = look(self);
        apply(self, -1);
        seen
    }

    fn count_producer(&mut self, plan: &Plan, producer: &Id, sign: i32) {
        if let Some(list) = plan.final_list(producer) {
            self.count_list(&list, plan.weight(producer), &plan.description(producer).zone, sign);
        }
    }

    /// Adds a list to the counts, or with a `sign` of -1 takes it away.
    fn count_list(&mut self, list: &[Position], weight: Weight, zone: &Option<Zone>, sign: i32) {
        self.totals.add(weight, zone, sign.into());
        let weight = weight.thousandths() as i64 * i64::from(sign);
        for (place, member) in list.iter().enumerate() {
            let Some(counted) = self.consumers.get_mut(member.index()) else { continue };
            let old = counted.holding;
            counted.holding.add(place, weight);
            if let Some((class, consumer)) = counted.active {
                self.rankings[class as usize].update(consumer, old, counted.holding);
            }
        }
        if let Some(&pair) = list.first_chunk() {
            let count = self.pairs.remove(&pair).unwrap_or(0).wrapping_add_signed(sign);
            if count > 0 {
                self.pairs.insert(pair, count);
            }
        }
    }
}

/// What the counts are for.
impl LoadCounts {
    /// Returns the lists that mending gives these newcomers, end to end. The solver sees only the
    /// consumers that it could choose.
    pub fn lists_for(&mut self, newcomers: &[&Producer]) -> Vec<Position> {
        let mix = self.mix_with(newcomers);
        let (pool, everyone) = (self.plan.consumer_model(), self.plan.topology());
        let candidates = self.candidates(newcomers.len(), mix.is_some());
        let topology = everyone.among(&candidates);
        let outside = self.load_on(&topology);
        let producers = self.plan.roster.len() + newcomers.len();
        let shares = pool.rates().shares(everyone, &candidates, producers);
        let mix = mix.map(|mix| mix.among(&candidates, &Vec::from_iter(0..newcomers.len()), 0));
        let model = Model::new(topology.into(), shares, mix, Some(outside));

        let mut no_lists = Groups::new();
        newcomers.iter().for_each(|_| no_lists.push([]));
        let goal = Goal::Mend { relocated: Vec::new() };
        let lists = balanced::plan(&model, &no_lists, None, &goal, &Interrupt::default());
        model.topology.to_positions(lists)
    }

    fn mix_with(&mut self, newcomers: &[&Producer]) -> Option<ProducerMix> {
        let census = Census::of(newcomers.iter().map(|it| (it.weight, &it.zone)));
        newcomers.iter().for_each(|it| self.totals.add(it.weight, &it.zone, 1));
        let mix = ProducerMix::of(
            self.plan.consumer_model(),
            &census,
            &self.totals,
            &ListRules::default(),
        );
        newcomers.iter().for_each(|it| self.totals.add(it.weight, &it.zone, -1));
        mix
    }

    /// Returns the least loaded consumers of each class, sorted.
    fn candidates(&self, newcomers: usize, producers_differ: bool) -> Vec<Active> {
        let enough = CANDIDATES + self.plan.document.settings.fanout * (newcomers + 1);
        // Where producers differ, a primary is chosen before the rest of its list.
        let measures = if producers_differ { &Measure::BOTH[..] } else { &[Measure::Load] };
        let lowest = self.rankings.iter().flat_map(|ranking| {
            measures.iter().flat_map(|&measure| ranking.lowest(measure, enough))
        });
        Vec::from_iter(BTreeSet::from_iter(lowest))
    }

    /// Returns what the counted lists put on some consumers.
    fn load_on(&self, candidates: &Topology) -> OutsideLoad {
        let mut load = OutsideLoad::default();
        for (&position, primary) in candidates.position.values().zip(Active::all()) {
            load.holdings.push(self.consumers[position.index()].holding);
            let led =
                self.pairs.range([position, Position::new(0)]..=[position, Position::UNKNOWN]);
            load.pairs.extend(led.filter_map(|(&[_, second], &count)| {
                Some(([primary, candidates.number_of(second)?], count))
            }));
        }
        load
    }

    /// Finds a consumer that is further from its share in `next` than the heaviest producer's
    /// weight, and than `part` of that share.
    pub fn drift(&self, next: &Plan, part: Percent) -> Option<Drift> {
        let (pool, producers) = (next.consumer_model(), next.roster.len());
        let (topology, rates) = (pool.topology(), pool.rates());
        let mix = ProducerMix::of_totals(pool, &self.totals);
        let heaviest = mix.as_ref().map_or(Demand::UNIT, |mix| mix.demand.heaviest);
        let share = |measure, consumer| match (&mix, measure) {
            (Some(mix), _) => Some(mix.share(measure, consumer)),
            (None, Measure::Load) => Some(rates.load(topology, consumer, producers).thousandths()),
            (None, Measure::Primaries) if rates.is_capped => None,
            (None, _) => Some(rates.part(topology, consumer, producers).thousandths()),
        };
        Measure::BOTH.into_iter().find_map(|measure| {
            let extremes = self.rankings.iter().flat_map(|ranking| ranking.extremes(measure));
            let mut drifts = extremes.filter_map(|&(amount, _, consumer)| {
                Some(Drift { consumer, measure, amount, share: share(measure, consumer)? })
            });
            drifts.find(|drift| drift.exceeds(heaviest, part))
        })
    }

    pub fn totals(&self) -> &Totals {
        &self.totals
    }
}

impl Ranking {
    fn of(members: &[(Holding, Active)]) -> Self {
        Self(Measure::BOTH.map(|measure| {
            members.iter().map(|&(holding, consumer)| rank(measure, holding, consumer)).collect()
        }))
    }

    fn update(&mut self, consumer: Active, old: Holding, new: Holding) {
        for (ranks, measure) in self.0.iter_mut().zip(Measure::BOTH) {
            ranks.remove(&rank(measure, old, consumer));
            ranks.insert(rank(measure, new, consumer));
        }
    }

    fn extremes(&self, measure: Measure) -> impl Iterator<Item = &Rank> {
        let ranks = &self.0[measure as usize];
        ranks.first().into_iter().chain(ranks.last())
    }

    /// Returns at least `enough` consumers with the lowest amounts. Among those with one amount, it
    /// takes the ones with the least and the most of the other measure.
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
