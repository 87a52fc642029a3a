//! Pools whose producers check in: their status, rollouts and leases.

mod agents;
mod check_ins;
mod drains;
mod leases;
mod rollouts;
mod verdicts;
