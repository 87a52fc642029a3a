//! Asks the database for the pools' heads: on a timer, on a hint, and whenever a request must be sure.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed, Ordering::SeqCst};
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use hashbrown::{HashMap, HashSet};
use tokio::sync::{mpsc, oneshot};

use super::{PoolState, Pools, Slot};
use crate::pool::PoolName;
use crate::service::Error;
use crate::store;

/// A poll that takes longer breaks the promise of being at most a second behind.
const PATIENCE: Duration = Duration::from_millis(600);
/// For more pools than this, one query for all is quicker.
const FEW: usize = 8;

pub struct Question {
    /// `None` is every pool.
    pool: Option<PoolName>,
    reply: Option<oneshot::Sender<Result<(), Error>>>,
}

pub struct Poller {
    questions: mpsc::UnboundedSender<Question>,
    interval: Duration,
    started: Instant,
    /// In milliseconds since `started`. Trust runs out by itself, so that even a process that was
    /// frozen knows it at its first request.
    trusted_until: AtomicU64,
}

impl Poller {
    pub fn new(interval: Duration) -> (Self, mpsc::UnboundedReceiver<Question>) {
        let (questions, receiver) = mpsc::unbounded_channel();
        (Self { questions, interval, started: Instant::now(), trusted_until: 0.into() }, receiver)
    }

    pub fn hint(&self, pool: Option<PoolName>) {
        let _ = self.questions.send(Question { pool, reply: None });
    }

    /// Waits for the next poll to start, and to end. All who ask before then share it.
    async fn next_poll(&self, pool: Option<PoolName>) -> Result<(), Error> {
        let (reply, answer) = oneshot::channel();
        let _ = self.questions.send(Question { pool, reply: Some(reply) });
        answer.await.unwrap_or_else(|_| Err(Error::outage("the server is stopping")))
    }

    fn millis(&self, moment: Instant) -> u64 {
        (moment - self.started).as_millis() as u64
    }
}

impl Pools {
    pub fn is_database_away(&self) -> bool {
        self.poller.millis(Instant::now()) >= self.poller.trusted_until.load(Relaxed)
    }

    /// The pool as the database has it now, or the fault that keeps us from that.
    pub(in crate::service) async fn confirm(
        &'static self,
        pool: &PoolName,
    ) -> Result<Option<Arc<PoolState>>, Error> {
        self.poller.next_poll(Some(pool.clone())).await?;
        match self.slot(pool) {
            Some(slot) => self.catch_up(slot).await.map(Some),
            None => Ok(None),
        }
    }

    pub async fn confirm_all(&'static self) -> Result<(), Error> {
        self.poller.next_poll(None).await?;
        let behind = self.all_slots().into_iter().filter(|slot| slot.is_behind());
        try_join_all(behind.map(|slot| self.catch_up(slot))).await.map(drop)
    }

    /// It outlives a shutdown, for the sake of the requests that are still finishing.
    pub(super) async fn follow(
        &'static self,
        mut questions: mpsc::UnboundedReceiver<Question>,
    ) -> Infallible {
        let (mut due, mut is_failing) = (Instant::now(), false);
        loop {
            let mut waiting = Vec::new();
            let _ =
                tokio::time::timeout_at(due.into(), questions.recv_many(&mut waiting, usize::MAX))
                    .await;
            let named: Option<HashSet<_>> =
                waiting.iter().map(|question| question.pool.clone()).collect();
            let only =
                named.filter(|named| named.len() <= FEW && Instant::now() < due && !is_failing);
            if only.is_none() {
                due = Instant::now() + self.poller.interval;
            }

            let result = self.poll(only.map(Vec::from_iter).as_deref()).await;
            match (&result, std::mem::replace(&mut is_failing, result.is_err())) {
                (Err(error), false) if !self.shutdown.is_cancelled() => {
                    tracing::error!(%error, "answering from memory")
                }
                (Ok(_), true) => tracing::info!("the database is back"),
                _ => {}
            }
            match &result {
                Ok(outdated) => outdated.iter().for_each(|slot| self.load_unasked(slot)),
                // Those who came meanwhile need not sit through a second time-out.
                Err(_) => waiting.extend(std::iter::from_fn(|| questions.try_recv().ok())),
            }
            let result = result.map(drop);
            for reply in waiting.into_iter().filter_map(|question| question.reply) {
                let _ = reply.send(result.clone());
            }
        }
    }

    /// Polls some pools or all, and gives those of them that need loading.
    pub(super) async fn poll(&self, only: Option<&[PoolName]>) -> Result<Vec<Arc<Slot>>, Error> {
        let (poller, asked) = (&self.poller, Instant::now());
        let heads = self.store.heads(only).await.map_err(|error| {
            poller.trusted_until.store(0, Relaxed);
            match error {
                store::Error::Unavailable(_) => error.into(),
                _ => Error::outage(&error.to_string()),
            }
        })?;
        let mut heads = HashMap::<_, _>::from_iter(heads);
        self.add_slots(heads.keys());
        let mut slots = match only {
            Some(pools) => pools.iter().filter_map(|pool| self.slot(pool)).collect(),
            None => self.all_slots(),
        };
        slots.iter().for_each(|slot| slot.observe(heads.remove(&slot.name), asked));
        if only.is_none() {
            poller.trusted_until.store(poller.millis(asked + poller.interval + PATIENCE), Relaxed);
        }
        slots.retain(|slot| slot.needs_loading());
        Ok(slots)
    }

    fn load_unasked(&'static self, slot: &Arc<Slot>) {
        if slot.is_followed.swap(true, SeqCst) {
            return;
        }
        let slot = slot.clone();
        tokio::spawn(async move {
            let has_failed = self.load_head(&slot).await.is_err();
            slot.is_followed.store(false, SeqCst);
            // A hint that came meanwhile found this task in its way.
            if !has_failed && slot.is_behind() {
                self.load_unasked(&slot);
            }
        });
    }
}
