//! What is fair in a pool, and how far lists are from it.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::{
    Active, Census, Demand, Outsiders, PerActive, Rest, Shares, Targets, Topology, Totals,
};
use crate::plan::Plan;
use crate::pool::{Percent, Settings};

/// A pool's consumers and producers, or some of each, and what is fair between them.
pub struct Model {
    pub topology: Arc<Topology>,
    /// In lists. Where producers have weights, only its caps count.
    pub shares: Shares,
    /// `None` if all producers are alike.
    pub fleet: Option<Fleet>,
    /// `None` if this is the whole pool.
    pub rest: Option<Rest>,
}

pub struct Fleet {
    pub demand: Demand,
    pub targets: Targets,
}

/// What a consumer is measured by.
#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Measure {
    Load,
    Primaries,
}

impl Measure {
    pub const BOTH: [Self; 2] = [Self::Load, Self::Primaries];

    pub fn other(self) -> Self {
        if self == Self::Load { Self::Primaries } else { Self::Load }
    }
}

impl Fleet {
    /// See [`Demand::of`].
    pub fn of(plan: &Plan, census: &Census, totals: &Totals) -> Option<Self> {
        let demand = Demand::of(plan, census, totals)?;
        let overload = plan.document.settings.overload.unwrap_or(Settings::USUAL_OVERLOAD);
        Some(Self {
            targets: Targets::of(plan.topology(), plan.peers(), &demand, overload),
            demand,
        })
    }

    /// Only some consumers and producers, which are sorted and numbered anew. Among the other
    /// producers, so much weight has a local primary.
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
    /// The plan's lists play no part.
    pub fn of(plan: &Plan) -> Self {
        let (topology, peers) = (plan.topology().clone(), plan.peers());
        let fleet = plan.census().and_then(|census| Fleet::of(plan, census, &census.totals));
        let by_group = plan.rates().shares(&topology, &peers.firsts, plan.roster.len());
        Self::new(topology, by_group.among(peers.group.values().as_slice()), fleet, None)
    }

    /// `plain` are the shares that it would have if all producers were alike.
    pub fn new(
        topology: Arc<Topology>,
        plain: Shares,
        fleet: Option<Fleet>,
        rest: Option<Rest>,
    ) -> Self {
        let shares = match &fleet {
            Some(fleet) if !fleet.demand.is_weighted => fleet.targets.in_lists(plain),
            _ => plain,
        };
        Self { topology, shares, fleet, rest }
    }

    /// In thousandths of a weight, like all that follows.
    pub fn share(&self, measure: Measure, consumer: Active) -> i64 {
        match &self.fleet {
            Some(fleet) => fleet.share(measure, consumer),
            None => self.shares[measure][consumer].thousandths(),
        }
    }

    /// What a consumer may have after a rebalance.
    pub fn promised(&self, measure: Measure, consumer: Active) -> RangeInclusive<i64> {
        match self.fleet.as_ref().filter(|fleet| fleet.demand.is_weighted) {
            Some(fleet) => {
                let share = fleet.share(measure, consumer);
                share - fleet.demand.heaviest..=share + fleet.demand.heaviest
            }
            None => {
                let share = self.shares[measure][consumer];
                i64::from(share.floor()) * Demand::UNIT..=i64::from(share.ceiling()) * Demand::UNIT
            }
        }
    }

    pub fn weight(&self, producer: usize) -> i64 {
        self.fleet.as_ref().map_or(Demand::UNIT, |fleet| fleet.demand.weight(producer))
    }

    /// What a consumer has in the lists that are no part of this model.
    pub fn elsewhere(&self, measure: Measure, consumer: Active) -> i64 {
        self.rest.as_ref().map_or(0, |rest| rest.holdings[consumer][measure])
    }

    /// A site's consumers that are no part of it.
    pub fn outsiders(&self, site: usize) -> Outsiders {
        self.rest.as_ref().and_then(|rest| rest.sites.get(site)).copied().unwrap_or_default()
    }

    pub fn heaviest(&self) -> i64 {
        self.fleet.as_ref().map_or(Demand::UNIT, |fleet| fleet.demand.heaviest)
    }

    /// What each consumer has, in these lists and elsewhere. A vacancy counts for nobody.
    pub fn amounts(&self, measure: Measure, lists: &[Active]) -> PerActive<i64> {
        let depth = if measure == Measure::Load { self.topology.fanout } else { 1 };
        let mut amounts: PerActive<_> =
            self.topology.consumers().map(|consumer| self.elsewhere(measure, consumer)).collect();
        for (producer, list) in lists.chunks_exact(self.topology.fanout).enumerate() {
            let weight = self.weight(producer);
            for &member in &list[..depth] {
                if let Some(amount) = amounts.get_mut(member) {
                    *amount += weight;
                }
            }
        }
        amounts
    }

    /// The first consumer that is further from a share than the heaviest producer's weight, and
    /// than `part` of that share.
    pub fn drift(&self, lists: &[Active], part: Percent) -> Option<Drift> {
        // Among producers that are alike, a cap may put even primaries out of reach.
        let has_primary_shares = self.fleet.is_some() || !self.shares.is_capped;
        [Measure::Load]
            .into_iter()
            .chain(has_primary_shares.then_some(Measure::Primaries))
            .find_map(|measure| {
                let amounts = self.amounts(measure, lists);
                self.topology.consumers().find_map(|consumer| {
                    let (amount, share) = (amounts[consumer], self.share(measure, consumer));
                    let drift = Drift { consumer, measure, amount, share };
                    drift.exceeds(self.heaviest(), part).then_some(drift)
                })
            })
    }
}

pub struct Drift {
    pub consumer: Active,
    pub measure: Measure,
    pub amount: i64,
    pub share: i64,
}

impl Drift {
    /// Whether it is further off than `slack`, and than `part` of the share.
    pub fn exceeds(&self, slack: i64, part: Percent) -> bool {
        (self.amount - self.share).abs() > slack.max(part.of(self.share))
    }
}
