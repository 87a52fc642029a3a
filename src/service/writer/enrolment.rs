//! Enrolment. Those who arrive while a generation is being written share the next plan and the
//! next commit.

use std::sync::Arc;
use std::time::Instant;

use tokio::sync::oneshot;
use tracing::Span;

use super::queue::WriteQueue;
use super::{Edit, Outcome, WriteRequest, Writer};
use crate::plan::Plan;
use crate::pool::{Enrolment, Id, PoolName};
use crate::service::{At, Error, Freshness, Snapshot};
use crate::store::{self, Origin, Version};
use crate::sync::lock;

/// Enrolments that may wait for one pool, and how many of them make a batch.
const WAITING: usize = 10_000;
const BATCH: usize = 2_000;

#[derive(Clone)]
pub struct Applicant {
    pub producer: Id,
    pub enrolment: Enrolment,
    pub origin: Origin,
}

impl Applicant {
    /// Whether its enrolment would change nothing. A listed producer is as the document says.
    fn is_settled_in(&self, snapshot: &Snapshot) -> bool {
        let Self { producer, enrolment, .. } = self;
        snapshot.is_in_roster(producer)
            && snapshot.plan().is_ok_and(|plan| {
                let known = plan.description(producer);
                enrolment.applied_to(producer, known) == *known || plan.document().lists(producer)
            })
    }
}

pub struct PendingEnrolment {
    applicant: Applicant,
    arrived: Instant,
    request: Span,
    reply: oneshot::Sender<Result<Enrolled, Error>>,
}

/// A generation that holds the producer.
pub struct Enrolled {
    pub version: Version,
    pub plan: Option<Arc<Plan>>,
    pub stale: bool,
}

impl Outcome {
    /// What an enrolment came to for one of its producers.
    pub fn enrolled(&self, producer: &Id) -> Result<Enrolled, Error> {
        match self.admission.refused.get(producer) {
            Some(refusal) => Err(refusal.clone().into()),
            None => Ok(Enrolled { version: self.version, plan: self.plan.clone(), stale: false }),
        }
    }
}

impl Writer {
    pub async fn enrol(
        &'static self,
        pool: &PoolName,
        applicant: Applicant,
    ) -> Result<Enrolled, Error> {
        if let Some(enrolled) = self.already_enrolled(pool, &applicant).await? {
            if enrolled.plan.as_ref().is_some_and(|plan| plan.document().settings.lease.is_some()) {
                self.check_ins.renew(pool, &applicant.producer);
            }
            return Ok(enrolled);
        }
        let (queue, (reply, answer)) = (self.queues.of(pool), oneshot::channel());
        {
            let mut waiting = lock(&queue.enrolments);
            if waiting.len() == WAITING {
                return Err(Error::Busy(format!("{WAITING} enrolments are waiting for this pool")));
            }
            let (arrived, request) = (Instant::now(), Span::current());
            waiting.push_back(PendingEnrolment { applicant, arrived, request, reply });
            // Whoever finds others waiting is in their batch, or in one that theirs will start.
            if waiting.len() == 1 {
                self.start_batch(pool.clone(), queue.clone());
            }
        }
        answer.await.unwrap_or_else(|_| Err(Error::outage("the server is stopping")))
    }

    /// A host that reboots is in the roster already: it neither queues nor fails in an outage.
    async fn already_enrolled(
        &self,
        pool: &PoolName,
        applicant: &Applicant,
    ) -> Result<Option<Enrolled>, Error> {
        let held = self.pools.in_memory(pool, At::Latest);
        let Some(held) = held.filter(|held| applicant.is_settled_in(&held.snapshot)) else {
            return Ok(None);
        };
        let (snapshot, stale) = match self.pools.find(pool, At::Latest, Freshness::Confirmed).await
        {
            Ok(found) => (found.snapshot, false),
            Err(error) if error.is_failure() => (held.snapshot, true),
            Err(error) => return Err(error),
        };
        let (version, plan) = (snapshot.version(), snapshot.state.plan.clone());
        Ok(applicant.is_settled_in(&snapshot).then_some(Enrolled { version, plan, stale }))
    }

    fn start_batch(&'static self, pool: PoolName, queue: Arc<WriteQueue>) {
        tokio::spawn(async move { self.admit_batch(pool, queue).await });
    }

    async fn admit_batch(&'static self, pool: PoolName, queue: Arc<WriteQueue>) {
        // With one batch at a time in line for the turn, any other write waits for one at most.
        let _batching = queue.batching.lock().await;
        let mut turn = queue.turn().await;
        let mut batches: Vec<Vec<_>> = {
            let mut waiting = lock(&queue.enrolments);
            if waiting.len() > BATCH {
                self.start_batch(pool.clone(), queue.clone());
            }
            let size = waiting.len().min(BATCH);
            vec![waiting.drain(..size).collect()]
        };
        while let Some(mut batch) = batches.pop() {
            let Some(first) = batch.first() else { continue };
            let edit =
                Edit::Enroll(batch.iter().map(|pending| pending.applicant.clone()).collect());
            let request =
                Arc::new(WriteRequest::new(pool.clone(), edit, first.applicant.origin.clone()));
            let result = self.write_in_turn(&mut turn, &request, first.arrived, batch.len()).await;
            // Only the database knows what text it can hold: halve the batch until that stands alone.
            if matches!(result, Err(Error::Store(store::Error::Unencodable(_)))) && batch.len() > 1
            {
                batches.extend([batch.split_off(batch.len() / 2), batch]);
                continue;
            }
            for PendingEnrolment { applicant, request: span, reply, .. } in batch {
                let enrolled = result.as_ref().map_err(Error::clone).and_then(|outcome| {
                    let enrolled = outcome.enrolled(&applicant.producer)?;
                    span.in_scope(|| outcome.log(&request, &applicant.origin));
                    Ok(enrolled)
                });
                let _ = reply.send(enrolled);
            }
        }
    }
}
