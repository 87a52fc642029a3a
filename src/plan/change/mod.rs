//! The one way from a change to a checked plan.
//!
//! `request` says what is to be different, in a `draft`. `pipeline` solves the lists in the
//! narrowest `scope` that fits, widens the scope if its result cannot be accepted, and finishes the
//! plan. `drains` keeps the memory that lets a drain be undone, and `stand_ins` that of urgent
//! drains. `standing_drains` says who stays drained or down.

mod document_kind;
mod draft;
mod drains;
mod error;
mod library;
mod pipeline;
mod replacements;
mod request;
mod scope;
mod stand_ins;
mod standing_drains;
#[cfg(test)]
pub(in crate::plan) mod tests;
mod urgency;

pub use error::PlanError;
pub use pipeline::{Planned, plan};
pub use request::Change;
pub use scope::{KeptCounts, Scope, Widening};
pub use standing_drains::{StandingDrains, set_absent_drained};
pub use urgency::Urgency;
