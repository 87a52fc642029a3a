//! The widest scope, which can plan any change. It takes time in proportion to the pool.

mod adopt;
mod balanced;
mod renumbering;
mod starting_lists;

use adopt::Adopted;
pub use balanced::{drift_after_mending, precision_of};
use starting_lists::starting_lists;

use super::{Lists, Scope, Solution};
use crate::plan::change::PlanError;
use crate::plan::change::request::{Change, Kind};
use crate::plan::model::Position;
use crate::plan::report::warnings;
use crate::plan::solver::{Interrupt, rotation};
use crate::pool::Strategy;

pub fn solve(change: &Change, interrupt: &Interrupt) -> Result<Solution, PlanError> {
    let (next, topology) = (change.next(), change.next().topology());
    let solution = |places: Vec<Position>| {
        let roster = next.roster.with_values(topology.fanout, &places);
        Solution::new(Scope::All, Lists::All(roster), warnings::about_members(next))
    };
    match change.settings().strategy {
        Strategy::Hash => Ok(solution(hashed(change, interrupt)?)),
        Strategy::Rotation if follows_the_formula(change) => {
            let producers = Vec::from_iter(next.roster.iter());
            let lists = rotation::plan(&next.document, topology, &producers);
            Ok(Solution { is_rebalanced: true, ..solution(topology.to_positions(lists)) })
        }
        Strategy::Balanced | Strategy::Rotation => {
            let balanced::Solved { lists, is_rebalanced, drift, warnings } =
                balanced::solve(change, interrupt)?;
            Ok(Solution {
                is_rebalanced,
                drift,
                warnings,
                ..solution(topology.to_positions(lists))
            })
        }
    }
}

/// A rollback gives the old lists back, whatever the formula says of today's roster. And stand-ins
/// stay for as long as the formula has nothing new to work on.
fn follows_the_formula(change: &Change) -> bool {
    let keeps_stand_ins = matches!(change.kind, Kind::Document | Kind::Drain)
        && change.keeps_stand_ins()
        && change.keeps_active_consumers()
        && change.diff.lists_the_same_producers();
    !keeps_stand_ins && !change.only_relabels() && !matches!(change.kind, Kind::Rollback(_))
}

fn hashed(change: &Change, interrupt: &Interrupt) -> Result<Vec<Position>, PlanError> {
    let (next, topology) = (change.next(), change.next().topology());
    // The same consumers give the same lists, and then only new producers need hashing.
    let keeps_lists = !matches!(change.kind, Kind::Rollback(_)) && change.keeps_active_consumers();
    let known = keeps_lists.then(|| starting_lists(change, &Adopted::default()));
    let mut places = Vec::with_capacity(next.roster.len() * topology.fanout);
    for (index, producer) in next.roster.iter().enumerate() {
        let known_list = known.as_ref().map_or(&[][..], |known| &known[index]);
        if !known_list.is_empty() {
            places.extend(known_list.iter().map(|&consumer| topology.position[consumer]));
        } else if interrupt.is_raised() {
            return Err(PlanError::Interrupted);
        } else {
            places.extend(next.hasher().list(producer.as_str()));
        }
    }
    Ok(places)
}
