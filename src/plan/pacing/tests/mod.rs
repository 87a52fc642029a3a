//! Seeded property tests of rollouts and leases, over random histories.

mod leases;
mod rollouts;
