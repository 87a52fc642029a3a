//! A small change of consumers in a large pool, planned among the lists that are near it.
//!
//! The result is taken only if it keeps the promises for the whole pool. Otherwise the whole is planned.

mod survey;
#[cfg(test)]
mod tests;

use survey::Survey;

use super::model::{Active, Fleet, Groups, Model};
use super::strategy::balanced::{self, Goal, Leeway};
use super::transition::{Kind, Transition};
use super::{Interrupt, Plan, Roster, check};
use crate::pool::{Consumer, Rebalance, Strategy};

/// A smaller pool is quick to plan whole, and needs all its lists to choose from.
const LEAST_PRODUCERS: usize = 4096;
/// No more than one consumer in so many may differ.
const CONSUMERS_FOR_A_CHANGE: usize = 64;

/// Some lists, and all the consumers in them, as a pool of their own.
struct Region {
    /// Their indices in the roster.
    producers: Vec<usize>,
    before: Groups<Active>,
    model: Model,
    /// No plan for the whole pool makes fewer. It is known only if all producers are alike.
    fewest_moves: Option<usize>,
}

impl Transition<'_> {
    /// The next lists. They share with the previous ones all that has not changed.
    pub(super) fn in_a_region(&self, model: &Model, interrupt: &Interrupt) -> Option<Roster> {
        let previous = self.previous.filter(|previous| self.is_local(previous, model))?;
        let turnover = self.next.turnover_since(previous);
        let differing = turnover.differing().iter();
        let changed = differing.filter_map(|&[_, now]| model.topology.number_of(now?));
        let mut lists = self.next.lists_from(previous);
        let region = Survey::of(&lists, model).region_around(changed.collect())?;

        let (topology, goal) = (&region.model.topology, Goal::Balance(Leeway::Usual));
        let planned = balanced::plan(&region.model, &region.before, None, &goal, interrupt);
        (!interrupt.is_raised() && region.accepts(&planned)).then_some(())?;
        let both = planned.chunks_exact(topology.fanout).zip(region.before.iter());
        for ((list, _), &producer) in both.zip(&region.producers).filter(|((a, b), _)| a != b) {
            lists.put(&self.next.roster[producer], &topology.to_positions(list.to_vec()));
        }
        Some(lists)
    }

    /// Whether it is a rebalance that a few consumers call for, and nothing else.
    fn is_local(&self, previous: &Plan, model: &Model) -> bool {
        let [old, new] = [previous, &self.next].map(|plan| plan.document.settings);
        let both = [Some(previous), Some(&self.next)];
        let rebalances = match &model.fleet {
            None => new.rebalance != Rebalance::Never,
            // A region may end where a search of the whole would go on, and `always` would start
            // that search.
            Some(_) => new.rebalance == Rebalance::OnConsumerChange,
        };
        let are_few = || {
            let most = model.topology.len() / CONSUMERS_FOR_A_CHANGE;
            self.next.turnover_since(previous).differing().len() <= most
        };
        // One that comes may be due the exact places of one that goes.
        let may_replace = || {
            let is_active = |consumer: Option<&Consumer>| consumer.is_some_and(Consumer::is_active);
            let states = Plan::consumers_apart(both).into_iter();
            let states = Vec::from_iter(states.map(|it| [it.before, it.after].map(is_active)));
            states.contains(&[true, false]) && states.contains(&[false, true])
        };
        matches!(self.kind, Kind::Document | Kind::Drain)
            && self.next.roster.len() >= LEAST_PRODUCERS
            && (old.strategy, new.strategy) == (Strategy::Balanced, Strategy::Balanced)
            && rebalances
            && self.standing.is_none()
            && self.adopt.is_empty()
            && Plan::share_the_listed(both)
            && self.redescribed().next().is_none()
            && self.next.allows_the_lists_of(previous)
            && are_few()
            && !may_replace()
            && !self.has_same_consumers(Consumer::is_active)
    }
}

impl Region {
    /// Every consumer outside it is near enough to its shares, so these lists decide for the whole pool.
    fn accepts(&self, lists: &[Active]) -> bool {
        let (mut moves, mut is_any_only_reordered) = (0, false);
        for (new, old) in lists.chunks_exact(self.model.topology.fanout).zip(self.before.iter()) {
            let own = new.iter().filter(|member| !old.contains(member)).count();
            moves += own;
            is_any_only_reordered |= own == 0 && new != old;
        }
        !lists.contains(&Active::VACANT)
            && self.model.fleet.as_ref().is_none_or(|fleet| self.keeps_locality(lists, fleet))
            && check::check_even(lists, &self.model).is_ok()
            && self.fewest_moves.is_none_or(|fewest| moves == fewest && !is_any_only_reordered)
    }

    /// With weights, even loads do not imply it. Each full site may miss by one producer.
    fn keeps_locality(&self, lists: &[Active], fleet: &Fleet) -> bool {
        let Fleet { demand, targets } = fleet;
        let mut primaries = lists.iter().copied().step_by(self.model.topology.fanout).enumerate();
        let local = primaries.clone().filter(|&(producer, it)| demand.is_local(producer, it));
        let local: i64 = local.map(|(producer, _)| demand.weight(producer)).sum();
        let full_sites = targets.is_full.iter().filter(|&&is_full| is_full).count() as i64;
        (local - targets.local).abs() <= full_sites * demand.heaviest
            && primaries.all(|(producer, primary)| fleet.may_lead(producer, primary))
    }
}
