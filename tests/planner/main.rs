//! The core's promises, tested through the public API.

mod golden;
mod oracle;
mod pool;
mod properties;
mod quality;
mod rendezvous;
mod rotation;
mod worked;
