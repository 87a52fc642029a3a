//! Sockets, their limits, and TLS. Nothing here knows a route.

pub mod capacity;
mod connection;
mod departure;
pub mod listener;
mod socket;
pub mod tls;
