//! What is fair in a pool. The solver and the checker both reason with this, and nothing here
//! chooses a list.
//!
//! `consumers` and `producers` turn the members into numbers. `shares` gives each consumer its part
//! where producers are alike, and `targets` where they have zones or weights. `heavy` deals with a
//! producer that is more than a share, and `list_rules` has pins and `self: avoid`. `fairness` puts
//! all that together as one [`Model`], and `outliers` says what is too far from it.

mod consumer_model;
mod consumers;
mod fairness;
mod groups;
mod heavy;
mod list_rules;
mod measure;
mod outliers;
mod outside_load;
mod producers;
mod scramble;
mod shares;
mod targets;

pub use consumer_model::ConsumerModel;
pub use consumers::{Active, ConsumerClasses, Occupancy, PerActive, Position, Topology};
pub use fairness::{Drift, Model, ProducerMix};
pub use groups::Groups;
pub use list_rules::ListRules;
pub use measure::Measure;
pub use outliers::Outlier;
pub use outside_load::{Holding, OutsideLoad, Outsiders};
pub use producers::{Census, Demand, Totals};
pub use scramble::scramble;
pub use shares::{Rates, Share, Shares};
pub use targets::Targets;
