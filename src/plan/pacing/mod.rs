//! Decides which lists change when, and whose enrolment ends.
//!
//! Each decision is a pure function of the plan and the [`Facts`], which are the check-ins and the
//! time. `first_step` holds back the lists of a new plan that can wait, `order` ranks them, and
//! `steps` lets them go as `blockers` allows. `urgent` takes a consumer out past all that.

mod blockers;
mod check_ins;
mod facts;
mod first_step;
mod leases;
mod order;
mod sighting;
mod steps;
#[cfg(test)]
mod tests;
mod turns;
mod urgent;

pub use blockers::{Blockers, RolloutState, Standstill};
pub use check_ins::{CheckIn, CheckIns, Heard, ListeningWindow};
pub use facts::Facts;
pub use first_step::{RolloutMode, pace};
pub use leases::{Leases, note_expiry, restart_leases};
pub use sighting::Sighting;
pub use steps::{advance, finish, lists_due, next_step, pause, resume};
pub use turns::next_turn;
pub use urgent::pace_urgently;
