//! The producers as weights and zones. A pool whose producers are all alike needs none of this.

mod census;
mod demand;

pub use census::{Census, Totals};
pub use demand::Demand;
