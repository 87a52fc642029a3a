//! What is fair in a pool, and how far lists are from it.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::heavy::filling_weight;
use super::{
    Active, Census, ConsumerClasses, ConsumerModel, Demand, ListRules, Measure, OutsideLoad,
    Outsiders, PerActive, Shares, Targets, Topology, Totals,
};
use crate::pool::{Percent, Settings};

/// A pool's consumers and producers, or some of each, and what is fair between them.
pub struct Model {
    pub topology: Arc<Topology>,
    /// The shares, counted in lists. Where producers have weights, only their caps are used.
    pub shares: Shares,
    /// There is no mix if all producers are alike.
    pub mix: Option<ProducerMix>,
    /// A model of the whole pool has nothing outside it.
    pub outside: Option<OutsideLoad>,
    /// A pool that has rules is never modelled in parts.
    pub rules: ListRules,
    /// For each measure in which a producer is [heavy](super::heavy), this is the mix in which it
    /// weighs one share.
    levelled: [Option<Box<ProducerMix>>; 2],
}

/// Producers that differ in zone or weight, and the shares that follow from that.
pub struct ProducerMix {
    pub demand: Demand,
    pub targets: Targets,
}

impl ProducerMix {
    /// Returns `None` if the producers are [alike](Demand::of).
    pub fn of(
        consumers: &ConsumerModel,
        census: &Census,
        totals: &Totals,
        rules: &ListRules,
    ) -> Option<Self> {
        let demand = Demand::of(consumers, census, totals, rules)?;
        let by_pins = rules.has_pins().then(|| {
            ConsumerClasses::split_by(consumers.topology_with_zones(true), |it| {
                demand.pinned_to(it)
            })
        });
        let classes = by_pins.as_ref().unwrap_or(consumers.classes());
        let overload = consumers.document().settings.overload.unwrap_or(Settings::DEFAULT_OVERLOAD);
        Some(Self {
            targets: Targets::of(consumers.topology(), classes, &demand, overload),
            demand,
        })
    }

    /// Works out the shares from the totals alone, for a pool that has no rules.
    pub fn of_totals(consumers: &ConsumerModel, totals: &Totals) -> Option<Self> {
        Self::of(consumers, &Census::of([].into_iter()), totals, &ListRules::default())
    }

    /// Keeps only some consumers and producers, and numbers them anew. Both must be sorted.
    /// `local_elsewhere` is the weight of the other producers that have a local primary.
    pub fn among(&self, consumers: &[Active], producers: &[usize], local_elsewhere: i64) -> Self {
        let Self { demand, targets } = self;
        Self {
            demand: demand.among(consumers, producers),
            targets: targets.among(consumers, targets.local - local_elsewhere),
        }
    }

    pub fn share(&self, measure: Measure, consumer: Active) -> i64 {
        match measure {
            Measure::Load => self.targets[consumer].load.thousandths(),
            Measure::Primaries => self.targets[consumer].primaries.thousandths(),
        }
    }

    /// A producer goes elsewhere only if its own site is full, and then to one that is not.
    pub fn may_lead(&self, producer: usize, consumer: Active) -> bool {
        let (demand, is_full) = (&self.demand, &self.targets.is_full);
        demand.is_local(producer, consumer)
            || demand.home(producer).is_none_or(|home| is_full[home])
                && !is_full[demand.sites.zone_of(consumer)]
    }
}

impl Model {
    /// Models a whole pool of this many `producers`. Those that are all alike have no `census`.
    pub fn of(
        consumers: &ConsumerModel,
        census: Option<&Census>,
        producers: usize,
        rules: ListRules,
    ) -> Self {
        let (topology, classes) = (consumers.topology().clone(), consumers.classes());
        let mix_of = |census: &Census| ProducerMix::of(consumers, census, &census.totals, &rules);
        let levelled = Measure::BOTH.map(|measure| {
            let capped = census?.capped_at(filling_weight(measure, &topology, &census?.totals)?);
            mix_of(&capped).filter(|mix| mix.demand.is_weighted).map(Box::new)
        });
        let mix = census.and_then(mix_of);
        let by_class = consumers.rates().shares(&topology, &classes.firsts, producers);
        let plain = by_class.among(classes.class.values().as_slice());
        Self { rules, levelled, ..Self::new(topology, plain, mix, None) }
    }

    /// Makes a model from its parts. `plain` are the shares that the consumers would have if all
    /// producers were alike.
    pub fn new(
        topology: Arc<Topology>,
        plain: Shares,
        mix: Option<ProducerMix>,
        outside: Option<OutsideLoad>,
    ) -> Self {
        let shares = match &mix {
            Some(mix) if !mix.demand.is_weighted => mix.targets.in_lists(plain),
            _ => plain,
        };
        Self::with_shares(topology, shares, mix, outside)
    }

    /// Does what [`Self::new`] does, for `shares` that take account of the `mix` already.
    pub fn with_shares(
        topology: Arc<Topology>,
        shares: Shares,
        mix: Option<ProducerMix>,
        outside: Option<OutsideLoad>,
    ) -> Self {
        let (rules, levelled) = Default::default();
        Self { topology, shares, mix, outside, rules, levelled }
    }

    pub fn has_heavy_producer(&self) -> bool {
        self.levelled.iter().any(Option::is_some)
    }

    /// Returns the mix by which a measure is evened out, in which no producer is heavy.
    pub fn levelled_mix(&self, measure: Measure) -> Option<&ProducerMix> {
        self.levelled[measure as usize].as_deref().or(self.mix.as_ref())
    }

    /// Returns a consumer's share. This and all amounts below are in thousandths of a weight.
    pub fn share(&self, measure: Measure, consumer: Active) -> i64 {
        match &self.mix {
            Some(mix) => mix.share(measure, consumer),
            None => self.shares[measure][consumer].thousandths(),
        }
    }

    /// Returns the amounts that a consumer may have after a rebalance.
    pub fn promised(&self, measure: Measure, consumer: Active) -> RangeInclusive<i64> {
        match self.mix.as_ref().filter(|mix| mix.demand.is_weighted) {
            Some(mix) => {
                let share = mix.share(measure, consumer);
                share - mix.demand.heaviest..=share + mix.demand.heaviest
            }
            None => {
                let share = self.shares[measure][consumer];
                i64::from(share.floor()) * Demand::UNIT..=i64::from(share.ceiling()) * Demand::UNIT
            }
        }
    }

    pub fn weight(&self, producer: usize) -> i64 {
        self.mix.as_ref().map_or(Demand::UNIT, |mix| mix.demand.weight(producer))
    }

    /// Returns what a consumer has in the lists that are no part of this model.
    pub fn elsewhere(&self, measure: Measure, consumer: Active) -> i64 {
        self.outside.as_ref().map_or(0, |outside| outside.holdings[consumer][measure])
    }

    /// Returns the sums for those of a site's consumers that are no part of this model.
    pub fn outsiders(&self, site: usize) -> Outsiders {
        self.outside
            .as_ref()
            .and_then(|outside| outside.sites.get(site))
            .copied()
            .unwrap_or_default()
    }

    pub fn heaviest(&self) -> i64 {
        self.mix.as_ref().map_or(Demand::UNIT, |mix| mix.demand.heaviest)
    }

    /// Adds up what each consumer has, in these lists and elsewhere. A vacancy counts for nobody.
    pub fn amounts(&self, measure: Measure, lists: &[Active]) -> PerActive<i64> {
        self.amounts_by(self.mix.as_ref(), measure, lists)
    }

    /// Returns how far each consumer is above the share that it can have beside heavy producers,
    /// together with that share.
    pub fn excesses(&self, measure: Measure, lists: &[Active]) -> PerActive<(i64, i64)> {
        let mix = self.levelled_mix(measure);
        let amounts = self.amounts_by(mix, measure, lists);
        let share = |it| mix.map_or_else(|| self.share(measure, it), |mix| mix.share(measure, it));
        self.topology.consumers().map(|it| (amounts[it] - share(it), share(it))).collect()
    }

    fn amounts_by(
        &self,
        mix: Option<&ProducerMix>,
        measure: Measure,
        lists: &[Active],
    ) -> PerActive<i64> {
        let depth = if measure == Measure::Load { self.topology.fanout } else { 1 };
        let mut amounts: PerActive<_> =
            self.topology.consumers().map(|consumer| self.elsewhere(measure, consumer)).collect();
        for (producer, list) in lists.chunks_exact(self.topology.fanout).enumerate() {
            let weight = mix.map_or(Demand::UNIT, |mix| mix.demand.weight(producer));
            for &member in &list[..depth] {
                if let Some(amount) = amounts.get_mut(member) {
                    *amount += weight;
                }
            }
        }
        amounts
    }

    /// Finds the first consumer whose distance from a share exceeds both the heaviest producer's
    /// weight and `part` of that share.
    pub fn drift(&self, lists: &[Active], part: Percent) -> Option<Drift> {
        // Among producers that are alike, a cap may put even primaries out of reach.
        let has_primary_shares = self.mix.is_some() || !self.shares.is_capped;
        let first_drift = |measure| {
            let amounts = self.amounts(measure, lists);
            let mut all = self.topology.consumers().map(|consumer| {
                let (amount, share) = (amounts[consumer], self.share(measure, consumer));
                Drift { consumer, measure, amount, share }
            });
            all.find(|drift| drift.exceeds(self.heaviest(), part))
        };
        match first_drift(Measure::Load) {
            None if has_primary_shares => first_drift(Measure::Primaries),
            in_loads => in_loads,
        }
    }
}

/// A consumer's amount beside its share.
pub struct Drift {
    pub consumer: Active,
    pub measure: Measure,
    pub amount: i64,
    pub share: i64,
}

impl Drift {
    /// Tells whether the distance from the share exceeds both `slack` and `part` of the share.
    pub fn exceeds(&self, slack: i64, part: Percent) -> bool {
        (self.amount - self.share).abs() > slack.max(part.of(self.share))
    }
}
