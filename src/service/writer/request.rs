//! What a write asks for, and what it comes to on a given generation. No I/O happens here.

use std::sync::Arc;

use super::admission::Admission;
use super::editor::{Edited, Editor};
use super::{Control, Edit};
use crate::plan::live::{Attendance, Facts};
use crate::plan::{Amendments, Changes, Interrupt, Plan, Unadopted};
use crate::pool::{Document, PoolName, Submission, Warning};
use crate::service::live::Clock;
use crate::service::{Cost, Error, Snapshot};
use crate::store::{Appendix, Origin, Record, State, Version};

pub struct WriteRequest {
    pub pool: PoolName,
    pub edit: Edit,
    pub origin: Origin,
    pub dry_run: bool,
    /// 0 means that the pool was never created.
    pub if_version: Option<Version>,
    /// The same as an `if_version` of 0. Both must hold.
    pub only_creates: bool,
    pub if_document: Option<DocumentCheck>,
    /// The most lists that it may change, at once and in later steps.
    pub max_changed: Option<usize>,
    pub at_once: bool,
}

/// The generations that a request is planned from.
pub(super) struct Basis {
    pub current: Option<Arc<Snapshot>>,
    /// What a rollback returns to.
    pub target: Option<Arc<Snapshot>>,
    /// If a rollback undoes a retirement, it also brings back the enrolments that this one had.
    pub before_retirement: Option<Arc<Plan>>,
    /// Empty unless the pool has a use for it.
    pub attendance: Arc<Attendance>,
    pub clock: &'static Clock,
}

impl Basis {
    pub fn facts(&self) -> Facts<'_> {
        Facts { attendance: &self.attendance, now: self.clock.now(), version: self.version() + 1 }
    }

    fn version(&self) -> Version {
        self.current.as_ref().map_or(0, |current| current.version())
    }

    pub fn live(&self) -> Option<&Arc<Plan>> {
        self.current.as_ref()?.state.plan.as_ref()
    }
}

/// A caller's condition on the present document, if there is one. The error says why it fails.
pub type DocumentCheck = Box<dyn Fn(Option<&Document>) -> Result<(), String> + Send + Sync>;

#[derive(Default)]
pub struct Outcome {
    pub version: Version,
    pub changed: bool,
    pub changes: Changes,
    pub amendments: Amendments,
    pub warnings: Vec<Warning>,
    pub unadopted: Unadopted,
    /// The pool after the write, or as it would be. `None` if it is retired.
    pub plan: Option<Arc<Plan>>,
    /// In a dry run, the pool as it is.
    pub previous: Option<Arc<Plan>>,
    /// `None` without the setting `rollout`.
    pub rollout: Option<Remainder>,
    pub(super) admission: Admission,
}

/// What is left of a rollout after a write.
#[derive(Clone, Copy)]
pub struct Remainder {
    pub lists: usize,
    pub steps: usize,
}

impl Outcome {
    pub(super) fn log(&self, request: &WriteRequest, origin: &Origin) {
        if self.changed {
            let (pool, action) = (&request.pool, request.edit.action());
            let (version, moves) = (self.version, self.changes.moves);
            tracing::info!(%pool, version, moves, %action, actor = origin.actor, "recorded");
        }
    }
}

impl WriteRequest {
    /// A write that is stored and has no precondition.
    pub fn new(pool: PoolName, edit: Edit, origin: Origin) -> Self {
        Self {
            pool,
            edit,
            origin,
            dry_run: false,
            if_version: None,
            only_creates: false,
            if_document: None,
            max_changed: None,
            at_once: false,
        }
    }

    pub fn is_unconditional(&self) -> bool {
        !self.dry_run
            && self.expected_versions().next().is_none()
            && self.if_document.is_none()
            && self.max_changed.is_none()
            && !self.at_once
    }

    pub(super) fn skips_pacing(&self) -> bool {
        self.at_once || matches!(self.edit, Edit::Rollout(Control::Finish))
    }

    /// Whether check-ins may have a say in it.
    pub(super) fn may_be_live(&self, basis: &Basis) -> bool {
        let is_live = |plan: &Arc<Plan>| plan.document().settings.is_live();
        basis.live().is_some_and(|plan| {
            is_live(plan)
                || match &self.edit {
                    Edit::Put(submission) => submission.document.settings.is_live(),
                    Edit::Patch(patch) => patch.names_rollout,
                    _ => {
                        basis.target.as_ref().is_some_and(|target| target.plan().is_ok_and(is_live))
                    }
                }
        })
    }

    pub(super) fn expected_versions(&self) -> impl Iterator<Item = Version> {
        self.if_version.into_iter().chain(self.only_creates.then_some(0))
    }

    pub(super) fn cost(&self, basis: &Basis) -> Cost {
        let roster = basis.live().map_or(0, |plan| plan.roster().len());
        let of_plan =
            |plan: &Arc<Plan>| Cost::of_planning(plan.document(), plan.roster().len().max(roster));
        let own = match &self.edit {
            Edit::Put(Submission { document, .. }) => {
                Some(Cost::of_planning(document, document.producers.len().max(roster)))
            }
            Edit::Patch(patch) => {
                let widened = basis.live().zip(patch.fanout).map(|(plan, fanout)| {
                    of_plan(plan).with_fanout(plan.document().settings.fanout, fanout)
                });
                widened.max(Some(Cost::of_bytes(patch.size())))
            }
            _ => basis.target.as_ref().and_then(|target| target.plan().ok()).map(of_plan),
        };
        own.max(basis.live().map(of_plan)).unwrap_or_default()
    }

    pub(super) fn evaluate(&self, basis: &Basis, interrupt: &Interrupt) -> Result<Outcome, Error> {
        self.check_preconditions(basis)?;
        let (version, before) = (basis.version(), basis.live().cloned());
        let Edited { plan, mut warnings, admission, offers } =
            Editor::new(self, basis, interrupt).apply()?;
        let previous = before.clone().filter(|_| self.dry_run);
        let rollout = plan.as_ref().and_then(|plan| {
            Some(Remainder {
                lists: plan.remaining(),
                steps: plan.remaining().div_ceil(plan.batch()?),
            })
        });
        if plan == before {
            // A plan that was not made again has the same caps to warn of.
            let caps = (basis.current.as_ref())
                .and_then(|current| current.report().ok())
                .map_or(&[][..], |report| &report.warnings);
            warnings.retain(|warning| !caps.contains(warning));
            warnings.extend_from_slice(caps);
            return Ok(Outcome {
                version,
                warnings,
                plan: before,
                previous,
                rollout,
                admission,
                ..Outcome::default()
            });
        }
        let changes = Changes::between(before.as_deref(), plan.as_deref());
        let unadopted =
            plan.as_deref().map(|plan| Unadopted::of(&offers, &changes, plan)).unwrap_or_default();
        let amendments = match self.edit.action().is_routine() {
            true => Amendments::default(),
            false => Amendments::between(before.as_deref(), plan.as_deref()),
        };
        let mut outcome = Outcome {
            version,
            changed: true,
            changes,
            amendments,
            warnings,
            unadopted,
            plan,
            previous,
            rollout,
            admission,
        };
        self.guard(before.as_deref(), &mut outcome)?;
        Ok(outcome)
    }

    /// The rows that record an outcome, and the state after them.
    pub(super) fn records(&self, basis: &Basis, outcome: &Outcome) -> (Vec<Record>, State) {
        let parent = basis.current.as_ref().map(|current| &current.state);
        let mut appendix = Appendix::new(&self.pool, self.edit.action(), parent);
        appendix.rollback_to = basis.target.as_ref().map(|target| target.version());
        let mut origin = &self.origin;
        if let (Some(plan), Some(((last, _), others))) =
            (&outcome.plan, outcome.admission.cohorts.split_last())
        {
            others.iter().for_each(|(origin, producers)| appendix.admit(plan, producers, origin));
            origin = last;
        }
        appendix.finish(outcome.plan.clone(), &outcome.changes, origin)
    }

    fn check_preconditions(&self, basis: &Basis) -> Result<(), Error> {
        let version = basis.version();
        if let Some(expected) = self.expected_versions().find(|&expected| expected != version) {
            return Err(Error::PreconditionFailed(format!(
                "the pool is at version {version}, not {expected}"
            )));
        }
        let Some(check) = &self.if_document else { return Ok(()) };
        check(basis.live().map(|plan| &**plan.document())).map_err(Error::PreconditionFailed)
    }
}
