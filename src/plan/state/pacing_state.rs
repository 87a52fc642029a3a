//! What a plan remembers for its settings `rollout` and `lease`.

use crate::pool::{Id, find};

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
    /// The producers whose list is still to change, sorted. A rollout runs while there is one.
    pub pending: Vec<(Id, PendingList)>,
    /// The producers whose list has changed, sorted. Only these can hold the rollout up. Those that
    /// have not confirmed stay after its end, so that the next one counts who is still restarting.
    pub waits: Vec<(Id, Wait)>,
    pub timing: Timing,
}

/// The list that a producer will get in a later step.
#[derive(Clone, Debug, PartialEq)]
pub struct PendingList {
    /// The list with the lowest rank goes out first.
    pub rank: u32,
    pub list: Vec<Id>,
}

/// What a rollout expects of a producer whose list it has changed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wait {
    /// The list changed at this time.
    pub since: Millis,
    /// The producer holds a place in the batch until it confirms this version or a later one. There
    /// is none once it has, or if it was not running.
    pub until: Option<Version>,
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
    pub fn pending_list(&self, producer: &Id) -> Option<&PendingList> {
        find(&self.pending, producer)
    }

    /// Tells whether two rollouts have the same lists to go, and both run or both are paused.
    pub fn stands_like(&self, other: &Self) -> bool {
        self.timing.is_paused == other.timing.is_paused && self.pending == other.pending
    }
}
