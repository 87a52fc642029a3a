//! Strategy `balanced`. `docs/algorithm.md` explains how the steps fit together.

mod attempts;
mod circulant;
mod consumer_queue;
mod draft;
mod flow;
mod goal;
mod list_order;
mod loads;
mod mend;
mod mixed;
mod primaries;
pub mod stand_ins;
mod unpile;

use attempts::best_of;
use draft::Draft;
pub use goal::{Goal, Precision};
pub use mend::CANDIDATES;

use crate::plan::model::{Active, Groups, Measure, Model};
use crate::plan::solver::Interrupt;

/// Returns the next lists, end to end.
///
/// `before` has a list for each producer, which is empty for a new one. If every consumer that left
/// has a newcomer of its zone and weight, `replaced` has the same lists with those put in.
pub fn plan(
    model: &Model,
    before: &Groups<Active>,
    replaced: Option<&Groups<Active>>,
    goal: &Goal,
    interrupt: &Interrupt,
) -> Vec<Active> {
    let lists = match (goal, &model.mix) {
        (_, Some(mix)) => mixed::plan(model, mix, replaced.unwrap_or(before), goal, interrupt),
        (Goal::Mend { .. }, None) => {
            mend::mend(Draft::new(model, replaced.unwrap_or(before), interrupt))
        }
        (Goal::Balance(_), None) => {
            let settled = replaced.and_then(|replaced| if_settled(model, replaced, interrupt));
            settled.unwrap_or_else(|| balance(model, before, interrupt))
        }
    };
    // Where the rules put even loads out of reach, the search for them ends with places open.
    if !model.rules.is_empty() && lists.contains(&Active::VACANT) {
        let unfinished = Groups::of_equal_size(&lists, model.topology.fanout);
        return mend::mend(Draft::new(model, &unfinished, interrupt));
    }
    lists
}

fn balance(model: &Model, before: &Groups<Active>, interrupt: &Interrupt) -> Vec<Active> {
    let topology = &model.topology;
    if before.items().is_empty() && topology.is_uniform() && model.rules.is_empty() {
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

/// Returns `lists` if balancing would leave them as they are.
fn if_settled(model: &Model, lists: &Groups<Active>, interrupt: &Interrupt) -> Option<Vec<Active>> {
    let are_full = lists.iter().all(|list| list.len() == model.topology.fanout);
    if !are_full || !has_even_loads(model, lists.items()) {
        return None;
    }
    let planned = balance(model, lists, interrupt);
    planned.chunks_exact(model.topology.fanout).eq(lists.iter()).then_some(planned)
}

fn has_even_loads(model: &Model, lists: &[Active]) -> bool {
    let loads = model.amounts(Measure::Load, lists);
    let is_even = |consumer| model.promised(Measure::Load, consumer).contains(&loads[consumer]);
    model.topology.consumers().all(is_even)
}
