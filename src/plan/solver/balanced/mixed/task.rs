//! What every step of a plan for producers that differ starts from.

use std::cmp::Reverse;

use crate::plan::model::{Active, Groups, Measure, Model, ProducerMix, scramble};
use crate::plan::solver::Interrupt;
use crate::plan::solver::balanced::draft::Draft;

/// All that is given when the lists of producers that differ are planned.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub model: &'a Model,
    pub mix: &'a ProducerMix,
    pub before: &'a Groups<Active>,
    pub interrupt: &'a Interrupt,
}

impl<'a> Task<'a> {
    pub fn draft(self, primaries: &[Active]) -> Draft<'a> {
        Draft::led_by(primaries, self.model, self.before, self.interrupt)
    }

    /// Returns the task in which no producer is [heavy](Model::levelled_mix) by this measure.
    pub fn levelled(self, measure: Measure) -> Self {
        Self { mix: self.model.levelled_mix(measure).unwrap_or(self.mix), ..self }
    }

    /// Tells whether a producer may keep this consumer as its primary.
    pub fn may_keep(self, producer: usize, primary: Active) -> bool {
        self.model.rules.pin(producer).is_some()
            || !primary.is_vacant() && self.mix.may_lead(producer, primary)
    }

    /// Sorts producers by falling weight, and shuffles equals, because ids in order often share a
    /// zone. Neighbours in memory stay near each other.
    pub fn in_packing_order(self, producers: impl Iterator<Item = usize>, seed: u64) -> Vec<u32> {
        const NEIGHBOURS: usize = 512;
        let draw = |subject: usize| scramble(seed << 32 | subject as u64) as u32;
        let key = |producer: usize| {
            let weight = self.mix.demand.weight(producer) as u32;
            (Reverse(weight), draw(producer / NEIGHBOURS), draw(producer))
        };
        let mut keyed: Vec<_> =
            producers.map(|producer| (key(producer), producer as u32)).collect();
        keyed.sort_unstable();
        keyed.into_iter().map(|(_, producer)| producer).collect()
    }
}
