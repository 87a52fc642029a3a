//! How far the change of one write has got, with all the steps that carry it on.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::plan::Plan;
use crate::pool::counted;
use crate::store::{Timeline, Version, Work};

/// The whole change of a write that left lists to a rollout. A list or a move that serves several
/// writes counts for each.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Progress {
    /// The number of lists that have got other consumers so far, in the write itself and in its steps.
    pub lists: usize,
    /// The number of moves in those lists.
    pub moves: usize,
    /// The number of later generations that have carried it on.
    pub steps: usize,
    pub lists_to_go: usize,
    pub moves_to_go: usize,
    /// This rollback or retirement ended the rollout early.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aborted_by: Option<i64>,
}

/// Tells the progress of a pool's writes as of its newest generation.
pub struct Tracker {
    plan: Option<Arc<Plan>>,
    /// This takes time in proportion to the rollout, so it is worked out once, and only if need be.
    to_go: OnceCell<BTreeMap<Version, Work>>,
}

impl Tracker {
    pub fn new(plan: Option<Arc<Plan>>) -> Self {
        Self { plan, to_go: OnceCell::new() }
    }

    /// Returns `None` unless the write left lists to a rollout. The `timeline` must end at the plan.
    pub fn progress_of(&self, timeline: &Timeline, write: Version) -> Option<Progress> {
        let rollouts = &timeline.rollouts;
        let (rollout, done) = (rollouts.of_write(write)?, rollouts.achievement(write));
        let plan = self.plan.as_ref().filter(|_| rollout.ended.is_none());
        let to_go =
            plan.and_then(|plan| self.to_go.get_or_init(|| rollouts.work_to_go(plan)).get(&write));
        let to_go = to_go.copied().unwrap_or_default();
        Some(Progress {
            lists: done.work.lists,
            moves: done.work.moves,
            steps: done.steps,
            lists_to_go: to_go.lists,
            moves_to_go: to_go.moves,
            aborted_by: done.aborted_by,
        })
    }
}

/// Progress reads as in `19 lists and 19 moves in all: 10 lists done, 9 to go`.
impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { lists, moves, steps, lists_to_go, moves_to_go, aborted_by } = *self;
        write!(
            f,
            "{} and {} in all",
            counted(lists + lists_to_go, "list"),
            counted(moves + moves_to_go, "move")
        )?;
        match (lists_to_go, aborted_by) {
            (0, None) => write!(f, ", ended after {}", counted(steps, "step")),
            (0, Some(version)) => write!(f, ", aborted by version {version}"),
            _ => write!(f, ": {} done, {lists_to_go} to go", counted(lists, "list")),
        }
    }
}
