//! The tasks that a server cannot do without.

use std::convert::Infallible;

use tokio::task::JoinSet;

/// None of these tasks returns. If one ends all the same, so must the process.
pub type VitalTasks = JoinSet<Infallible>;
