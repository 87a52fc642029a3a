//! What single lists must do beyond being valid: start with a pin, or leave out their own host.

use super::Active;

/// Each vector has an entry for every producer of the roster, or is empty if no producer has one.
/// A vacancy means that there is no rule.
#[derive(Default)]
pub struct ListRules {
    pins: Vec<Active>,
    barred: Vec<Active>,
}

impl ListRules {
    /// Makes rules from pairs of a producer's index and an active consumer.
    pub fn new(
        producers: usize,
        pins: impl Iterator<Item = (usize, Active)>,
        barred: impl Iterator<Item = (usize, Active)>,
    ) -> Self {
        Self { pins: by_producer(producers, pins), barred: by_producer(producers, barred) }
    }

    pub fn is_empty(&self) -> bool {
        self.pins.is_empty() && self.barred.is_empty()
    }

    pub fn has_pins(&self) -> bool {
        !self.pins.is_empty()
    }

    /// Returns the consumer that must be a producer's primary.
    pub fn pin(&self, producer: usize) -> Option<Active> {
        self.pins.get(producer).copied().filter(|pin| !pin.is_vacant())
    }

    /// Returns the consumer that a producer's list must not hold.
    pub fn barred(&self, producer: usize) -> Option<Active> {
        self.barred.get(producer).copied().filter(|barred| !barred.is_vacant())
    }

    pub fn allow(&self, producer: usize, list: &[Active]) -> bool {
        self.pin(producer).is_none_or(|pin| list.first() == Some(&pin))
            && self.barred(producer).is_none_or(|barred| !list.contains(&barred))
    }
}

fn by_producer(producers: usize, pairs: impl Iterator<Item = (usize, Active)>) -> Vec<Active> {
    let mut consumers = Vec::new();
    for (producer, consumer) in pairs {
        consumers.resize(producers, Active::VACANT);
        consumers[producer] = consumer;
    }
    consumers
}
