//! The one path by which a pool changes.
//!
//! `write_path` has a write wait in its pool's `queue`, runs its `evaluation`, commits the rows and
//! publishes the snapshot. A replica that loses the race to commit takes a `claim` on the next
//! turn, and plans again. `enrolment` lets many enrolments share one write.

mod claim;
mod drain_target;
mod edit;
mod enrolment;
mod evaluation;
mod kept_counts;
mod queue;
mod request;
mod write_path;

pub use drain_target::DrainTarget;
pub use edit::{Applicant, Control, Edit};
pub use evaluation::{DryRun, Enrolled, Outcome, is_mass_removal};
pub use request::{DocumentCheck, WriteRequest};
pub use write_path::Writer;
