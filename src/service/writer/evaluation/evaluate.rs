//! From a request to its diff, and from that diff to the answer, the rows and the snapshot.

use super::editor::{Edited, Editor};
use super::outcome::{DryRun, Remainder};
use super::{Basis, Outcome, guards};
use crate::plan::{
    Amendments, Author, Changes, Diff, Interrupt, KeptCounts, PlanError, Unadopted, check_drains,
    pacing, two_writers,
};
use crate::pool::Warning;
use crate::service::writer::{Edit, WriteRequest};
use crate::service::{Error, Snapshot};
use crate::store::{Origin, Record, RecordBatch};

pub struct Evaluated {
    pub outcome: Outcome,
    /// A retirement has no diff.
    diff: Option<Diff>,
}

pub fn evaluate(
    request: &WriteRequest,
    basis: &Basis,
    counts: &mut KeptCounts,
    interrupt: &Interrupt,
) -> Result<Evaluated, Error> {
    check_preconditions(request, basis)?;
    let Edited { mut diff, mut warnings, admission, offers, reason, scope, widening } =
        Editor::new(request, basis, counts, interrupt).apply()?;
    if let Some(diff) = &mut diff {
        warnings.extend(note_writer(request, basis, diff));
    }
    let plan = diff.as_ref().map(|diff| diff.after().clone());
    // Without a rollout, the pipeline has found every list free of inactive consumers.
    if let Some(paced) = plan.as_ref().filter(|plan| plan.remaining() > 0)
        && let Some(before) = basis.served().or(basis.before_retirement.as_ref())
    {
        check_drains(before, paced).map_err(PlanError::from)?;
    }
    let standstill =
        plan.as_ref().and_then(|plan| guards::about_standstill(request, plan, basis.facts()));
    let mut outcome = Outcome {
        version: basis.version(),
        changed: diff.as_ref().map_or(basis.served().is_some(), |diff| !diff.is_empty()),
        warnings,
        rollout: plan.as_deref().and_then(Remainder::of),
        plan,
        admission,
        reason,
        scope,
        widening,
        ..Outcome::default()
    };
    if !outcome.changed {
        // The report takes a pass over the pool, and nobody would read what it says of these.
        if !matches!(request.edit, Edit::Enroll(_) | Edit::Step | Edit::Sweep) {
            repeat_warnings_about_members(basis, &mut outcome.warnings);
        }
        outcome.warnings.extend(standstill);
        return Ok(Evaluated { outcome, diff });
    }
    match &diff {
        Some(diff) => {
            outcome.changes = Changes::of(diff);
            outcome.unadopted = Unadopted::of(&offers, &outcome.changes, diff.after());
            if matches!(request.edit, Edit::Weigh(_) | Edit::Unweigh) {
                outcome.reweighed = Some(diff.reweighted().count());
            }
            if !request.edit.action().is_routine() {
                outcome.amendments = Amendments::of(diff);
            }
        }
        None => outcome.changes = Changes::between(basis.served(), None),
    }
    guards::apply(request, diff.as_ref(), basis.facts(), &mut outcome)?;
    outcome.warnings.extend(standstill);
    Ok(Evaluated { outcome, diff })
}

/// Evaluates a request, and looks ahead to the end of the rollout that it would leave. An
/// urgent drain has no part in that rollout.
pub fn evaluate_dry_run(
    request: &WriteRequest,
    basis: &Basis,
    interrupt: &Interrupt,
) -> Result<Outcome, Error> {
    let Evaluated { mut outcome, mut diff } =
        evaluate(request, basis, &mut KeptCounts::default(), interrupt)?;
    let looks_ahead = !request.edit.is_urgent();
    if let Some(paced) = diff.take_if(|diff| looks_ahead && diff.after().remaining() > 0) {
        let finished = pacing::finish(paced, basis.facts());
        if outcome.changed {
            outcome.changes = Changes::of(&finished);
        }
        diff = Some(finished);
    }
    let (served, destination) = (basis.served().cloned(), diff.map(Diff::into_plan));
    Ok(Outcome { dry_run: Some(DryRun { served, destination }), ..outcome })
}

impl Evaluated {
    /// Returns the rows to commit, and the snapshot to publish then. It is `None` if nothing
    /// changed.
    pub fn generation(
        &self,
        request: &WriteRequest,
        basis: &Basis,
    ) -> Option<(Vec<Record>, Snapshot)> {
        if !self.outcome.changed {
            return None;
        }
        let (parent, diff) = (basis.current.as_deref(), self.diff.as_ref());
        // A step's row has the step's own time, so that the history shows steps a whole interval
        // apart.
        let step = diff.filter(|_| matches!(request.edit, Edit::Step));
        let now =
            step.map_or_else(|| basis.clock.now(), |step| step.after().rollout().timing.stepped);
        let pool = &request.pool;
        let (restore, restored) =
            basis.lost_up_to.map(|lost| RecordBatch::restore(pool, None, lost, now)).unzip();
        let parent_state = parent.map(|it| &it.state).or(restored.as_ref());
        let mut batch = RecordBatch::new(pool, request.edit.action(), parent_state, now);
        batch.rollback_to = basis.target.as_ref().map(|target| target.version());
        let reason = self.outcome.reason.clone().or_else(|| request.origin.reason.clone());
        let mut origin = &Origin { reason, ..request.origin.clone() };
        if let Some(diff) = diff
            && let Some((last, others)) = self.outcome.admission.cohorts.split_last()
        {
            for cohort in others {
                batch.add_enrolments(diff, &cohort.producers, &cohort.origin);
            }
            origin = &last.origin;
        }
        let (records, state) = batch.finish(diff, &self.outcome.changes, origin);
        let records = restore.into_iter().chain(records).collect();
        Some((records, Snapshot::new(pool.clone(), state, parent.zip(diff))))
    }
}

fn note_writer(request: &WriteRequest, basis: &Basis, diff: &mut Diff) -> Vec<Warning> {
    if !request.edit.is_document() && !matches!(request.edit, Edit::Rollback(_)) {
        return Vec::new();
    }
    let (is_sync, actor) = (request.is_sync, request.origin.actor.clone());
    let author = Author { is_sync, actor, version: basis.facts().version };
    two_writers::note_write(diff, &request.pool, &author, basis.publisher.as_ref())
}

fn check_preconditions(request: &WriteRequest, basis: &Basis) -> Result<(), Error> {
    let version = basis.version();
    if let Some(expected) = request.expected_versions().find(|&expected| expected != version) {
        let cause = format!("the pool is at version {version}, not {expected}");
        return Err(Error::PreconditionFailed(cause));
    }
    let Some(check) = &request.if_document else { return Ok(()) };
    check(basis.served().map(|plan| &**plan.document())).map_err(Error::PreconditionFailed)
}

/// A write that changes nothing may not have been planned, and must still give these warnings.
fn repeat_warnings_about_members(basis: &Basis, warnings: &mut Vec<Warning>) {
    let Some(report) = basis.current.as_ref().and_then(|current| current.report().ok()) else {
        return;
    };
    warnings.retain(|warning| !report.warnings.contains(warning));
    warnings.extend_from_slice(&report.warnings);
}
