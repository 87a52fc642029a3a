//! Strategy `balanced`. `docs/algorithm.md` explains how the steps fit together.

mod circulant;
mod draft;
mod flow;
mod greedy;
mod loads;
mod mend;
mod order;
mod pairs;
mod primaries;
mod ranking;

use draft::Draft;
use loads::Loads;

use super::check::check_counts;
use super::groups::Groups;
use super::shares::Shares;
use super::topology::Topology;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    /// Even loads and primaries, by the fewest moves.
    Balance,
    /// Valid lists, changing none that is valid already.
    Mend,
}

/// A small pool leaves few good choices, and is cheap to plan. So it is tried several ways, until
/// about this many places have been planned.
const PLACES_FOR_ATTEMPTS: usize = 100_000;
const MOST_ATTEMPTS: usize = 48;

/// The next lists, end to end. `before` has a list for each producer, empty for a new one.
pub fn plan(topology: &Topology, shares: &Shares, before: &Groups, goal: Goal) -> Vec<u32> {
    if goal == Goal::Mend {
        return mend::mend(Draft::new(topology, shares, before));
    }
    if before.items().is_empty() && topology.is_uniform() {
        return circulant::construct(before.len(), topology.len(), topology.fanout);
    }
    let attempt = |seed: usize| {
        let mut draft = Draft::new(topology, shares, before);
        Loads::new(&mut draft).even_out(seed as u64);
        (order::finish(&mut draft), draft.places)
    };
    let attempts = (PLACES_FOR_ATTEMPTS / (before.len() * topology.fanout + topology.len()))
        .min(MOST_ATTEMPTS);
    let mut best = attempt(0);
    for seed in 1..attempts {
        if best.0.is_ideal() {
            break;
        }
        best = std::cmp::min_by_key(best, attempt(seed), |(disturbance, _)| *disturbance);
    }
    best.1
}

/// `lists` themselves, if balancing would leave them as they are.
pub fn if_settled(topology: &Topology, shares: &Shares, lists: &Groups) -> Option<Vec<u32>> {
    check_counts("places", lists.items().iter(), &shares.load).ok()?;
    let planned = plan(topology, shares, lists, Goal::Balance);
    planned.chunks_exact(topology.fanout).eq(lists.iter()).then_some(planned)
}
