//! What this replica holds of one pool, beside what the database last said of it.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use arc_swap::ArcSwap;
use tokio::sync::Mutex as AsyncMutex;

use super::Pools;
use super::watch::Bells;
use crate::pool::PoolName;
use crate::service::{Error, Snapshot};
use crate::store::Head;
use crate::sync::lock;

pub struct Slot {
    pub name: PoolName,
    pub held: ArcSwap<PoolState>,
    /// The head, and a moment at which the database had it. `None` if the pool has no head.
    polled: Mutex<(Option<Head>, Option<Instant>)>,
    /// Whether `held` was made for another head than `polled`.
    is_behind: AtomicBool,
    /// Locked while `held` is replaced. It keeps how the last load went, and whom that can serve:
    /// all who came before the moment.
    pub loading: AsyncMutex<Option<(Instant, Result<(), Error>)>>,
    /// Whether the follower has a task for this pool.
    pub is_followed: AtomicBool,
    pub bells: Bells,
}

/// What became of the last attempt to load a head.
#[derive(Default)]
pub struct PoolState {
    pub head: Option<Head>,
    /// Counts the times that the database turned out to hold another history, as after a restore.
    /// Old versions are cached under it, so that those of a lost history are never found again.
    pub lineage: u64,
    /// The head's snapshot; with a `fault`, the newest that could be read.
    pub snapshot: Option<Arc<Snapshot>>,
    pub fault: Option<Fault>,
}

/// Why a head could not be loaded.
pub struct Fault {
    pub cause: Error,
    /// A row can be mended without a change of head.
    pub retry_at: Instant,
}

impl Pools {
    /// The one rule: a replica is stale for a pool if it cannot poll, or if what it holds is not the
    /// head that it last polled.
    pub(super) fn is_stale(&self, slot: &Slot) -> bool {
        self.is_database_away() || slot.is_behind() || slot.held.load().fault.is_some()
    }
}

impl Slot {
    pub fn new(name: PoolName) -> Self {
        Self {
            name,
            held: ArcSwap::default(),
            polled: Mutex::default(),
            is_behind: true.into(),
            loading: AsyncMutex::default(),
            is_followed: false.into(),
            bells: Bells::default(),
        }
    }

    pub fn is_behind(&self) -> bool {
        self.is_behind.load(SeqCst)
    }

    pub fn needs_loading(&self) -> bool {
        let is_due = |fault: &Fault| fault.retry_at <= Instant::now();
        self.is_behind() || self.held.load().fault.as_ref().is_some_and(is_due)
    }

    pub fn polled_head(&self) -> Option<Head> {
        lock(&self.polled).0.clone()
    }

    /// Takes note of a head that the database had at some time after `asked`.
    pub fn observe(&self, head: Option<Head>, asked: Instant) {
        let mut polled = lock(&self.polled);
        // A poll that began before a write of our own may have seen the head before it, or after.
        let version = |head: &Option<Head>| head.as_ref().map(|head| head.version);
        if polled.1 <= Some(asked) || version(&head) > version(&polled.0) {
            *polled = (head, polled.1.max(Some(asked)));
            self.compare(&polled.0);
        }
    }

    /// Takes note of a head that we have just committed. A poll may have seen further already.
    pub fn observe_own(&self, head: Head) {
        let mut polled = lock(&self.polled);
        let further = polled.0.take().filter(|polled| polled.version > head.version);
        *polled = (further.or(Some(head)), Some(Instant::now()));
    }

    /// The caller holds `loading`.
    pub fn publish(&self, state: PoolState) {
        let (polled, state) = (lock(&self.polled), Arc::new(state));
        let before = self.held.swap(state.clone());
        self.compare(&polled.0);
        drop(polled);
        let [old, new] =
            [&before, &state].map(|it| it.snapshot.as_ref().filter(|_| it.fault.is_none()));
        self.bells.ring(old.zip(new).and_then(|(old, new)| new.news_since(old)));
    }

    fn compare(&self, polled: &Option<Head>) {
        let held = self.held.load();
        let was_never_loaded = held.snapshot.is_none() && held.fault.is_none();
        self.is_behind.store(held.head != *polled || was_never_loaded, SeqCst);
    }
}

impl PoolState {
    /// What a request gets that must be confirmed, and cannot be.
    pub fn check_confirmed(&self, pool: &PoolName) -> Result<(), Error> {
        let Some(fault) = &self.fault else { return Ok(()) };
        Err(Error::Stale { pool: pool.clone(), cause: fault.cause.clone().into() })
    }
}
