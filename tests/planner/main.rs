//! The core's promises, tested through the public API.

mod fleet_oracle;
mod formulas;
mod golden;
mod locality;
mod oracle;
mod pool;
mod properties;
mod quality;
mod weights;
mod worked;
