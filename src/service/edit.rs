//! What a write asks for, and what it comes to on a given generation. No I/O happens here.

use std::sync::Arc;

use serde::Serialize;

use super::{Body, Error, Snapshot};
use crate::plan::{Changes, Plan, Report, Table, Warning, pair_up};
use crate::pool::{Document, Id, Patch, PoolName, Strategy, Submission};
use crate::store::{Action, Origin, Version};

pub enum Edit {
    Put(Submission),
    Patch(Patch),
    Enroll(Vec<Id>),
    Unenroll(Id),
    Rollback(Version),
    Retire,
}

pub struct Order {
    pub pool: PoolName,
    pub edit: Edit,
    pub origin: Origin,
    pub dry_run: bool,
    /// 0 means that the pool was never created.
    pub if_version: Option<Version>,
    /// The document's checksum must be one of these, in hex; `*` stands for any.
    pub if_match: Option<Vec<String>>,
}

#[derive(Clone)]
pub struct Outcome {
    pub version: Version,
    pub changed: bool,
    pub changes: Changes,
    pub warnings: Vec<Warning>,
    /// The pool after the write, or as it would be. `None` if it is retired.
    pub plan: Option<Arc<Plan>>,
}

impl Edit {
    pub(super) fn action(&self) -> Action {
        match self {
            Self::Put(_) => Action::Put,
            Self::Patch(_) => Action::Patch,
            Self::Enroll(_) => Action::Enroll,
            Self::Unenroll(_) => Action::Unenroll,
            Self::Rollback(_) => Action::Rollback,
            Self::Retire => Action::Retire,
        }
    }
}

impl Order {
    /// A write that is stored and has no precondition.
    pub fn new(pool: PoolName, edit: Edit, origin: Origin) -> Self {
        Self { pool, edit, origin, dry_run: false, if_version: None, if_match: None }
    }

    pub fn is_unconditional(&self) -> bool {
        !self.dry_run && self.if_version.is_none() && self.if_match.is_none()
    }

    /// Plans the write on `current`. `target` is the generation that a rollback returns to.
    pub(super) fn evaluate(
        &self,
        current: Option<&Snapshot>,
        target: Option<&Snapshot>,
    ) -> Result<Outcome, Error> {
        self.check_preconditions(current)?;
        let version = current.map_or(0, Snapshot::version);
        let before = current.and_then(|current| current.state.plan.clone());
        let (plan, mut warnings) = match self.next_plan(current, target)? {
            Next::Plan(plan, warnings) if before.as_deref() != Some(&plan) => {
                (Some(Arc::new(plan)), warnings)
            }
            Next::Retired if before.is_some() => (None, Vec::new()),
            _ => {
                let report = current.and_then(|current| current.report().ok());
                let warnings = report.map(|report| report.warnings.clone()).unwrap_or_default();
                return Ok(Outcome {
                    version,
                    changed: false,
                    changes: Changes::default(),
                    warnings,
                    plan: before,
                });
            }
        };
        let [old, new] = [&before, &plan].map(|plan| plan.as_ref().map(|plan| &**plan.document()));
        if let Some(removal) =
            old.and_then(|old| mass_removal(old, new)).filter(|_| !self.origin.mass_removal)
        {
            let refusal = Error::MassRemoval(removal);
            if !self.dry_run {
                return Err(refusal);
            }
            warnings.push(Warning::new("mass_removal", refusal));
        }
        let changes = Changes::between(before.as_deref(), plan.as_deref());
        Ok(Outcome { version, changed: true, changes, warnings, plan })
    }

    fn check_preconditions(&self, current: Option<&Snapshot>) -> Result<(), Error> {
        let version = current.map_or(0, Snapshot::version);
        if let Some(expected) = self.if_version.filter(|&expected| expected != version) {
            return Err(Error::PreconditionFailed(format!(
                "the pool is at version {version}, not {expected}"
            )));
        }
        let Some(tags) = &self.if_match else { return Ok(()) };
        let Some(plan) = current.and_then(|current| current.state.plan.as_ref()) else {
            return Err(Error::PreconditionFailed(
                "If-Match was sent, but the pool has no document".into(),
            ));
        };
        let checksum = Body::json(plan.document())?.checksum;
        if tags.iter().any(|tag| tag == "*" || tag.as_bytes() == checksum) {
            return Ok(());
        }
        Err(Error::PreconditionFailed("the document no longer has the ETag in If-Match".into()))
    }

    fn next_plan(
        &self,
        current: Option<&Snapshot>,
        target: Option<&Snapshot>,
    ) -> Result<Next, Error> {
        let snapshot = || current.ok_or_else(|| Error::PoolNotFound(self.pool.clone()));
        let live = current.and_then(|current| current.state.plan.as_deref());
        let submit = |submission: Submission| match live {
            Some(plan) if **plan.document() == submission.document => Ok(None),
            Some(plan) => plan.revise(submission).map(Some),
            None => Plan::new(submission).map(Some),
        };
        let planned = match &self.edit {
            Edit::Put(submission) => submit(submission.clone())?,
            Edit::Patch(patch) => submit(patch.apply(snapshot()?.plan()?.document())?)?,
            Edit::Enroll(producers) => {
                let (snapshot, plan) = (snapshot()?, snapshot()?.plan()?);
                let any_new = producers.iter().any(|producer| !snapshot.is_in_roster(producer));
                any_new.then(|| plan.with_enrolled(plan.enrolled().chain(producers))).transpose()?
            }
            Edit::Unenroll(producer) => {
                let (snapshot, plan) = (snapshot()?, snapshot()?.plan()?);
                if plan.document().producers.binary_search(producer).is_ok() {
                    return Err(Error::ProducerListed(producer.clone()));
                }
                let others = plan.enrolled().filter(|&id| id != producer);
                snapshot.is_in_roster(producer).then(|| plan.with_enrolled(others)).transpose()?
            }
            Edit::Rollback(_) => Some(target.map_or_else(snapshot, Ok)?.plan()?.restore(live)?),
            Edit::Retire => return snapshot().map(|_| Next::Retired),
        };
        Ok(planned.map_or(Next::Same, |(plan, warnings)| Next::Plan(plan, warnings)))
    }
}

enum Next {
    Same,
    Plan(Plan, Vec<Warning>),
    Retired,
}

/// What a write removes, if that is so much that an empty inventory or a typo is the likelier cause.
fn mass_removal(before: &Document, after: Option<&Document>) -> Option<String> {
    fn lost<'a>(
        before: impl Iterator<Item = &'a Id>,
        after: impl Iterator<Item = &'a Id>,
    ) -> usize {
        pair_up(before.map(|id| (id, ())), after.map(|id| (id, ())))
            .filter(|pair| pair.after.is_none())
            .count()
    }
    let Some(after) = after else { return Some("retires the pool".into()) };
    let (active, listed) = (before.active().count(), before.producers.len());
    let consumers = lost(before.active().map(|(id, _)| id), after.active().map(|(id, _)| id));
    let producers = lost(before.producers.iter(), after.producers.iter());
    if 2 * consumers > active {
        Some(format!("removes or drains {consumers} of the {active} active consumers"))
    } else {
        (2 * producers > listed)
            .then(|| format!("removes {producers} of the {listed} listed producers"))
    }
}

/// A document planned on its own, with no pool behind it.
pub struct Preview {
    pub plan: Plan,
    pub report: Report,
    pub warnings: Vec<Warning>,
}

impl Preview {
    pub fn of(submission: Submission) -> Result<Self, Error> {
        let from_scratch = submission.document.settings.strategy == Strategy::Balanced
            && submission.adopt.is_empty();
        let (plan, mut warnings) = Plan::new(submission)?;
        if from_scratch {
            warnings.push(Warning::new(
                "no_history",
                "planned from nothing, so any change to the document may reshuffle every list; \
                 publish it as a pool, or give today's lists in `adopt`",
            ));
        }
        Ok(Self { report: Report::of(&plan), plan, warnings })
    }

    pub fn answer(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct Answer<'a> {
            assignments: Table<'a>,
            report: &'a Report,
            warnings: &'a [Warning],
        }
        Answer { assignments: self.plan.table(), report: &self.report, warnings: &self.warnings }
    }
}
