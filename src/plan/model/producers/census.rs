//! The producers' weights and zones, in a form that does not depend on the consumers.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;

use crate::pool::{Weight, Zone};

/// The weight and the zone of each producer, in the order of the roster. Weights are in
/// thousandths.
#[derive(Debug)]
pub struct Census {
    pub weights: Arc<[u32]>,
    /// Each producer's zone, as an index into `zone_names`.
    pub zones: Arc<[u32]>,
    pub zone_names: Vec<Option<Zone>>,
    pub totals: Totals,
}

/// The sums that the shares depend on. An entry that falls to 0 is removed.
#[derive(Clone, Debug, Default)]
pub struct Totals {
    /// The number of producers that have each weight.
    pub by_weight: BTreeMap<i64, i64>,
    /// The weight of each zone's producers together.
    pub by_zone: BTreeMap<Zone, i64>,
}

impl Census {
    pub fn of<'a>(producers: impl Iterator<Item = (Weight, &'a Option<Zone>)>) -> Self {
        let (mut numbers, mut by_zone) = (HashMap::new(), Vec::new());
        let entries = producers.map(|(weight, zone)| {
            let number = *numbers.entry(zone).or_insert_with(|| {
                by_zone.push((zone.clone(), 0));
                by_zone.len() - 1
            });
            by_zone[number].1 += weight.thousandths() as i64;
            (weight.thousandths() as u32, number as u32)
        });
        let (weights, zones): (Vec<_>, Vec<_>) = entries.unzip();
        let mut sorted = weights.clone();
        sorted.sort_unstable();
        let runs = sorted.chunk_by(PartialEq::eq);
        let totals = Totals {
            by_weight: runs.map(|run| (run[0].into(), run.len() as i64)).collect(),
            by_zone: by_zone.iter().filter_map(|(zone, sum)| Some((zone.clone()?, *sum))).collect(),
        };
        let zone_names = by_zone.into_iter().map(|(zone, _)| zone).collect();
        Self { weights: weights.into(), zones: zones.into(), zone_names, totals }
    }

    /// Returns the census in which no producer weighs more than `most`.
    pub fn capped_at(&self, most: i64) -> Self {
        let producers = self.weights.iter().zip(&*self.zones).map(|(&weight, &zone)| {
            let capped = i64::from(weight).min(most) as f64 / 1000.0;
            (Weight::nearest_to(capped), &self.zone_names[zone as usize])
        });
        Self::of(producers)
    }
}

impl Totals {
    /// Counts a producer `count` more times. A negative `count` takes it away.
    pub fn add(&mut self, weight: Weight, zone: &Option<Zone>, count: i64) {
        fn add<K: Ord>(sums: &mut BTreeMap<K, i64>, key: K, change: i64) {
            let sum = sums.remove(&key).unwrap_or(0) + change;
            sums.extend((sum != 0).then_some((key, sum)));
        }
        let weight = weight.thousandths() as i64;
        add(&mut self.by_weight, weight, count);
        if let Some(zone) = zone {
            add(&mut self.by_zone, zone.clone(), count * weight);
        }
    }

    pub fn weight(&self) -> i64 {
        self.by_weight.iter().map(|(weight, count)| weight * count).sum()
    }

    /// Returns the median weight, which is the lower one if two are in the middle.
    pub fn median(&self) -> Option<i64> {
        let mut lighter = (self.by_weight.values().sum::<i64>() - 1) / 2;
        self.by_weight.iter().find_map(|(&weight, count)| {
            lighter -= count;
            (lighter < 0).then_some(weight)
        })
    }
}
