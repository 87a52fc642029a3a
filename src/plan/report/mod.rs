//! What people are told about a plan, in the shapes that the API serves.

mod assignment;
mod failover;
pub mod limits;
mod loads;
mod unadopted;
mod verdict;
pub mod warnings;

pub use assignment::{Assignment, Table};
pub use failover::{Failover, FirstChoices, Heir};
pub use loads::{ConsumerReport, Report, Unit};
pub use unadopted::Unadopted;
pub use verdict::{Trouble, Verdict};
