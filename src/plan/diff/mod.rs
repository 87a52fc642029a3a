//! What differs between a plan and the next one.
//!
//! A write has one [`Diff`]. Pacing, the stored row, the look-up index and the watchers read it,
//! and [`Changes`] and [`Amendments`] are what the API shows of it.

mod amendments;
mod changes;
mod consumers;
mod plans;

pub use amendments::{Amendment, Amendments, Fields, Shift};
pub use changes::{Changes, Names, Tally};
pub use consumers::ConsumerDiff;
pub use plans::{Diff, ListChange};
