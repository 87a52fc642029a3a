//! The commands that run where the service runs. They use its database and its files directly,
//! and never its HTTP API.
//!
//! `allot serve` runs until a signal stops it. The others do one job and exit.

mod database;
mod logging;
mod prune;
mod serve;
mod startup;
mod token;

pub use database::Storage;
pub use prune::Prune;
pub use serve::Serve;
pub use token::Token;
