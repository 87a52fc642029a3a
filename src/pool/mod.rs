//! A pool document names a pool's settings, consumers and producers. This module reads one, checks
//! it and writes its canonical form.
//!
//! `parse` turns text into the types of `value`, `settings` and `member`. `rules` makes a
//! [`Document`] of them, or refuses with an [`Invalid`]. `lints` then warns of whatever is valid
//! but was probably not meant.

mod document;
mod error;
mod fields;
pub mod limits;
mod lints;
mod member;
mod parse;
mod rules;
mod settings;
mod sorted;
mod value;
mod warning;

pub use document::Document;
pub use error::{Flaw, Invalid, nearest, quoted};
pub use member::{Consumer, OutState, Producer, Role};
pub use parse::{
    Adoption, CheckInBody, Enrolment, Kept, Measurement, Outline, PartialSubmission, Patch,
    ProbeBody, Submission, decode, read_check_in, read_lookup, read_names, read_probe, to_json,
};
pub use settings::{Rebalance, SelfInList, Settings, Spread, Strategy, Unlisted};
pub use sorted::{find, spliced};
pub use value::{
    Address, Batch, Health, Id, Label, LabelName, LabelValue, Labels, Pacing, Pattern, Percent,
    Period, PoolName, Weight, Zone, folded, natural_key,
};
pub use warning::{Cases, Warning, counted};
