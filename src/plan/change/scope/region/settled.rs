//! A change whose lists are known without the solver, so that its region is empty: a new address,
//! the exact end of a drain, or a replacement.

use super::Obstacle;
use crate::plan::change::request::Change;
use crate::plan::change::scope::all::{drift_after_mending, precision_of};
use crate::plan::change::scope::{Lists, Scope, Solution};
use crate::plan::check::check_even;
use crate::plan::report::warnings;
use crate::plan::state::Roster;

/// Accepts valid lists as they are, if planning them all would have no reason to move any.
pub fn accept(change: &Change, roster: Roster) -> Result<Solution, Obstacle> {
    let (next, model) = (change.next(), change.model());
    let places = roster.rows().flat_map(|(_, list)| list).copied();
    let lists = Vec::from_iter(places.map(model.topology.numbering()));
    let is_rebalanced = precision_of(change).is_some();
    let drift = match is_rebalanced {
        true => check_even(&lists, model).ok().map(|()| None),
        false => drift_after_mending(change, &lists).ok(),
    };
    let solution = Solution::new(Scope::Region, Lists::All(roster), warnings::about_members(next));
    Ok(Solution { is_rebalanced, drift: drift.ok_or(Obstacle::Uneven)?, ..solution })
}
