//! This module reads what people and their tools send. Every spelling of one meaning gives the same
//! result.
//!
//! `syntax` hides the difference between JSON and YAML. On top of it, each kind of body has a file:
//! `submission`, `partial`, `patch`, `enrolment`, `check_in`, `probe`, `measurement` and `lookup`. The other files read
//! their parts.

mod adoption;
mod check_in;
mod description;
mod enrolment;
mod foreign;
mod labels;
mod lookup;
mod measurement;
mod members;
mod partial;
mod patch;
mod probe;
mod settings;
mod submission;
mod syntax;
#[cfg(test)]
mod tests;

pub use adoption::Adoption;
pub use check_in::{CheckInBody, read_check_in};
pub use enrolment::Enrolment;
pub use lookup::read_lookup;
pub use measurement::Measurement;
pub use members::read_names;
pub use partial::{Kept, PartialSubmission};
pub use patch::Patch;
pub use probe::{ProbeBody, read_probe};
pub use submission::{Outline, Submission};
pub use syntax::{decode, to_json};
