//! How a pool is doing, as the API tells it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::plan::Verdict;
use crate::plan::pacing::RolloutState;
use crate::pool::{Id, PoolName};

#[derive(
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[schema(
    description = "Whether its last check-in was for the list that it has now, was for another, had an error, or never came."
)]
pub enum ProducerState {
    Current,
    Behind,
    Failed,
    Unknown,
}

/// Whether a pool is healthy, and what its producers run.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Status {
    pub pool: PoolName,
    /// The pool's version. If the newest cannot be read, it is the last that can, or 0.
    pub version: i64,
    #[serde(flatten)]
    pub verdict: Verdict,
    pub producers: Counts,
    /// The number of enrolled producers that have been silent for longer than the `lease`.
    pub overdue: usize,
    /// The rollout is `null` if no list is waiting to change.
    #[schema(required)]
    pub rollout: Option<RolloutStatus>,
}

/// The producers of the roster, by state.
#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Counts {
    pub current: usize,
    pub behind: usize,
    pub failed: usize,
    pub unknown: usize,
}

impl Counts {
    /// Tells whether no producer has ever checked in.
    pub fn is_silent(&self) -> bool {
        self.current + self.behind + self.failed == 0
    }

    pub fn by_state(&self) -> [(ProducerState, usize); 4] {
        use ProducerState::{Behind, Current, Failed, Unknown};
        [
            (Current, self.current),
            (Behind, self.behind),
            (Failed, self.failed),
            (Unknown, self.unknown),
        ]
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RolloutStatus {
    pub state: RolloutState,
    /// The number of lists that are still to change.
    pub remaining: usize,
    /// The producers that hold a place in the batch, or have failed.
    pub waiting_for: Vec<Id>,
}
