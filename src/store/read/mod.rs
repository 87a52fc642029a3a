//! The queries by which a running server reads generations.

mod decisions;
mod entries;
mod from_row;
mod queries;

pub use decisions::{Absence, Causes};
pub use queries::Head;
