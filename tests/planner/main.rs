//! The core's promises, tested through the public API.

mod fleet_oracle;
mod golden;
mod locality;
mod oracle;
mod pool;
mod properties;
mod quality;
mod rendezvous;
mod rotation;
mod weights;
mod worked;
