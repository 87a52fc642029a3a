//! Pools in memory. [`Pools`] holds them and follows the database; [`Writer`] is the one path by
//! which they change. The writer uses the pools, and never the other way round. `live` has
//! what producers say, and does what comes due; `history` searches the audit trail.

mod error;
mod history;
mod index;
mod live;
mod news;
mod pools;
mod preview;
mod snapshot;
mod stats;
mod workers;
mod writer;

pub use error::Error;
pub use history::{Excerpt, Generation, ListShift, Search};
pub use live::{CheckIns, Chores, Inspector, ProducerState, Status, Survey};
pub use news::Topic;
pub use pools::{At, Found, Freshness, PoolSettings, Pools, Standing, Watcher, When};
pub use preview::Preview;
pub use snapshot::Snapshot;
pub use workers::{Cost, Workers};
pub use writer::{
    Applicant, Control, DocumentCheck, Edit, Enrolled, Machines, Outcome, WriteRequest, Writer,
};
