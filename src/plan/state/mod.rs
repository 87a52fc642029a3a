//! What a plan holds. Nothing here decides anything.

mod breaks;
mod derived;
mod drain_memory;
mod last_writes;
mod merge_join;
mod pacing_state;
mod plan;
mod rows;

pub use breaks::{Breaks, Moment, Restore};
pub use drain_memory::{AbsentDrain, DrainMemory, Outage, StandIns};
pub use last_writes::{Author, LastWrites, MemberEdit, MembersWrite};
pub use merge_join::{Paired, by_id, pair_up};
pub use pacing_state::{Expiry, Millis, PacingState, PendingList, Rollout, Timing, Version, Wait};
pub use plan::{Plan, Roster, Traffic};
pub use rows::{Row, RowLocation, Rows};
