//! What a write comes to on a given generation. No I/O happens here.
//!
//! `editor` calls the core to plan and pace it, `guards` may refuse it, and `evaluate` turns its
//! diff into the answer, the rows and the next snapshot.

mod admission;
mod basis;
mod editor;
mod evaluate;
mod guards;
mod outcome;

pub use basis::Basis;
pub use evaluate::{evaluate, evaluate_dry_run};
pub use guards::is_mass_removal;
pub use outcome::{DryRun, Enrolled, Outcome};
