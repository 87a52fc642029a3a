//! How answers are made: their bytes, their validators, their caching, and errors.

pub mod budget;
pub mod cache;
pub mod conditional;
pub mod header_names;
pub mod list;
pub mod plain;
pub mod problem;
pub mod representation;
