//! The deterministic core, which makes a pool's next lists from its present ones.
//!
//! A write goes through the folders in this order:
//!
//! 1. `state` holds the present [`Plan`].
//! 2. `change` says what is to be different, and chooses the scope: the lists to plan among.
//! 3. `solver` makes those lists, by what `model` says is fair.
//! 4. `check` judges them, with none of the solver's bookkeeping.
//! 5. `diff` says what differs. All that follows a write reads this one [`Diff`].
//! 6. `pacing` holds lists back for a rollout, and later lets them go.
//! 7. `report` tells people about a plan, and `judgement` whether its lists are a problem.
//!
//! `health` decides from reports which consumers go out and come back, and that is then a change.
//! `traffic` does the same for the weights that follow from measurements. `two_writers` notices
//! when one writer of the document undoes another's work.
//!
//! Nothing here reads a clock, a random source or the order of a hash map, and every list is
//! chosen in integers.

mod change;
mod check;
mod diff;
pub mod health;
mod judgement;
mod model;
pub mod pacing;
mod report;
mod solver;
mod state;
mod traffic;
pub mod two_writers;

pub use change::{
    Change, KeptCounts, PlanError, Planned, Scope, StandingDrains, Urgency, Widening, plan,
    set_absent_drained,
};
pub use check::{Violation, check_change, check_drains, check_valid};
pub use diff::{Amendment, Amendments, Changes, ConsumerDiff, Diff, Fields, Names, Shift, Tally};
pub use judgement::Judgement;
pub use model::{Groups, Measure, Position};
pub use report::warnings::about_still_down;
pub use report::{
    Assignment, ConsumerReport, Failover, FirstChoices, Heir, Report, Table, Trouble, Unadopted,
    Unit, Verdict,
};
pub use solver::Interrupt;
pub use state::{
    AbsentDrain, Author, Breaks, DrainMemory, Expiry, IdList, IdMap, LastWrites, MemberEdit,
    MembersWrite, Millis, Moment, Outage, PacingState, Paired, PendingList, Plan, Restore, Roster,
    RowLocation, StandIns, Timing, Traffic, Version, Wait, by_id, pair_up,
};
pub use traffic::{TooFewMeasured, Weighing};

/// Each generation records this. Raise it with any change to the lists that `balanced` makes.
pub const PLANNER: &str = "allot/3";

#[cfg(test)]
mod tests {
    /// The hash of each planner's golden plans. Add a line for a new planner; never change one.
    const GOLDEN: &[(&str, u64)] = &[
        ("allot/1", 10673573695907031912),
        ("allot/2", 11143258737230117871),
        ("allot/3", 3147948784356053497),
    ];

    #[test]
    fn other_golden_plans_need_another_planner() {
        let read = |name| {
            std::fs::read(format!("{}/tests/planner/golden/{name}.txt", env!("CARGO_MANIFEST_DIR")))
        };
        let plans = ["equal", "uneven", "fleet"].map(|name| read(name).unwrap()).concat();
        let hash = xxhash_rust::xxh3::xxh3_64(&plans);
        let recorded = GOLDEN.iter().find(|(planner, _)| *planner == super::PLANNER);
        assert_eq!(recorded, Some(&(super::PLANNER, hash)), "raise PLANNER, and add it to GOLDEN");
    }
}
