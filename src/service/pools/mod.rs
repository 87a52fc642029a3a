//! Holds every pool's newest snapshot, and keeps it in step with the database.
//!
//! `follow` learns each pool's head, `load` brings the pool's `slot` up to it, `read` answers from
//! the slots, and `watch` lets a request wait for a change.

mod follow;
mod load;
mod old_versions;
mod poller;
mod read;
mod registry;
mod restores;
mod slot;
mod subscribers;
mod watch;

pub use read::{At, Found, Freshness, HeldPool, When};
pub use registry::{PoolSettings, Pools};
pub use watch::Watcher;
