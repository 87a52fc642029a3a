//! The producers as the planner sees them, where they are not all alike: weights and zones.

use std::sync::Arc;

use hashbrown::HashMap;

use super::{Census, Totals};
use crate::plan::model::{Active, ConsumerModel, ListRules, PerActive, Topology};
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
    /// The weight that is pinned to each consumer. It is empty if none is.
    pinned: PerActive<i64>,
    pub is_weighted: bool,
    pub total: i64,
    pub lightest: i64,
    pub median: i64,
    pub heaviest: i64,
}

impl Demand {
    pub const UNIT: i64 = Weight::ONE.thousandths() as i64;

    /// Models the producers of a census, which are among those that the `totals` count. Returns
    /// `None` if every producer has a weight of 1, and none is pinned or in an active consumer's
    /// zone.
    pub fn of(
        consumers: &ConsumerModel,
        census: &Census,
        totals: &Totals,
        rules: &ListRules,
    ) -> Option<Self> {
        let weights = || totals.by_weight.keys().copied();
        let is_weighted = weights().any(|weight| weight != Self::UNIT);
        let differ_anyway = is_weighted || rules.has_pins();
        if !differ_anyway && totals.by_zone.is_empty() {
            return None;
        }

        let zoned = consumers.topology_with_zones(true);
        let names = zoned.zone_members.iter().map(|members| {
            consumers.document().consumers[zoned.position[members[0]].index()].1.zone.as_ref()
        });
        let by_name: HashMap<_, _> = names.clone().zip(0..).collect();
        let home = |zone: &Zone| by_name.get(&Some(zone)).copied();
        let has_locality = totals.by_zone.keys().any(|zone| home(zone).is_some());
        if !differ_anyway && !has_locality {
            return None;
        }
        let wanted = |name: Option<&Zone>| name.and_then(|it| totals.by_zone.get(it)).copied();
        let sites = consumers.topology_with_zones(has_locality).clone();
        let by_site = names.map(|name| wanted(name).unwrap_or(0)).take(sites.zone_members.len());
        let demand = Self {
            weights: census.weights.clone(),
            zones: census.zones.clone(),
            homes: census.zone_names.iter().map(|zone| home(zone.as_ref()?)).collect(),
            by_site: by_site.collect(),
            sites,
            pinned: PerActive::default(),
            is_weighted,
            total: totals.weight(),
            lightest: weights().next()?,
            median: totals.median()?,
            heaviest: weights().next_back()?,
        };
        Some(if rules.is_empty() { demand } else { demand.under(rules) })
    }

    /// Books the pins. A producer that is pinned has no home, and neither has one that must avoid
    /// the only consumer there.
    fn under(mut self, rules: &ListRules) -> Self {
        let (mut zones, no_home) = (self.zones.to_vec(), self.homes.len() as u32);
        self.homes.push(None);
        self.pinned = PerActive::filled(0, self.sites.len());
        for (producer, zone) in zones.iter_mut().enumerate() {
            let (pin, weight) = (rules.pin(producer), self.weight(producer));
            if let Some(pin) = pin {
                self.pinned[pin] += weight;
            }
            let Some(home) = self.home(producer) else { continue };
            let is_alone =
                rules.barred(producer).is_some_and(|it| self.sites.zone_members[home] == [it]);
            if pin.is_some() || is_alone {
                self.by_site[home] -= weight;
                *zone = no_home;
            }
        }
        Self { zones: zones.into(), ..self }
    }

    /// Keeps only some consumers and producers, and numbers them anew. Both must be sorted. A
    /// pool with pins is never planned in parts.
    pub fn among(&self, consumers: &[Active], producers: &[usize]) -> Self {
        let [weights, zones] = [&self.weights, &self.zones]
            .map(|all| producers.iter().map(|&producer| all[producer]).collect());
        let (homes, by_site) = (self.homes.clone(), self.by_site.clone());
        let (sites, pinned) = (self.sites.among(consumers).into(), PerActive::default());
        Self { weights, zones, homes, sites, by_site, pinned, ..*self }
    }

    pub fn pinned_to(&self, consumer: Active) -> i64 {
        self.pinned.get(consumer).copied().unwrap_or(0)
    }

    /// Returns how far from a share a healthy pool may be, where producers have weights.
    pub fn allowed_drift(&self, share: i64) -> i64 {
        (2 * self.median).max(share / 5).min(share * 2 / 3).min(2 * self.heaviest)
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
