//! The producers as the planner sees them, where they are not all alike: weights and zones.

use std::sync::Arc;

use hashbrown::HashMap;

use super::{Census, Totals};
use crate::plan::model::{Active, ConsumerModel, Topology};
use crate::pool::{Weight, Zone};

/// What the producers ask of the consumers. Amounts are in thousandths of a weight.
///
/// A *site* is a zone in its role as a producer's home, which it has whatever `spread` says. The
/// sums and extremes are those of the whole pool, even after [`Self::among`].
pub struct Demand {
    weights: Arc<[u32]>,
    /// Each producer's zone, as an index into `homes`.
    zones: Arc<[u32]>,
    homes: Vec<Option<usize>>,
    /// The consumers, by site. There is only one site if no producer shares a zone with a consumer.
    pub sites: Arc<Topology>,
    /// The weight of each site's own producers.
    pub by_site: Vec<i64>,
    pub is_weighted: bool,
    pub total: i64,
    pub lightest: i64,
    pub median: i64,
    pub heaviest: i64,
}

impl Demand {
    pub const UNIT: i64 = Weight::ONE.thousandths() as i64;

    /// Models the producers of a census, which are among those that the `totals` count. Returns
    /// `None` if every producer has a weight of 1, and none is in an active consumer's zone.
    pub fn of(consumers: &ConsumerModel, census: &Census, totals: &Totals) -> Option<Self> {
        let weights = || totals.by_weight.keys().copied();
        let is_weighted = weights().any(|weight| weight != Self::UNIT);
        if !is_weighted && totals.by_zone.is_empty() {
            return None;
        }

        let zoned = consumers.topology_with_zones(true);
        let names = zoned.zone_members.iter().map(|members| {
            consumers.document().consumers[zoned.position[members[0]].index()].1.zone.as_ref()
        });
        let by_name: HashMap<_, _> = names.clone().zip(0..).collect();
        let home = |zone: &Zone| by_name.get(&Some(zone)).copied();
        let has_locality = totals.by_zone.keys().any(|zone| home(zone).is_some());
        if !is_weighted && !has_locality {
            return None;
        }
        let wanted = |name: Option<&Zone>| name.and_then(|it| totals.by_zone.get(it)).copied();
        let sites = consumers.topology_with_zones(has_locality).clone();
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

    /// Keeps only some consumers and producers, and numbers them anew. Both must be sorted.
    pub fn among(&self, consumers: &[Active], producers: &[usize]) -> Self {
        let [weights, zones] = [&self.weights, &self.zones]
            .map(|all| producers.iter().map(|&producer| all[producer]).collect());
        let (homes, by_site) = (self.homes.clone(), self.by_site.clone());
        Self { weights, zones, homes, sites: self.sites.among(consumers).into(), by_site, ..*self }
    }

    pub fn weight(&self, producer: usize) -> i64 {
        self.weights[producer].into()
    }

    /// Returns the site in which a producer wants its primary.
    pub fn home(&self, producer: usize) -> Option<usize> {
        self.homes[self.zones[producer] as usize]
    }

    pub fn is_local(&self, producer: usize, consumer: Active) -> bool {
        self.home(producer) == Some(self.sites.zone_of(consumer))
    }
}
