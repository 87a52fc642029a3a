//! Connections to either database. Every statement runs in a transaction with a deadline.

mod database;
mod lanes;
mod mark;
mod mode;
mod postgres;
mod postgres_url;
mod sqlite;
mod store;

pub use database::Database;
pub(super) use database::{Connection, either};
pub use lanes::Lane;
pub(super) use mark::{Mark, Marked};
pub(super) use mode::TransactionMode;
pub(super) use store::transact;
pub use store::{Opening, Store};
