//! Pools in memory, and all that a server does with them.
//!
//! `pools` holds each pool's [`Snapshot`] and follows the database. `writer` is the one path by
//! which a pool changes. `live` has what producers report, `history` searches the audit trail, and
//! `scheduler` makes the writes that come due without a request.

mod error;
mod history;
mod index;
mod live;
mod patience;
mod pools;
mod preview;
mod scheduler;
mod snapshot;
mod stats;
mod tasks;
mod topics;
mod workers;
mod writer;

pub use error::Error;
pub use history::{
    Excerpt, Generation, ListShift, Mark, MarkKind, Need, OutGroup, Peak, Progress, Search,
    Timelines, Trend,
};
pub use live::{
    CheckInLog, Circumstances, DownConsumer, FleetView, Holders, Inspector, ProbeLog,
    ProducerState, Question, RolloutStatus, Status,
};
pub use patience::Patience;
pub use pools::{At, Found, Freshness, HeldPool, PoolSettings, Pools, Watcher, When};
pub use preview::Preview;
pub use scheduler::Scheduler;
pub use snapshot::Snapshot;
pub use tasks::VitalTasks;
pub use topics::Topic;
pub use workers::{Cost, Workers};
pub use writer::{
    Applicant, Control, DocumentCheck, DrainTarget, DryRun, Edit, Enrolled, Outcome, WriteRequest,
    Writer,
};
