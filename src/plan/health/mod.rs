//! Decides which consumers are taken out because they are down, and when they come back.
//!
//! The decision is a pure function of the plan, the reports and the time. `report` has what one
//! reporter says and since when, `votes` finds the majority, and `decision` applies the setting
//! `health`. `reason` tells the history of that, and `troubles` the verdict.

mod decision;
mod reason;
mod report;
#[cfg(test)]
mod tests;
mod troubles;
mod votes;

pub use decision::{Decision, may_return_at};
pub use report::{ProbeReport, ReporterState, Reports};
pub use troubles::troubles;
pub use votes::Votes;
