//! Decides which consumers are taken out because they are down, and when they come back.
//!
//! The decision is a pure function of the plan, the reports and the time. `report` has what one
//! reporter says and since when, `votes` finds the majority, `decision` applies the setting
//! `health`, and `troubles` tells the verdict.

mod decision;
mod report;
#[cfg(test)]
mod tests;
mod troubles;
mod votes;

pub use decision::{Decision, may_return_at, wait_before_return};
pub use report::{ProbeReport, ReporterState, Reports};
pub use troubles::troubles;
pub use votes::Votes;
