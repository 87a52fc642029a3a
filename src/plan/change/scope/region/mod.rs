//! The scope of a small change of consumers in a large pool: the lists that are near it.
//!
//! `docs/algorithm.md` works through an example.

mod load_scan;
mod obstacle;
mod settled;
mod subpool;
#[cfg(test)]
mod tests;

use load_scan::LoadScan;
pub use obstacle::Obstacle;
use obstacle::{check_few_lists_will_do, check_fits_region, check_only_consumers_change};

use super::all::precision_of;
use super::{Lists, Scope, Solution};
use crate::plan::change::drains::given_back;
use crate::plan::change::request::{Change, Kind};
use crate::plan::check::ListChecker;
use crate::plan::report::warnings;
use crate::plan::solver::Interrupt;
use crate::plan::solver::balanced::{self, Goal, Precision};
use crate::plan::state::{Plan, Roster};

pub fn solve(
    change: &Change,
    previous: &Plan,
    interrupt: &Interrupt,
) -> Result<Solution, Obstacle> {
    check_only_consumers_change(change, previous)?;
    let consumers = change.diff.consumer_diff();
    if let Some(heirs) =
        change.replacements().filter(|it| 2 * it.len() == consumers.changed().len())
    {
        check_few_lists_will_do(change, previous)?;
        return settled::accept(change, consumers.carry_over_with(&previous.roster, &heirs));
    }
    let is_undrain = matches!(change.kind, Kind::Undrain);
    let starting_lists = || match is_undrain {
        true => valid_lists_given_back(change, previous),
        false => Ok(consumers.carry_over(&previous.roster)),
    };
    if change.keeps_active_consumers() || is_undrain && precision_of(change).is_none() {
        check_few_lists_will_do(change, previous)?;
        return settled::accept(change, starting_lists()?);
    }
    check_fits_region(change, previous)?;
    rebalance(change, starting_lists()?, interrupt)
}

/// A former list may no longer fit the zones, and only a plan of all lists mends that.
fn valid_lists_given_back(change: &Change, previous: &Plan) -> Result<Roster, Obstacle> {
    let (next, topology) = (change.next(), change.next().topology());
    let roster = change.diff.consumer_diff().carry_over(&given_back(previous, next));
    let (mut checker, number) = (ListChecker::new(topology), topology.numbering());
    let mut lists = previous.drains.former_lists.ids().filter_map(|id| roster.get(id.as_str()));
    match lists.any(|list| checker.fault_in(list.iter().copied().map(&number)).is_some()) {
        true => Err(Obstacle::FormerListInvalid),
        false => Ok(roster),
    }
}

fn rebalance(
    change: &Change,
    mut roster: Roster,
    interrupt: &Interrupt,
) -> Result<Solution, Obstacle> {
    let (next, model, consumers) = (change.next(), change.model(), change.diff.consumer_diff());
    let changed = consumers.changed().iter().filter_map(|it| model.topology.number_of(it.after?));
    let region = LoadScan::of(&roster, model).region_around(changed.collect())?;

    let goal =
        Goal::Balance(if next.is_measured() { Precision::Measured } else { Precision::Usual });
    let planned = balanced::plan(&region.model, &region.before, None, &goal, interrupt);
    if interrupt.is_raised() {
        return Err(Obstacle::Interrupted);
    }
    region.accept(&planned)?;

    // Only the lists that differ are put in, so that the rest stay shared with the previous plan.
    let topology = &region.model.topology;
    let lists = planned.chunks_exact(topology.fanout).zip(region.before.iter());
    for ((list, before), &producer) in lists.zip(&region.producers) {
        if list != before {
            roster.put(&next.roster[producer], &topology.to_positions(list.to_vec()));
        }
    }
    let solution = Solution::new(Scope::Region, Lists::All(roster), warnings::about_members(next));
    Ok(Solution { is_rebalanced: true, ..solution })
}
