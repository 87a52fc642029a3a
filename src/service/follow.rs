//! Keeps this replica's snapshots in step with the database, whoever writes it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hashbrown::HashMap;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::time::{sleep, timeout};

use super::lane::{Lane, lock};
use super::{Error, Held, Lineage, Service, Snapshot};
use crate::pool::PoolName;
use crate::store::{self, Head, State, Version};

const POLL_INTERVAL: Duration = Duration::from_millis(400);
/// A poll that takes longer breaks the promise of being at most a second behind.
const POLL_PATIENCE: Duration = Duration::from_millis(600);
/// How long a pool that could not be read is left alone.
const FAULT_RETRY: Duration = Duration::from_secs(10);

/// The newest generation of every pool, no older than `asked`.
pub struct Poll {
    asked: Instant,
    heads: HashMap<PoolName, Head>,
}

type Question = oneshot::Sender<Result<Arc<Poll>, Error>>;

pub struct Follower {
    questions: mpsc::UnboundedSender<Question>,
    away: AtomicBool,
    last_failure: Mutex<Option<Instant>>,
    lineages: AtomicU64,
}

impl Follower {
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Question>) {
        let (questions, receiver) = mpsc::unbounded_channel();
        (
            Self { questions, away: false.into(), last_failure: None.into(), lineages: 0.into() },
            receiver,
        )
    }

    pub fn note_failure(&self) {
        *lock(&self.last_failure) = Some(Instant::now());
    }

    pub fn has_failed_since(&self, moment: Instant) -> bool {
        *lock(&self.last_failure) > Some(moment)
    }

    pub fn new_lineage(&self) -> Lineage {
        self.lineages.fetch_add(1, Relaxed)
    }

    /// The next poll to start. All who ask before then share it.
    async fn next_poll(&self) -> Result<Arc<Poll>, Error> {
        let (question, answer) = oneshot::channel();
        let _ = self.questions.send(question);
        answer.await.unwrap_or_else(|_| Err(Error::outage("the server is stopping")))
    }
}

impl Service {
    pub fn is_database_away(&self) -> bool {
        self.follower.away.load(Relaxed)
    }

    /// The pool as the database has it now.
    pub(super) async fn confirm(&self, pool: &PoolName) -> Result<Option<Arc<Held>>, Error> {
        let poll = self.follower.next_poll().await?;
        self.catch_up(pool, &poll).await?;
        Ok(self.held(pool))
    }

    pub async fn confirm_all(&self) -> Result<(), Error> {
        let poll = self.follower.next_poll().await?;
        for pool in self.behind(&poll) {
            self.catch_up(&pool, &poll).await?;
        }
        Ok(())
    }

    /// Polls on a timer, on a hint from the database, and whenever a request must be sure.
    /// It outlives `shutdown`, for the sake of the requests that are still finishing.
    pub(super) async fn follow(self: Arc<Self>, mut questions: mpsc::UnboundedReceiver<Question>) {
        let hinted = Arc::new(Notify::new());
        let (store, hint, shutdown) = (self.store.clone(), hinted.clone(), self.shutdown.clone());
        tokio::spawn(
            shutdown
                .run_until_cancelled_owned(async move { store.listen(|| hint.notify_one()).await }),
        );
        loop {
            let mut waiting = Vec::new();
            tokio::select! {
                _ = questions.recv_many(&mut waiting, usize::MAX) => {}
                () = hinted.notified() => {}
                () = sleep(POLL_INTERVAL) => {}
            }
            let poll = self.poll().await;
            match &poll {
                Ok(poll) => {
                    for pool in self.behind(poll) {
                        let (service, poll) = (self.clone(), poll.clone());
                        tokio::spawn(async move { service.catch_up(&pool, &poll).await });
                    }
                }
                // Those who came meanwhile need not sit through a second time-out.
                Err(_) => waiting.extend(std::iter::from_fn(|| questions.try_recv().ok())),
            }
            for question in waiting {
                let _ = question.send(poll.clone());
            }
        }
    }

    async fn poll(&self) -> Result<Arc<Poll>, Error> {
        let (asked, was_away) = (Instant::now(), self.is_database_away());
        let mut heads = std::pin::pin!(self.store.heads(None));
        let heads = match timeout(POLL_PATIENCE, &mut heads).await {
            Ok(heads) => heads,
            Err(_) => {
                self.follower.away.store(true, Relaxed);
                heads.await
            }
        };
        self.follower.away.store(heads.is_err(), Relaxed);
        match (&heads, was_away) {
            (Err(error), false) if !self.shutdown.is_cancelled() => {
                tracing::error!(%error, "answering from memory")
            }
            (Ok(_), true) => tracing::info!("the database is back"),
            _ => {}
        }
        let heads = heads.inspect_err(|_| self.follower.note_failure())?;
        let heads =
            heads.into_iter().filter_map(|head| Some((head.pool.parse().ok()?, head))).collect();
        Ok(Arc::new(Poll { asked, heads }))
    }

    fn behind(&self, poll: &Poll) -> Vec<PoolName> {
        let held = self.pools.load();
        let vanished = held.keys().filter(|&pool| !poll.heads.contains_key(pool));
        poll.heads
            .keys()
            .filter(|pool| !self.holds(pool, poll.heads.get(*pool)))
            .chain(vanished)
            .cloned()
            .collect()
    }

    fn holds(&self, pool: &PoolName, head: Option<&Head>) -> bool {
        let held = self.held(pool);
        let retry_is_due =
            |held: &Held| held.fault.as_ref().is_some_and(|(_, at)| at.elapsed() > FAULT_RETRY);
        held.as_ref().map(|held| &held.head) == head && !held.as_deref().is_some_and(retry_is_due)
    }

    async fn catch_up(&self, pool: &PoolName, poll: &Poll) -> Result<(), Error> {
        if self.holds(pool, poll.heads.get(pool)) {
            return Ok(());
        }
        let lane = self.lanes.of(pool);
        let mut confirmed = lane.confirmed.lock().await;
        if *confirmed > Some(poll.asked) || self.holds(pool, poll.heads.get(pool)) {
            return Ok(());
        }
        if self.follower.has_failed_since(poll.asked) {
            return Err(Error::outage("it failed while this request waited"));
        }
        // The poll may be older than a write of our own, so only an answer under the lock counts.
        let asked = Instant::now();
        let head = self.store.heads(Some(pool)).await?.pop();
        if !self.holds(pool, head.as_ref()) {
            let held = match head {
                Some(head) => Some(self.advance(pool, head).await?),
                None => None,
            };
            self.publish(pool, held, &lane);
        }
        *confirmed = Some(asked);
        Ok(())
    }

    async fn advance(&self, pool: &PoolName, head: Head) -> Result<Held, Error> {
        let mut ancestor = self.held(pool);
        if let Some(held) = &ancestor
            && !self.store.has(&held.head).await?
        {
            tracing::warn!(%pool, "the database holds another history of this pool; dropping ours");
            ancestor = None;
        }
        let lineage =
            ancestor.as_ref().map_or_else(|| self.follower.new_lineage(), |held| held.lineage);
        let base = ancestor.and_then(|held| held.snapshot.clone());
        let fault = match self
            .load(pool, base.as_ref().filter(|base| base.version() < head.version), head.version)
            .await
        {
            Ok(snapshot) => {
                return Ok(Held { head, lineage, snapshot: Some(snapshot), fault: None });
            }
            Err(Error::Store(
                fault @ (store::Error::TooNew { .. } | store::Error::Corrupt { .. }),
            )) => fault,
            Err(error) => return Err(error),
        };
        tracing::error!(error = %fault, "this pool is stale here, and cannot be written");
        let snapshot = match (base, &fault) {
            (Some(base), _) => Some(base),
            (None, store::Error::Corrupt { version, .. }) => {
                self.load(pool, None, version - 1).await.ok()
            }
            (None, _) => {
                self.load(pool, None, self.store.last_readable(pool).await?.unwrap_or(0)).await.ok()
            }
        };
        Ok(Held { head, lineage, snapshot, fault: Some((fault, Instant::now())) })
    }

    /// Reads a version that the pool is known to have, from an earlier one if that is quicker.
    pub(super) async fn load(
        &self,
        pool: &PoolName,
        base: Option<&Arc<Snapshot>>,
        version: Version,
    ) -> Result<Arc<Snapshot>, Error> {
        let records =
            self.store.rows_to(pool, base.map_or(0, |base| base.version()), version).await?;
        let (pool, base) = (pool.clone(), base.cloned());
        self.compute(move || {
            let state = State::replay(base.as_ref().map(|base| &base.state), &records)?;
            drop(records);
            match state.filter(|state| state.version == version) {
                Some(state) => Ok(Arc::new(Snapshot::new(pool, state))),
                None => Err(store::Error::missing(pool, version).into()),
            }
        })
        .await
    }

    /// The caller holds the lane's `confirmed` lock.
    pub(super) fn publish(&self, pool: &PoolName, held: Option<Held>, lane: &Lane) {
        let held = held.map(Arc::new);
        self.pools.rcu(|pools| {
            let mut pools = HashMap::clone(pools);
            match &held {
                Some(held) => pools.insert(pool.clone(), held.clone()),
                None => pools.remove(pool),
            };
            pools
        });
        lane.changed.send_replace(());
    }
}
