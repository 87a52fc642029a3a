//! Property tests of the whole pipeline, and what the tests of its parts share.

mod diffs;
mod drains;
mod list_rules;
mod traffic;
mod urgent;

use std::sync::Arc;

use serde_json::Value;

use super::{Change, KeptCounts, Planned, StandingDrains, plan};
use crate::plan::diff::Changes;
use crate::plan::solver::Interrupt;
use crate::plan::state::Plan;
use crate::pool::Submission;

pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("ALLOT_TEST_CASES").map_or(usual, |cases| cases.parse().unwrap())
}

pub fn run(change: Change) -> Planned {
    plan(change, &mut KeptCounts::default(), &Interrupt::default()).unwrap()
}

pub fn planned(change: Change) -> Arc<Plan> {
    run(change).diff.into_plan()
}

pub fn submit(current: Option<&Arc<Plan>>, pool: &Value) -> Change {
    let drains = current.map(|plan| StandingDrains::of(plan, 0)).unwrap_or_default();
    Change::submit(current, Submission::read(pool.to_string().as_bytes()).unwrap(), &drains)
        .unwrap()
}

pub fn roll_back(current: &Arc<Plan>, target: &Arc<Plan>) -> Change {
    Change::roll_back(Some(current), target, &StandingDrains::of(current, 0)).unwrap()
}

pub fn changes(before: &Arc<Plan>, after: &Arc<Plan>) -> Changes {
    Changes::between(Some(before), Some(after))
}
