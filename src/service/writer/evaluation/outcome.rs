//! What a write did, or would do.

use std::sync::Arc;

use super::admission::Admission;
use crate::plan::{Amendments, Changes, Plan, Scope, Unadopted, Version, Widening};
use crate::pool::{Id, Warning};
use crate::service::Error;
use crate::service::writer::WriteRequest;
use crate::store::Origin;

#[derive(Default)]
pub struct Outcome {
    pub version: Version,
    pub changed: bool,
    /// In a dry run, the changes include those that a rollout would make later.
    pub changes: Changes,
    pub amendments: Amendments,
    /// A write of traffic puts another weight in force for this many producers.
    pub reweighed: Option<usize>,
    pub warnings: Vec<Warning>,
    pub unadopted: Unadopted,
    /// The pool as the write leaves it. A retired pool has no plan.
    pub plan: Option<Arc<Plan>>,
    /// Only a dry run has these.
    pub dry_run: Option<DryRun>,
    /// Only a pool with the setting `rollout` has this.
    pub rollout: Option<Remainder>,
    pub(super) admission: Admission,
    /// Only a write that allot has decided on has a reason here.
    pub(super) reason: Option<String>,
    pub(super) scope: Option<Scope>,
    pub(super) widening: Option<Widening>,
}

/// The plans that a dry run compares.
#[derive(Default)]
pub struct DryRun {
    pub served: Option<Arc<Plan>>,
    /// The pool would be like this once any rollout has ended.
    pub destination: Option<Arc<Plan>>,
}

/// What is left of a rollout after a write.
#[derive(Clone, Copy)]
pub struct Remainder {
    pub lists: usize,
    pub steps: usize,
}

impl Remainder {
    pub(super) fn of(plan: &Plan) -> Option<Self> {
        Some(Self { lists: plan.remaining(), steps: plan.remaining().div_ceil(plan.batch()?) })
    }
}

/// A generation that holds the producer.
pub struct Enrolled {
    pub version: Version,
    pub plan: Option<Arc<Plan>>,
    pub stale: bool,
}

impl Outcome {
    /// Returns what a batch of enrolments came to for one of its producers.
    pub fn enrolled(&self, producer: &Id) -> Result<Enrolled, Error> {
        match self.admission.refused.get(producer) {
            Some(refusal) => Err(refusal.clone().into()),
            None => Ok(Enrolled { version: self.version, plan: self.plan.clone(), stale: false }),
        }
    }

    pub(in crate::service::writer) fn log(&self, request: &WriteRequest, origin: &Origin) {
        if self.changed {
            tracing::info!(
                pool = %request.pool,
                version = self.version,
                moves = self.changes.moves,
                action = %request.edit.action(),
                actor = origin.actor,
                reason = self.reason,
                scope = self.scope.map(tracing::field::display),
                widened_from = self.widening.map(tracing::field::display),
                "recorded"
            );
        }
    }
}
