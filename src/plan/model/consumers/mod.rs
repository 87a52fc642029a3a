//! The consumers as numbers, weights and zones.

mod classes;
mod numbers;
mod occupancy;
mod topology;

pub use classes::ConsumerClasses;
pub use numbers::{Active, PerActive, Position};
pub use occupancy::Occupancy;
pub use topology::Topology;
