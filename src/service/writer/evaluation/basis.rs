//! What a write is planned from, and about how long that takes.

use std::sync::Arc;

use crate::plan::pacing::{CheckIns, Facts};
use crate::plan::{Plan, Version};
use crate::pool::Submission;
use crate::service::live::Clock;
use crate::service::writer::Edit;
use crate::service::{Cost, Snapshot};

pub struct Basis {
    pub current: Option<Arc<Snapshot>>,
    /// A rollback returns to this generation.
    pub target: Option<Arc<Snapshot>>,
    /// A rollback that undoes a retirement also brings back the enrolments of this plan.
    pub before_retirement: Option<Arc<Plan>>,
    /// The check-ins are empty unless the write [needs them](Self::needs_check_ins).
    pub check_ins: Arc<CheckIns>,
    pub clock: &'static Clock,
}

impl Basis {
    pub fn facts(&self) -> Facts<'_> {
        Facts { check_ins: &self.check_ins, now: self.clock.now(), version: self.version() + 1 }
    }

    pub fn version(&self) -> Version {
        self.current.as_ref().map_or(0, |current| current.version())
    }

    /// Returns the plan that is being served. A pool that is new or retired has none.
    pub fn served(&self) -> Option<&Arc<Plan>> {
        self.current.as_ref()?.state.plan.as_ref()
    }

    fn target_plan(&self) -> Option<&Arc<Plan>> {
        self.target.as_ref()?.state.plan.as_ref()
    }

    /// Tells whether the pool has a rollout or a lease, before this edit or after it.
    pub fn needs_check_ins(&self, edit: &Edit) -> bool {
        let is_live = |plan: &Arc<Plan>| plan.document().settings.is_live();
        let Some(served) = self.served() else { return false };
        let may_become_live = match edit {
            Edit::Put(submission) => submission.document.settings.is_live(),
            Edit::Patch(patch) => patch.names_rollout,
            _ => self.target_plan().is_some_and(is_live),
        };
        is_live(served) || may_become_live
    }

    /// Prices an edit as a plan of the whole pool, at the larger of its sizes before and after.
    pub fn cost_of(&self, edit: &Edit) -> Cost {
        let roster = self.served().map_or(0, |plan| plan.roster().len());
        let of_plan =
            |plan: &Arc<Plan>| Cost::of_planning(plan.document(), plan.roster().len().max(roster));
        let after = match edit {
            Edit::Put(Submission { document, .. }) => {
                Some(Cost::of_planning(document, document.producers.len().max(roster)))
            }
            Edit::Patch(patch) => {
                let at_new_fanout = self.served().zip(patch.fanout).map(|(plan, fanout)| {
                    of_plan(plan).with_fanout(plan.document().settings.fanout, fanout)
                });
                at_new_fanout.max(Some(Cost::of_bytes(patch.size())))
            }
            _ => self.target_plan().map(of_plan),
        };
        after.max(self.served().map(of_plan)).unwrap_or_default()
    }
}
