//! A scope is the set of lists that a change is planned among.
//!
//! A narrow scope solves few lists, but accepts its own result only if that keeps the promises for
//! the whole pool. Otherwise it says why not, and all lists are planned.
//!
//! A new scope is a file with a `solve` function and its `Obstacle`s. It needs a name in [`Scope`]
//! and [`Widening`], and an arm in [`solve_narrowly`].

mod all;
mod newcomers;
mod region;
mod solution;
mod stand_ins;

pub use all::solve as solve_all;
pub use newcomers::KeptCounts;
pub use solution::{Lists, Scope, Solution};

use super::request::{Change, Kind};
use crate::plan::solver::Interrupt;

/// Why a narrow scope did not do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Widening {
    #[strum(to_string = "newcomers:{0}")]
    Newcomers(newcomers::Obstacle),
    #[strum(to_string = "region:{0}")]
    Region(region::Obstacle),
    #[strum(to_string = "stand_ins:{0}")]
    StandIns(stand_ins::Obstacle),
}

/// Tries the narrow scope for this kind of change. Returns `None` if there is none.
pub fn solve_narrowly(
    change: &Change,
    counts: &mut KeptCounts,
    interrupt: &Interrupt,
) -> Option<Result<Solution, Widening>> {
    let previous = change.previous()?;
    match &change.kind {
        Kind::Enrolment { newcomers, leavers } => {
            let solution = newcomers::solve(change, previous, newcomers, leavers, counts);
            Some(solution.map_err(Widening::Newcomers))
        }
        // The lists that it had may be anywhere in the pool.
        Kind::Document if change.recalls_a_leaver() => None,
        Kind::Document | Kind::Drain => {
            Some(region::solve(change, previous, interrupt).map_err(Widening::Region))
        }
        Kind::UrgentDrain(_) => {
            Some(stand_ins::solve(change, previous).map_err(Widening::StandIns))
        }
        Kind::Undrain => {
            let in_a_region = |_| region::solve(change, previous, interrupt);
            Some(stand_ins::solve(change, previous).or_else(in_a_region).map_err(Widening::Region))
        }
        Kind::Rollback(_) | Kind::Rebalance | Kind::Traffic => None,
    }
}
