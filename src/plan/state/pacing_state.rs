//! What a plan remembers for its settings `rollout` and `lease`.

use super::{Pending, Waits};

/// A generation's number, from 1 up. It is signed because SQL's integers are.
pub type Version = i64;

/// A time in milliseconds since 1970, by the database's clock.
pub type Millis = i64;

/// The state is empty in a pool that has neither setting.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PacingState {
    pub rollout: Rollout,
    /// The sweeps within the last lease, oldest first.
    pub expiries: Vec<Expiry>,
    /// Every enrolled producer got a whole new lease at this time.
    pub leases_began: Millis,
}

/// A change that goes out a batch of lists at a time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rollout {
    /// The producers whose list is still to change. A rollout runs while there is one.
    pub pending: Pending,
    /// The producers whose list has changed. Only these can hold the rollout up. Those that
    /// have not confirmed stay after its end, so that the next one counts who is still restarting.
    pub waits: Waits,
    pub timing: Timing,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Timing {
    pub began: Millis,
    /// The next step is due one interval after this time, at which lists last changed.
    pub stepped: Millis,
    pub is_paused: bool,
}

/// One sweep, which ended `count` enrolments.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Expiry {
    pub at: Millis,
    pub count: usize,
}

impl Rollout {
    /// Tells whether two rollouts have the same lists to go, and both run or both are paused.
    pub fn stands_like(&self, other: &Self) -> bool {
        self.timing.is_paused == other.timing.is_paused && self.pending == other.pending
    }
}
