//! What a plan holds. Nothing here decides anything.

mod breaks;
mod derived;
mod drain_memory;
mod merge_join;
mod pacing_state;
mod plan;
mod rows;

pub use breaks::{Breaks, Moment, Restore};
pub use drain_memory::{AbsentDrain, DrainMemory, Outage, StandIns};
pub use merge_join::{Paired, by_id, pair_up};
pub use pacing_state::{Expiry, Millis, PacingState, PendingList, Rollout, Timing, Version, Wait};
pub use plan::{Plan, Roster};
pub use rows::{Row, RowLocation, Rows};
