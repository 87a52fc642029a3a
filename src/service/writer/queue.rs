//! This replica's writes to one pool queue up, first come first served, instead of racing.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::Instant;

use hashbrown::HashMap;
use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, MutexGuard, oneshot};
use tracing::Span;

use super::{Applicant, Enrolled};
use crate::pool::PoolName;
use crate::service::Error;
use crate::store::LastFailure;

/// A queue for each pool, which lasts as long as someone uses it.
#[derive(Default)]
pub struct Queues(Mutex<HashMap<PoolName, Weak<WriteQueue>>>);

#[derive(Default)]
pub struct WriteQueue {
    permit: AsyncMutex<LastFailure<Error>>,
    /// The one batch of enrolments that has the permit, or waits for it, holds this lock.
    pub batching: AsyncMutex<()>,
    pub enrolments: Mutex<VecDeque<PendingEnrolment>>,
}

/// The right to write a pool, from planning to publishing.
pub struct WritePermit<'a>(MutexGuard<'a, LastFailure<Error>>);

pub struct PendingEnrolment {
    pub applicant: Applicant,
    pub arrived: Instant,
    pub request: Span,
    pub reply: oneshot::Sender<Result<Enrolled, Error>>,
}

impl Queues {
    pub fn of(&self, pool: &PoolName) -> Arc<WriteQueue> {
        let mut queues = self.0.lock();
        queues.get(pool).and_then(Weak::upgrade).unwrap_or_else(|| {
            let queue = Arc::default();
            queues.retain(|_, queue| queue.strong_count() > 0);
            queues.insert(pool.clone(), Arc::downgrade(&queue));
            queue
        })
    }
}

impl WriteQueue {
    pub async fn permit(&self) -> WritePermit<'_> {
        WritePermit(self.permit.lock().await)
    }
}

impl WritePermit<'_> {
    /// Runs a write, unless another met an outage while this one waited.
    pub async fn unless_outage_since<T>(
        &mut self,
        arrived: Instant,
        write: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        self.0.check(arrived)?;
        let result = write.await;
        if result.as_ref().is_err_and(Error::is_outage) {
            self.0.record(Error::outage("it failed while this write waited"));
        }
        result
    }
}
