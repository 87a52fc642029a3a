//! The queries by which a running server reads generations.

mod entries;
mod from_row;
mod queries;

pub use queries::Head;
