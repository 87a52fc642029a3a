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
    /// The active consumers are as they were, so there is nothing to rebalance for.
    SameShares,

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

/// Checks that a change is a rebalance which a few consumers call for, and nothing else.
pub fn check_fits_region(change: &Change, previous: &Plan) -> Result<(), Obstacle> {
    let next = change.next();
    if next.roster.len() < LEAST_PRODUCERS {
        return Err(Obstacle::SmallPool);
    }
    let strategies = [previous, next].map(|plan| plan.document.settings.strategy);
    if strategies != [Strategy::Balanced; 2] {
        return Err(Obstacle::NotBalanced);
    }
    if !rebalance_setting_allows_region(change) {
        return Err(Obstacle::RebalanceSetting);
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
    if change.diff.consumer_diff().changed().len() > next.active_consumers() / CONSUMERS_PER_CHANGE
    {
        return Err(Obstacle::ManyConsumersChange);
    }
    if may_replace_a_consumer(change) {
        return Err(Obstacle::PossibleReplacement);
    }
    if change.keeps_active_consumers() {
        return Err(Obstacle::SameShares);
    }
    if change.model().has_heavy_producer() {
        return Err(Obstacle::HeavyProducer);
    }
    Ok(())
}

fn rebalance_setting_allows_region(change: &Change) -> bool {
    match change.settings().rebalance {
        Rebalance::OnConsumerChange => true,
        Rebalance::Never => false,
        // Among producers that differ, a region may stop where a search of all lists would go on.
        // The next write would then start that search, and change lists for no reason of its own.
        Rebalance::Always => change.model().mix.is_none(),
    }
}

fn may_replace_a_consumer(change: &Change) -> bool {
    change.diff.consumers().any(|consumer| consumer.stops_being_active())
        && change.diff.consumers().any(|consumer| consumer.becomes_active())
}
