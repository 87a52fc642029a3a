//! Seeded property tests of rollouts and leases, over random histories.

mod leases;
mod rollouts;

use serde_json::Value;

use crate::plan::{Interrupt, Plan, Transition};
use crate::pool::Submission;

fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("ALLOT_TEST_CASES").map_or(usual, |cases| cases.parse().unwrap())
}

fn submission(pool: &Value) -> Submission {
    Submission::read(pool.to_string().as_bytes()).unwrap()
}

fn planned(transition: Transition) -> Plan {
    transition.run(&Interrupt::default()).unwrap().0
}
