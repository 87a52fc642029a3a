//! Answers: their bytes, their validators, and errors.

pub mod budget;
pub mod cache;
pub mod conditional;
pub mod list;
pub mod problem;
pub mod representation;
