//! What a replica knows of the running fleet, and what it does about it unasked.
//!
//! `check_ins` keeps what producers say, `survey` sets that beside what their lists have been,
//! `inspector` gives each pool's status, and `chores` takes the steps and sweeps that are due.

mod check_ins;
mod chores;
mod clock;
mod inspector;
mod status;
mod survey;

pub use check_ins::CheckIns;
pub use chores::Chores;
pub use clock::Clock;
pub use inspector::Inspector;
pub use status::{ProducerState, Status};
pub use survey::Survey;
