//! Pools whose producers check in: their status, rollouts and leases.

mod agents;
mod check_ins;
mod drains;
mod leases;
mod long_past;
mod rollouts;
mod verdicts;
