//! A plan in a live fleet: which lists change when, and whose enrolment ends.
//!
//! All of it is a pure function of the plan and the [`Facts`]: the check-ins and the time.

mod attendance;
mod lease;
mod order;
mod pace;
mod rollout;
#[cfg(test)]
mod tests;

pub use attendance::{Attendance, CheckIn, Facts, Heard, Millis, Vigil};
pub use lease::Expiry;
pub use pace::Manner;
pub use rollout::{Rollout, RolloutState, Timing, Turn, Wait};

/// What a plan remembers for its settings `rollout` and `lease`. Without them it is empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Live {
    pub rollout: Rollout,
    /// The sweeps within the last lease, oldest first.
    pub expiries: Vec<Expiry>,
}
