//! What a replica knows of the running fleet.
//!
//! `check_ins` keeps what producers say, `fleet_view` sets that beside what their lists have been,
//! and `holders` says who may still use a consumer. `probes` keeps what reporters say about
//! consumers. `inspector` gives each pool's status.

mod check_ins;
mod circumstances;
mod clock;
mod fleet_view;
mod holders;
mod inspector;
mod leavers;
mod older_lists;
mod probe_status;
mod probes;
mod rollout_status;
mod status;
mod undo;

pub use check_ins::CheckInLog;
pub use circumstances::Circumstances;
pub use clock::Clock;
pub use fleet_view::FleetView;
pub use holders::Holders;
pub use inspector::{Inspector, Question};
pub use probe_status::DownConsumer;
pub use probes::ProbeLog;
pub use rollout_status::RolloutStatus;
pub use status::{ProducerState, Status};
