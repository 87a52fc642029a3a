//! What a write asks for, and what it comes to on a given generation. No I/O happens here.

use std::sync::Arc;

use serde::Serialize;

use super::{Body, Error, Snapshot};
use crate::plan::{Cases, Changes, Plan, Report, Table, Warning, pair_up};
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
        let (plan, mut warnings) = self.next_plan(current, target)?;
        if plan == before {
            // A plan that was not made again has the same caps to warn of.
            let caps = current
                .and_then(|current| current.report().ok())
                .map_or(&[][..], |report| &report.warnings);
            warnings.retain(|warning| !caps.contains(warning));
            warnings.extend_from_slice(caps);
            return Ok(Outcome {
                version,
                changed: false,
                changes: Changes::default(),
                warnings,
                plan: before,
            });
        }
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
        if old.zip(new).is_some_and(|(old, new)| {
            old.settings.answers_any_id() && !new.settings.answers_any_id()
        }) {
            let detail = "producers outside the roster got a list until now, and will get 404; `unlisted: hash` keeps answering them";
            warnings.push(Warning::new("unlisted_refused", detail));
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
        Err(Error::PreconditionFailed(
            "If-Match does not hold the document's present, strong ETag".into(),
        ))
    }

    /// The pool after the edit, which is `None` if it is retired.
    fn next_plan(
        &self,
        current: Option<&Snapshot>,
        target: Option<&Snapshot>,
    ) -> Result<(Option<Arc<Plan>>, Vec<Warning>), Error> {
        let snapshot = || current.ok_or_else(|| Error::PoolNotFound(self.pool.clone()));
        let live = current.and_then(|current| current.state.plan.as_ref());
        let made = |(plan, warnings)| (Some(Arc::new(plan)), warnings);
        let unchanged = |warnings| (live.cloned(), warnings);
        let submit = |submission: Submission| match live {
            None => Plan::new(submission).map(made),
            Some(plan) if **plan.document() != submission.document => {
                plan.revise(submission).map(made)
            }
            Some(_) if submission.adopt.is_empty() => Ok(unchanged(Vec::new())),
            // There is no producer left to adopt for, which the warnings will say.
            Some(plan) => plan.revise(submission).map(|(_, warnings)| unchanged(warnings)),
        };
        let mut absent = Cases::default();
        let (plan, mut warnings) = match &self.edit {
            Edit::Put(submission) => submit(submission.clone())?,
            Edit::Patch(patch) => {
                submit(patch.apply(snapshot()?.plan()?.document(), |id| {
                    absent.add(format_args!("`{id}`"))
                })?)?
            }
            Edit::Enroll(producers) => {
                let (snapshot, plan) = (snapshot()?, snapshot()?.plan()?);
                if producers.iter().all(|producer| snapshot.is_in_roster(producer)) {
                    unchanged(Vec::new())
                } else {
                    made(plan.with_enrolled(plan.enrolled().chain(producers))?)
                }
            }
            Edit::Unenroll(producer) => {
                let (snapshot, plan) = (snapshot()?, snapshot()?.plan()?);
                if plan.document().producers.binary_search(producer).is_ok() {
                    return Err(Error::ProducerListed(producer.clone()));
                } else if snapshot.is_in_roster(producer) {
                    made(plan.with_enrolled(plan.enrolled().filter(|&id| id != producer))?)
                } else {
                    absent.add(format_args!("`{producer}`"));
                    unchanged(Vec::new())
                }
            }
            Edit::Rollback(_) => {
                made(target.map_or_else(snapshot, Ok)?.plan()?.restore(live.map(Arc::as_ref))?)
            }
            Edit::Retire => snapshot().map(|_| (None, Vec::new()))?,
        };
        let what =
            "these were not there to remove; check the spelling, and undo an enrolment with DELETE";
        warnings.extend(absent.warning("nothing_to_remove", what));
        Ok((plan, warnings))
    }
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
