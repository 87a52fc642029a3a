//! The commands with which a person or a script inspects and changes pools.
//!
//! Each makes a few blocking requests to a server, prints what it learned, and exits. Only
//! `allot plan` needs no server. The commands that change a pool are all in `writes`.

mod diff;
mod history;
mod member;
mod out;
mod plan;
mod pools;
mod show;
mod status;
mod writes;

pub use diff::Diff;
pub use history::History;
pub use plan::Plan;
pub use pools::Pools;
pub use show::Show;
pub use status::Status;
pub use writes::{Apply, Drain, Expire, Rebalance, Rollback, Rollout, Undrain};
