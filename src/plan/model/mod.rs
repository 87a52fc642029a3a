//! What the strategies and the checker reason with. Nothing here chooses a list.

mod census;
mod demand;
mod fairness;
mod groups;
mod index;
mod merge_join;
mod occupancy;
mod peers;
mod rest;
mod scramble;
mod shares;
mod targets;
mod topology;

pub use census::{Census, Totals};
pub use demand::Demand;
pub use fairness::{Drift, Fleet, Measure, Model};
pub use groups::Groups;
pub use index::{Active, PerActive, Position};
pub use merge_join::{Paired, pair_up};
pub use occupancy::Occupancy;
pub use peers::Peers;
pub use rest::{Holding, Outsiders, Rest};
pub use scramble::scramble;
pub use shares::{Rates, Share, Shares};
pub use targets::Targets;
pub use topology::Topology;
