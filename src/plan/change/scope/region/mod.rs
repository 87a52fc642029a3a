//! The scope of a small change of consumers in a large pool: the lists that are near it.
//!
//! `docs/algorithm.md` works through an example.

mod load_scan;
mod obstacle;
mod subpool;
#[cfg(test)]
mod tests;

use load_scan::LoadScan;
pub use obstacle::Obstacle;
use obstacle::check_fits_region;

use super::{Lists, Scope, Solution};
use crate::plan::change::request::Change;
use crate::plan::report::warnings;
use crate::plan::solver::Interrupt;
use crate::plan::solver::balanced::{self, Goal, Precision};
use crate::plan::state::Plan;

pub fn solve(
    change: &Change,
    previous: &Plan,
    interrupt: &Interrupt,
) -> Result<Solution, Obstacle> {
    check_fits_region(change, previous)?;
    let (next, model, consumers) = (change.next(), change.model(), change.diff.consumer_diff());
    let mut roster = consumers.carry_over(&previous.roster);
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
