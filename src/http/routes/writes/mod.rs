//! The routes that make a new generation, or show in a dry run what it would be.
//!
//! `execute` hands a write to the service, and `answer` tells what it did. The other files hold the
//! handlers.

mod answer;
pub mod drains;
pub mod enrolment;
mod execute;
pub mod maintenance;
pub mod pool;
pub mod traffic;
