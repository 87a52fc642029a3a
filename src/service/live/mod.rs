//! What a replica knows of the running fleet.
//!
//! `check_ins` keeps what producers say, `fleet_view` sets that beside what their lists have been,
//! `holders` says who may still use a consumer, and `inspector` gives each pool's status.

mod check_ins;
mod clock;
mod fleet_view;
mod holders;
mod inspector;
mod leavers;
mod status;

pub use check_ins::CheckInLog;
pub use clock::Clock;
pub use fleet_view::FleetView;
pub use holders::Holders;
pub use inspector::Inspector;
pub use status::{ProducerState, Status};
