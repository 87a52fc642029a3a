//! Checks what `balanced` promises: a rebalance is even, and anything else leaves valid lists alone.

use super::Violation;
use super::validity::ListChecker;
use crate::plan::model::{Active, Demand, Drift, Groups, Measure, Model, ProducerMix, Topology};
use crate::pool::Percent;

/// Checks that loads are within their shares, and primaries too unless a cap may rule that out.
pub fn check_even(lists: &[Active], model: &Model) -> Result<(), Violation> {
    // Pins and `self: avoid` rank above even loads, and in a small pool can put them out of reach.
    if !model.rules.is_empty() {
        return Ok(());
    }
    let mix = model.mix.as_ref();
    if mix.is_some_and(|mix| mix.demand.is_weighted) {
        return check_weights(lists, model);
    }
    check_counts(Measure::Load, lists, model)?;
    if mix.is_some() || !model.shares.is_capped {
        check_counts(Measure::Primaries, lists, model)?;
    }
    mix.map_or(Ok(()), |mix| check_locality(lists, mix, &model.topology))
}

fn check_weights(lists: &[Active], model: &Model) -> Result<(), Violation> {
    match model.drift(lists, Percent::new(0)) {
        Some(Drift { consumer, measure, amount, share }) => {
            let (consumer, measure) = (consumer.index(), measure.to_string());
            Err(Violation::Lopsided { consumer, measure, amount, share })
        }
        None => Ok(()),
    }
}

/// Where no producer has a weight, each count must be the floor or the ceiling of its share.
fn check_counts(measure: Measure, lists: &[Active], model: &Model) -> Result<(), Violation> {
    let what = if measure == Measure::Load { "places" } else { "primaries" };
    let amounts = model.amounts(measure, lists);
    for consumer in model.topology.consumers() {
        let count = (amounts[consumer] / Demand::UNIT) as u32;
        let share = model.shares[measure][consumer];
        if !share.allows(count) {
            let (consumer, share) = (consumer.index(), share.rounded());
            return Err(Violation::Uneven { consumer, what, count, share });
        }
    }
    Ok(())
}

fn check_locality(
    lists: &[Active],
    mix: &ProducerMix,
    topology: &Topology,
) -> Result<(), Violation> {
    let primaries = lists.iter().step_by(topology.fanout).enumerate();
    let local = primaries.filter(|&(producer, &primary)| mix.demand.is_local(producer, primary));
    let (local, most) = (local.count(), (mix.targets.local / Demand::UNIT) as usize);
    if local == most { Ok(()) } else { Err(Violation::Remote(local, most)) }
}

/// Checks that every list which was still valid is as it was, unless its producer is `relocated`.
pub fn check_undisturbed(
    lists: &[Active],
    before: &Groups<Active>,
    relocated: &[usize],
    Model { topology, rules, .. }: &Model,
) -> Result<(), Violation> {
    let mut checker = ListChecker::new(topology);
    for (producer, list) in lists.chunks_exact(topology.fanout).enumerate() {
        if list != &before[producer]
            && relocated.binary_search(&producer).is_err()
            && rules.allow(producer, &before[producer])
            && checker.fault_in(before[producer].iter().copied()).is_none()
        {
            return Err(Violation::Disturbed(producer));
        }
    }
    Ok(())
}
