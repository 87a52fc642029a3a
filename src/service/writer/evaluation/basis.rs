//! What a write is planned from, and about how long that takes.

use std::sync::Arc;

use crate::plan::health::Reports;
use crate::plan::pacing::{CheckIns, Facts};
use crate::plan::{Author, Breaks, Millis, Plan, StandingDrains, Version};
use crate::pool::{Id, Submission};
use crate::service::live::Clock;
use crate::service::writer::{Control, Edit};
use crate::service::{Cost, Snapshot};

pub struct Basis {
    pub current: Option<Arc<Snapshot>>,
    /// A new pool may have had versions before, which the database has lost. None of those that
    /// this replica knows of is above this one.
    pub lost_up_to: Option<Version>,
    /// A rollback returns to this generation.
    pub target: Option<Arc<Snapshot>>,
    /// A pool that comes back from retirement keeps the drains of this plan, and by a rollback its
    /// enrolments too.
    pub before_retirement: Option<Arc<Plan>>,
    /// The consumers that a drain names, and that have left the pool. They are sorted.
    pub former_consumers: Vec<Id>,
    /// Who last wrote the document. Only a pool's first `sync` asks.
    pub publisher: Option<Author>,
    /// The check-ins are empty unless the write [needs them](Self::needs_check_ins).
    pub check_ins: Arc<CheckIns>,
    /// Only an urgent drain and a write that begins or ends outages have the reports, and the time
    /// since which this replica could take them.
    pub reports: Reports,
    pub began_listening: Millis,
    pub clock: &'static Clock,
}

impl Basis {
    /// Starts with what every write needs.
    pub fn on(current: Option<Arc<Snapshot>>, clock: &'static Clock) -> Self {
        Self {
            current,
            lost_up_to: None,
            target: None,
            before_retirement: None,
            former_consumers: Vec::new(),
            publisher: None,
            check_ins: Arc::default(),
            reports: Reports::new(),
            began_listening: 0,
            clock,
        }
    }

    pub fn facts(&self) -> Facts<'_> {
        let breaks = self.current.as_ref().map_or(Breaks::NONE, |current| &current.state.breaks);
        Facts {
            check_ins: &self.check_ins,
            breaks,
            now: self.clock.now(),
            version: self.version() + 1,
        }
    }

    pub fn standing_drains(&self) -> StandingDrains {
        let Facts { breaks, now, .. } = self.facts();
        match (self.served(), self.before_retirement.as_ref().zip(breaks.retirement)) {
            (Some(served), _) => StandingDrains::of(served, now),
            (None, Some((plan, retirement))) => {
                StandingDrains::of_retired(plan, retirement.at, now)
            }
            (None, None) => StandingDrains::default(),
        }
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
            Edit::PutKeeping(partial) => partial.settings.is_live(),
            Edit::Patch(patch) => patch.names_rollout,
            _ => self.target_plan().is_some_and(is_live),
        };
        is_live(served) || may_become_live
    }

    /// Prices an edit by the lists that it is about. Returns `None` if it may well need more.
    pub fn cost_if_narrow(&self, edit: &Edit) -> Option<Cost> {
        let (state, plan) = (&self.current.as_ref()?.state, self.served()?);
        let lists = match edit {
            Edit::Enroll(applicants) => applicants.len(),
            Edit::Unenroll(_) | Edit::Rollout(Control::Pause) => 1,
            Edit::Step => plan.batch()?.min(plan.remaining()),
            _ => return None,
        };
        let cost = Cost::of_planning(plan.document(), lists + plan.rollout().waits.open().len());
        (!state.is_near_a_checkpoint(lists)).then_some(cost)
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
            Edit::PutKeeping(partial) => {
                let (consumers, producers) = partial.sizes();
                let kept = self.served().map_or(0, |plan| plan.document().consumers.len());
                let sizes = (consumers.max(kept), producers.max(roster));
                Some(Cost::of_planning_sizes(partial.settings, sizes))
            }
            Edit::Weigh(measurement) => Some(Cost::of_ids(measurement.figures().len())),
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
