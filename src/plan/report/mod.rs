//! What people are told about a plan, in the shapes that the API serves.

mod assignment;
pub mod limits;
mod loads;
mod unadopted;
mod verdict;
pub mod warnings;

pub use assignment::{Assignment, Table, heirs};
pub use loads::{ConsumerReport, Report};
pub use unadopted::Unadopted;
pub use verdict::{Trouble, Verdict};
