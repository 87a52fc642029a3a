//! Sockets, their limits, and TLS. Nothing here knows a route.

pub mod capacity;
mod connection;
pub mod listener;
mod socket;
pub mod tls;
