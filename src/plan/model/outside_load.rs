//! What the rest of a pool means for a few of its consumers, when only some lists are planned.

use std::ops::{Index, IndexMut};

use super::{Active, Measure, PerActive};

#[derive(Default)]
pub struct OutsideLoad {
    /// What each of those consumers has in the other lists.
    pub holdings: PerActive<Holding>,
    /// The number of other lists that start with each pair of those consumers.
    pub pairs: Vec<([Active; 2], u32)>,
    /// The sums for the other consumers, by site. Only a rebalance among producers that differ
    /// needs them.
    pub sites: Vec<Outsiders>,
}

/// A consumer's load and primaries, in thousandths of a weight.
#[derive(Clone, Copy, Default)]
pub struct Holding([i64; 2]);

impl Holding {
    /// Counts one place in a producer's list. A negative weight takes it away.
    pub fn add(&mut self, place: usize, weight: i64) {
        self[Measure::Load] += weight;
        self[Measure::Primaries] += if place == 0 { weight } else { 0 };
    }
}

impl Index<Measure> for Holding {
    type Output = i64;

    fn index(&self, measure: Measure) -> &i64 {
        &self.0[measure as usize]
    }
}

impl IndexMut<Measure> for Holding {
    fn index_mut(&mut self, measure: Measure) -> &mut i64 {
        &mut self.0[measure as usize]
    }
}

/// What some consumers lead, and their share of that, in thousandths of a weight.
#[derive(Clone, Copy, Default)]
pub struct Outsiders {
    pub led: i64,
    pub share: i64,
}
