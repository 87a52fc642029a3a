//! Strategy `balanced`. `docs/algorithm.md` explains how the steps fit together.

mod circulant;
mod consumer_queue;
mod counts;
mod draft;
mod fleet;
mod flow;
mod greedy;
mod ledger;
mod list_order;
mod loads;
mod mend;
mod pileup;
mod primaries;
mod unpile;

pub use counts::KeptCounts;
use draft::Draft;

use crate::plan::Interrupt;
use crate::plan::check::check_counts;
use crate::plan::model::{Active, Groups, Measure, Model};

pub enum Goal {
    /// Even loads and primaries, by the fewest moves.
    Balance(Leeway),
    /// Valid lists, changing none that is valid already. Only the `relocated` producers, which are
    /// sorted, may get a primary in their new zone.
    Mend { relocated: Vec<usize> },
}

/// How near to its share is near enough, where producers have weights and no load can be exact.
#[derive(Clone, Copy)]
pub enum Leeway {
    Least,
    Usual,
    /// The usual, and these thousandths by which producers' weights have changed.
    Absorbing(i64),
}

/// A small pool leaves few good choices, and is cheap to plan. So it is tried several ways, until
/// about this many places have been planned.
const PLACES_FOR_ATTEMPTS: usize = 100_000;
const MOST_ATTEMPTS: usize = 48;
const ATTEMPTS_AT_A_PART: usize = 3;

/// The next lists, end to end. `before` has a list for each producer, empty for a new one.
/// `replaced` has the same with each consumer that left replaced by its like, if all have one.
pub fn plan(
    model: &Model,
    before: &Groups<Active>,
    replaced: Option<&Groups<Active>>,
    goal: &Goal,
    interrupt: &Interrupt,
) -> Vec<Active> {
    match (goal, &model.fleet) {
        (_, Some(fleet)) => fleet::plan(model, fleet, replaced.unwrap_or(before), goal, interrupt),
        (Goal::Mend { .. }, None) => {
            mend::mend(Draft::new(model, replaced.unwrap_or(before), interrupt))
        }
        (Goal::Balance(_), None) => (replaced
            .and_then(|replaced| if_settled(model, replaced, interrupt)))
        .unwrap_or_else(|| balance(model, before, interrupt)),
    }
}

fn balance(model: &Model, before: &Groups<Active>, interrupt: &Interrupt) -> Vec<Active> {
    let topology = &model.topology;
    if before.items().is_empty() && topology.is_uniform() {
        return circulant::construct(before.len(), topology.len(), topology.fanout);
    }
    let attempt = |seed| {
        let mut draft = Draft::new(model, before, interrupt);
        loads::even_out(&mut draft, seed);
        (list_order::finish(&mut draft), draft)
    };
    let mut draft = best_of(attempt, |score| score.is_ideal());
    // Other members may allow better primaries.
    if unpile::unpile(&mut draft, |_, _| true) {
        list_order::finish(&mut draft);
    }
    draft.into_places()
}

/// The attempt with the lowest score, or the first that `is_ideal`.
fn best_of<'a, S: Ord>(
    attempt: impl Fn(u64) -> (S, Draft<'a>),
    is_ideal: impl Fn(&S) -> bool,
) -> Draft<'a> {
    let mut best = attempt(0);
    let size = best.1.places().len() + best.1.topology.len();
    let most = if best.1.is_partial() { ATTEMPTS_AT_A_PART } else { MOST_ATTEMPTS };
    for seed in 1..(PLACES_FOR_ATTEMPTS / size).min(most) {
        if is_ideal(&best.0) {
            break;
        }
        best = std::cmp::min_by(best, attempt(seed as u64), |a, b| a.0.cmp(&b.0));
    }
    best.1
}

/// `lists` themselves, if balancing would leave them as they are.
fn if_settled(model: &Model, lists: &Groups<Active>, interrupt: &Interrupt) -> Option<Vec<Active>> {
    let are_full = lists.iter().all(|list| list.len() == model.topology.fanout);
    are_full.then(|| check_counts(Measure::Load, lists.items(), model).ok())??;
    let planned = balance(model, lists, interrupt);
    planned.chunks_exact(model.topology.fanout).eq(lists.iter()).then_some(planned)
}
