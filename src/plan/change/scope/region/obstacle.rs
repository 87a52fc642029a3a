//! What keeps a change from being planned in a region.

use crate::plan::change::request::Change;
use crate::plan::check::keeps_rules_for_lists;
use crate::plan::state::Plan;
use crate::pool::{Rebalance, Strategy};

/// A smaller pool is quick to plan whole, and needs all its lists to choose from.
const LEAST_PRODUCERS: usize = 4096;
/// At most one consumer in this many may differ.
const CONSUMERS_PER_CHANGE: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Obstacle {
    // These follow from the change itself.
    SmallPool,
    NotBalanced,
    RebalanceSetting,
    MidRollout,
    Adoption,
    ProducersChange,
    /// The pool has pins or `self: avoid`.
    ListRules,
    /// The other consumers' shares then depend on who holds it.
    HeavyProducer,
    /// Another fanout, spread or limit for zones can make any list invalid.
    RulesForListsChange,
    ManyConsumersChange,
    /// A consumer that comes may be due the exact places of one that goes.
    PossibleReplacement,
    FormerListInvalid,

    // These show as the region is drawn.
    TooManyMoves,
    TooManyLists,

    // These show in the lists that the solver made.
    Interrupted,
    Vacancy,
    RemotePrimary,
    Uneven,
    /// A plan of all lists might disturb fewer.
    NeedlessChange,
}

/// Checks that no list of a large pool needs to change, but for the sake of a consumer.
pub fn check_only_consumers_change(change: &Change, previous: &Plan) -> Result<(), Obstacle> {
    let next = change.next();
    if next.roster.len() < LEAST_PRODUCERS {
        return Err(Obstacle::SmallPool);
    }
    let strategies = [previous, next].map(|plan| plan.document.settings.strategy);
    if strategies != [Strategy::Balanced; 2] {
        return Err(Obstacle::NotBalanced);
    }
    if change.mid_rollout.is_some() {
        return Err(Obstacle::MidRollout);
    }
    if !change.adopt.is_empty() {
        return Err(Obstacle::Adoption);
    }
    if !change.diff.lists_the_same_producers() || change.changes_demand() {
        return Err(Obstacle::ProducersChange);
    }
    if next.has_list_rules() {
        return Err(Obstacle::ListRules);
    }
    if !keeps_rules_for_lists(previous, next) {
        return Err(Obstacle::RulesForListsChange);
    }
    Ok(())
}

/// Checks that the setting `rebalance` calls for no search of all lists.
///
/// Among producers that differ, a region may stop where that search would go on. Under `always` the
/// next write would then start it, and change lists for no reason of its own.
pub fn check_few_lists_will_do(change: &Change, previous: &Plan) -> Result<(), Obstacle> {
    let was_always = previous.document.settings.rebalance == Rebalance::Always;
    match change.settings().rebalance {
        Rebalance::Always if !was_always || change.model().mix.is_some() => {
            Err(Obstacle::RebalanceSetting)
        }
        _ => Ok(()),
    }
}

/// Checks that a change is a rebalance which a few consumers call for.
pub fn check_fits_region(change: &Change, previous: &Plan) -> Result<(), Obstacle> {
    if change.settings().rebalance == Rebalance::Never {
        return Err(Obstacle::RebalanceSetting);
    }
    check_few_lists_will_do(change, previous)?;
    let most_changes = change.next().active_consumers() / CONSUMERS_PER_CHANGE;
    if change.diff.consumer_diff().changed().len() > most_changes {
        return Err(Obstacle::ManyConsumersChange);
    }
    if may_replace_a_consumer(change) {
        return Err(Obstacle::PossibleReplacement);
    }
    if change.model().has_heavy_producer() {
        return Err(Obstacle::HeavyProducer);
    }
    Ok(())
}

fn may_replace_a_consumer(change: &Change) -> bool {
    change.diff.consumers().any(|consumer| consumer.stops_being_active())
        && change.diff.consumers().any(|consumer| consumer.becomes_active())
}
