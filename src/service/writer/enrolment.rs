//! Enrolment. Those who arrive while a generation is being written share the next plan and the
//! next commit.

use std::sync::Arc;
use std::time::Instant;

use tokio::sync::oneshot;
use tracing::Span;

use super::queue::{PendingEnrolment, WriteQueue};
use super::{Applicant, Edit, Enrolled, WriteRequest, Writer};
use crate::pool::PoolName;
use crate::service::{At, Error, Freshness, Snapshot};
use crate::store;

/// This many enrolments may wait for one pool.
const WAITING: usize = 10_000;
/// This many enrolments share one write at most.
const BATCH: usize = 2_000;

impl Applicant {
    /// Tells whether this enrolment would change nothing. One of a listed producer never does.
    fn is_settled_in(&self, snapshot: &Snapshot) -> bool {
        let Self { producer, enrolment, if_absent, .. } = self;
        snapshot.is_in_roster(producer)
            && snapshot.plan().is_ok_and(|plan| {
                let known = plan.description(producer);
                *if_absent
                    || enrolment.applied_to(producer, known) == *known
                    || plan.document().lists(producer)
            })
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
                self.check_in_log.renew(pool, &applicant.producer);
            }
            return Ok(enrolled);
        }
        let (queue, (reply, answer)) = (self.queues.of(pool), oneshot::channel());
        {
            let mut waiting = queue.enrolments.lock();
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

    /// Answers an enrolment that changes nothing. So a host that reboots neither queues nor fails
    /// in an outage.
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
        // With one batch at a time in line for the permit, any other write waits for one at most.
        let _batching = queue.batching.lock().await;
        let mut permit = queue.permit().await;
        let mut batches: Vec<Vec<_>> = {
            let mut waiting = queue.enrolments.lock();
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
            let result =
                self.write_with_permit(&mut permit, &request, first.arrived, batch.len()).await;
            // Only the database knows what text it can hold, so the batch is halved until the
            // culprit stands alone.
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
