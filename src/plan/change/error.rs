//! The ways in which planning can fail.

use crate::plan::check::Violation;
use crate::pool::Invalid;

/// Why there is no plan.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PlanError {
    /// The document does not fit the pool's enrolled producers.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// The checker refused the planner's result. This is a bug in allot.
    #[error("the planner broke a promise: {0}")]
    Unsound(String),
    /// Only the service can interrupt a plan.
    #[doc(hidden)]
    #[error("nobody waits for this plan any more")]
    Interrupted,
}

impl From<Violation> for PlanError {
    fn from(violation: Violation) -> Self {
        Self::Unsound(violation.to_string())
    }
}
