//! How long a pool in which nothing happens can be left alone.

use itertools::chain;

use super::blockers::{late_from, unconfirmed};
use super::{Facts, Leases};
use crate::plan::state::{Millis, Plan};

/// Returns the first time at which the clock alone can change what follows from the facts: who is
/// late, who is overdue, who expires and whose name clashes.
pub fn next_turn(plan: &Plan, facts: Facts) -> Option<Millis> {
    let waits = &plan.rollout().waits;
    let lateness =
        unconfirmed(plan, facts).filter_map(|id| Some(late_from(id, *waits.get(id)?, facts)));
    let clashes = facts.check_ins.producers().ids().filter_map(|id| facts.clash(id));
    chain!(
        lateness.filter(|&late| late > facts.now),
        clashes.take(1).map(|_| facts.now),
        Leases::of(plan, facts).next_turn(),
    )
    .min()
}
