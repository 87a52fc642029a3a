//! Sockets, TLS and files that are followed. Nothing here knows a route.

mod capacity;
mod connection;
pub mod listener;
pub mod reload;
mod socket;
pub mod tls;

pub use capacity::{Capacity, Overflow};
