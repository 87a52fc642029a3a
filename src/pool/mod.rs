//! The pool document: its names, its rules, how it is read and its canonical form.

mod document;
mod error;
pub mod limits;
mod name;
mod read;
mod settings;
mod weight;

pub use document::{Consumer, Document};
pub use error::{Flaw, Invalid, nearest, quoted};
pub use name::{Id, PoolName, Zone, folded};
pub use read::{Adoption, Patch, Submission, decode, read_enrolment, read_lookup};
pub use settings::{Rebalance, Settings, Spread, Strategy, Unlisted};
pub use weight::Weight;
