//! This replica's writes to one pool queue up, first come first served, instead of racing.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use hashbrown::HashMap;
use tokio::sync::{Mutex as AsyncMutex, MutexGuard};

use super::enrolment::PendingEnrolment;
use crate::pool::PoolName;
use crate::service::Error;
use crate::sync::lock;

/// A queue for each pool, which lasts as long as someone uses it.
#[derive(Default)]
pub struct Queues(Mutex<HashMap<PoolName, Weak<WriteQueue>>>);

#[derive(Default)]
pub struct WriteQueue {
    /// Keeps when a write last met an outage.
    turn: AsyncMutex<Option<Instant>>,
    /// Held by the one batch of enrolments that has the turn or waits for it.
    pub batching: AsyncMutex<()>,
    pub enrolments: Mutex<VecDeque<PendingEnrolment>>,
}

/// The right to write a pool, from planning to publishing.
pub struct Turn<'a>(MutexGuard<'a, Option<Instant>>);

impl Queues {
    pub fn of(&self, pool: &PoolName) -> Arc<WriteQueue> {
        let mut queues = lock(&self.0);
        queues.get(pool).and_then(Weak::upgrade).unwrap_or_else(|| {
            let queue = Arc::default();
            queues.retain(|_, queue| queue.strong_count() > 0);
            queues.insert(pool.clone(), Arc::downgrade(&queue));
            queue
        })
    }
}

impl WriteQueue {
    pub async fn turn(&self) -> Turn<'_> {
        Turn(self.turn.lock().await)
    }
}

impl Turn<'_> {
    /// Otherwise each write in the queue would wait out a time-out of its own.
    pub async fn unless_outage_since<T>(
        &mut self,
        arrived: Instant,
        write: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        if *self.0 > Some(arrived) {
            return Err(Error::outage("it failed while this write waited"));
        }
        let result = write.await;
        if result.as_ref().is_err_and(Error::is_outage) {
            *self.0 = Some(Instant::now());
        }
        result
    }
}
