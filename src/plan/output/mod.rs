//! What can be said about a finished plan, in the shapes that the API serves.

pub mod amendments;
pub mod assignment;
pub mod diff;
pub mod report;
pub mod verdict;
mod warnings;
