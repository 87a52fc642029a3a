//! The consumers that are further from their shares than a healthy pool allows.

use super::{Active, Demand, Measure, Model};
use crate::pool::Percent;

/// A consumer that is too far from one of its shares. Amounts are in thousandths of a weight.
#[derive(Clone, Copy)]
pub struct Outlier {
    pub consumer: Active,
    pub measure: Measure,
    /// It has this much more than it should beside any heavy producers, or less if it is negative.
    pub excess: i64,
    allowed: i64,
}

impl Model {
    /// Returns the outliers of some lists, sorted by measure and then by consumer.
    pub fn outliers(&self, lists: &[Active], tolerance: Option<Percent>) -> Vec<Outlier> {
        let mut outliers = Vec::new();
        for measure in Measure::BOTH {
            let weighted = self.levelled_mix(measure).filter(|mix| mix.demand.is_weighted);
            let excesses = self.excesses(measure, lists);
            for consumer in self.topology.consumers() {
                let (excess, share) = excesses[consumer];
                // An even pool is up to one list from its shares, and may drift by just under one more.
                let allowed =
                    weighted.map_or(2 * Demand::UNIT - 1, |mix| mix.demand.allowed_drift(share));
                if excess.abs() > allowed.max(tolerance.map_or(0, |it| it.of(share))) {
                    outliers.push(Outlier { consumer, measure, excess, allowed });
                }
            }
        }
        outliers
    }

    /// Returns those of the outliers that other `lists` bring clearly nearer to their shares.
    pub fn mended_by(&self, lists: &[Active], mut outliers: Vec<Outlier>) -> Vec<Outlier> {
        let after = Measure::BOTH.map(|measure| self.excesses(measure, lists));
        outliers.retain(|outlier| {
            let (remaining, _) = after[outlier.measure as usize][outlier.consumer];
            2 * (outlier.excess.abs() - remaining.abs()) > outlier.allowed
        });
        outliers
    }
}
