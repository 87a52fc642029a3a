//! The producers as the planner sees them, where they are not all alike: weights and zones.

use std::sync::Arc;

use hashbrown::HashMap;

use super::{Active, Census, Topology, Totals};
use crate::plan::Plan;
use crate::pool::{Weight, Zone};

/// Amounts are in thousandths of a weight.
pub struct Demand {
    weights: Arc<[u32]>,
    /// Each producer's index in `homes`.
    zones: Arc<[u32]>,
    homes: Vec<Option<usize>>,
    /// The consumers by *site*: by zone, whatever `spread` says. Without locality there is one.
    pub sites: Arc<Topology>,
    /// The weight of each site's own producers. Like the rest, it is that of the whole pool.
    pub by_site: Vec<i64>,
    pub is_weighted: bool,
    pub total: i64,
    pub lightest: i64,
    pub median: i64,
    pub heaviest: i64,
}

impl Demand {
    pub const UNIT: i64 = Weight::ONE.thousandths() as i64;

    /// For the producers of a census, among all that the `totals` count. `None` if every producer
    /// has the usual weight, and none is in an active consumer's zone.
    pub fn of(plan: &Plan, census: &Census, totals: &Totals) -> Option<Self> {
        let weights = || totals.by_weight.keys().copied();
        let is_weighted = weights().any(|weight| weight != Self::UNIT);
        (is_weighted || !totals.by_zone.is_empty()).then_some(())?;

        let zoned = plan.topology_with_zones(true);
        let names = zoned.zone_members.iter().map(|members| {
            plan.document.consumers[zoned.position[members[0]].index()].1.zone.as_ref()
        });
        let by_name: HashMap<_, _> = names.clone().zip(0..).collect();
        let home = |zone: &Zone| by_name.get(&Some(zone)).copied();
        let has_locality = totals.by_zone.keys().any(|zone| home(zone).is_some());
        (is_weighted || has_locality).then_some(())?;
        let wanted = |name: Option<&Zone>| name.and_then(|it| totals.by_zone.get(it)).copied();
        let sites = plan.topology_with_zones(has_locality).clone();
        let by_site = names.map(|name| wanted(name).unwrap_or(0)).take(sites.zone_members.len());
        Some(Self {
            weights: census.weights.clone(),
            zones: census.zones.clone(),
            homes: census.zone_names.iter().map(|zone| home(zone.as_ref()?)).collect(),
            by_site: by_site.collect(),
            sites,
            is_weighted,
            total: totals.weight(),
            lightest: weights().next()?,
            median: totals.median()?,
            heaviest: weights().next_back()?,
        })
    }

    /// Only some consumers and producers, which are sorted and numbered anew.
    pub fn among(&self, consumers: &[Active], producers: &[usize]) -> Self {
        let [weights, zones] = [&self.weights, &self.zones]
            .map(|all| producers.iter().map(|&producer| all[producer]).collect());
        let (homes, by_site) = (self.homes.clone(), self.by_site.clone());
        Self { weights, zones, homes, sites: self.sites.among(consumers).into(), by_site, ..*self }
    }

    pub fn weight(&self, producer: usize) -> i64 {
        self.weights[producer].into()
    }

    /// The site where a producer wants its primary.
    pub fn home(&self, producer: usize) -> Option<usize> {
        self.homes[self.zones[producer] as usize]
    }

    pub fn is_local(&self, producer: usize, consumer: Active) -> bool {
        self.home(producer) == Some(self.sites.zone_of(consumer))
    }
}
