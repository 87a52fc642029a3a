//! Seeded property tests of rollouts and leases, over random histories.

mod leases;
mod mixed;
mod rollouts;
