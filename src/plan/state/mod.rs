//! What a plan holds. Nothing here decides anything.

mod derived;
mod drain_memory;
mod merge_join;
mod pacing_state;
mod plan;
mod rows;

pub use drain_memory::DrainMemory;
pub use merge_join::{Paired, by_id, pair_up};
pub use pacing_state::{Expiry, Millis, PacingState, PendingList, Rollout, Timing, Version, Wait};
pub use plan::{Plan, Roster};
pub use rows::{Row, RowLocation, Rows};
