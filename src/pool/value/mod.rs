//! These are the small values that a document is made of. Each is validated as it is parsed.

mod health;
mod labels;
mod name;
mod pacing;
mod percent;
mod period;
mod ranges;
mod weight;

pub use health::Health;
pub use labels::{Label, Labels};
pub use name::{Address, Id, LabelName, LabelValue, PoolName, Zone, folded, natural_key};
pub use pacing::{Batch, Pacing};
pub use percent::Percent;
pub use period::Period;
pub use ranges::Pattern;
pub use weight::Weight;
