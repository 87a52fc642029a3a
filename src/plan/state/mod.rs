//! What a plan holds. Nothing here decides anything.

mod breaks;
mod derived;
mod drain_memory;
mod id_list;
mod id_map;
mod last_writes;
mod merge_join;
mod pacing_state;
mod pending;
mod plan;
mod rows;
mod waits;

pub use breaks::{Breaks, Moment, Restore};
pub use drain_memory::{AbsentDrain, DrainMemory, Outage, StandIns};
pub use id_list::{IdList, IdLists};
pub use id_map::IdMap;
pub use last_writes::{Author, LastWrites, MemberEdit, MembersWrite};
pub use merge_join::{Paired, by_id, pair_up};
pub use pacing_state::{Expiry, Millis, PacingState, Rollout, Timing, Version};
pub use pending::{Pending, PendingList};
pub use plan::{Plan, Roster, Traffic};
pub use rows::{Row, RowLocation, Rows};
pub use waits::{Wait, Waits};
