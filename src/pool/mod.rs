//! The pool document: its names, its rules, how it is read and its canonical form.

mod document;
mod error;
pub mod limits;
mod member;
mod name;
mod pacing;
mod parse;
mod percent;
mod period;
mod ranges;
mod settings;
mod slips;
mod sorted;
mod warning;
mod weight;

pub use document::Document;
pub use error::{Flaw, Invalid, nearest, quoted};
pub use member::{Consumer, Described, Producer};
pub use name::{Address, Id, PoolName, Zone, folded, natural_key};
pub use pacing::{Batch, Pacing};
pub use parse::{
    Adoption, Enrolment, Outline, Patch, Submission, decode, read_check_in, read_lookup,
    read_names, to_json,
};
pub use percent::Percent;
pub use period::Period;
pub use settings::{Rebalance, Settings, Spread, Strategy, Unlisted};
pub use sorted::{find, spliced};
pub use warning::{Cases, Warning, counted};
pub use weight::Weight;
