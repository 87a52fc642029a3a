//! What a row says about a pool, whatever its format, and how a plan is rebuilt from that.

mod delta;
mod replay;
mod state_delta;

pub use delta::{Delta, Producers, checkpoint_size};
pub use replay::apply;
pub use state_delta::{Edits, StateDelta, map_edits};
