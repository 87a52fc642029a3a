//! The scope of an urgent drain and of its end: the lists that a consumer leaves, or comes back to.
//!
//! The members that stay keep their order, and each stand-in goes last.

use itertools::chain;

use super::{Lists, Scope, Solution};
use crate::plan::change::request::{Change, Kind};
use crate::plan::check::keeps_rules_for_lists;
use crate::plan::model::{Active, Occupancy, PerActive};
use crate::plan::report::warnings;
use crate::plan::solver::balanced::stand_ins::{self, ShortList};
use crate::plan::state::{IdList, Plan};
use crate::pool::{Id, Strategy};

/// Why all lists must be planned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Obstacle {
    /// A hashed list follows from the consumers alone.
    Hash,
    /// A consumer comes back that left by an ordinary drain, or before a rebalance.
    NoStandIns,
    /// The last consumer comes back, to a pool that has changed meanwhile.
    Outdated,
}

pub fn solve(change: &Change, previous: &Plan) -> Result<Solution, Obstacle> {
    let returning = change.diff.consumers().filter(|consumer| consumer.becomes_active());
    let returning = Vec::from_iter(returning.map(|consumer| consumer.id));
    check_fits(change, previous, &returning)?;

    let (next, model) = (change.next(), change.model());
    let (mut lists, loads) = lists_to_change(change, previous, &returning);
    let shunned = match &change.kind {
        Kind::UrgentDrain(urgency) => urgency.shunned(change.mid_rollout.as_deref(), next),
        _ => Default::default(),
    };
    stand_ins::fill(&mut lists, model, loads, &shunned);

    let mut roster = change.diff.consumer_diff().carry_over(&previous.roster);
    for ShortList { producer, members, .. } in lists {
        roster.put(&next.roster[producer], &model.topology.to_positions(members));
    }
    Ok(Solution::new(Scope::StandIns, Lists::All(roster), warnings::about_members(next)))
}

/// Reads every list once. Returns those that must change, each with the members that it is sure to
/// have, and what each consumer carries before any new stand-in is chosen.
fn lists_to_change(
    change: &Change,
    previous: &Plan,
    returning: &[&Id],
) -> (Vec<ShortList>, PerActive<i64>) {
    let (next, model) = (change.next(), change.model());
    let (topology, number) = (&model.topology, model.topology.numbering());
    let mut places_given_back = places_given_back(previous, returning).peekable();
    // When a zone comes back, lists may have to make room for it.
    let may_all_be_invalid = !keeps_rules_for_lists(previous, next);

    let (mut loads, mut lists) = (PerActive::filled(0, topology.len()), Vec::new());
    let mut occupancy = Occupancy::new(topology);
    previous.lists().enumerate().for_each(|(producer, (id, list))| {
        let weight = model.weight(producer);
        let extended = places_given_back.next_if(|(index, _)| *index == producer);
        let members = list.iter().map(|&member| number(member));
        let pin = model.rules.pin(producer);
        let is_valid = !may_all_be_invalid
            && !members.clone().any(Active::is_vacant)
            && pin.is_none_or(|pin| pin == number(list[0]));
        if extended.is_none() && is_valid {
            return members.for_each(|member| loads[member] += weight);
        }
        occupancy.bar(model.rules.barred(producer));
        let kept = match extended {
            Some((_, ids)) => occupancy.first_to_fit(chain(pin, next.numbers(ids.iter()))),
            None => occupancy.first_to_fit(chain(pin, members.clone())),
        };
        let served = served_list_with(&kept, id, change, &mut occupancy);
        let kept = served.filter(|list| model.rules.allow(producer, list)).unwrap_or(kept);
        kept.iter().for_each(|&member| loads[member] += weight);
        if !members.eq(kept.iter().copied()) {
            lists.push(ShortList { producer, members: kept, avoided: Vec::new() });
        }
    });
    (lists, loads)
}

/// Returns the list that a producer has in mid-rollout, if that is valid and has all the members
/// that its pending list keeps. The rollout was then only bringing in what now leaves.
fn served_list_with(
    kept: &[Active],
    producer: &Id,
    change: &Change,
    occupancy: &mut Occupancy,
) -> Option<Vec<Active>> {
    let served =
        change.mid_rollout.as_ref().filter(|_| matches!(change.kind, Kind::UrgentDrain(_)))?;
    let (list, topology) = (served.roster.get(producer.as_str())?, change.next().topology());
    let list = occupancy.first_to_fit(list.iter().filter_map(|&member| topology.number_of(member)));
    (list.len() == topology.fanout && kept.iter().all(|member| list.contains(member)))
        .then_some(list)
}

fn check_fits(change: &Change, previous: &Plan, returning: &[&Id]) -> Result<(), Obstacle> {
    let memory = &previous.drains.stand_ins;
    if change.settings().strategy == Strategy::Hash {
        Err(Obstacle::Hash)
    } else if !returning.iter().all(|consumer| memory.replaced.contains(consumer)) {
        Err(Obstacle::NoStandIns)
    } else if !returning.is_empty() && memory.is_outdated && !change.keeps_stand_ins() {
        Err(Obstacle::Outdated)
    } else {
        Ok(())
    }
}

/// Returns the extended lists that name one of these sorted consumers, each with its producer's
/// index in the roster.
fn places_given_back<'a>(
    plan: &'a Plan,
    returning: &'a [&Id],
) -> impl Iterator<Item = (usize, &'a IdList)> {
    let lists = plan.drains.stand_ins.extended_lists.iter();
    let named =
        lists.filter(|(_, list)| list.iter().any(|id| returning.binary_search(&id).is_ok()));
    named.filter_map(|(producer, list)| Some((plan.roster_index(producer.as_str())?, list)))
}
