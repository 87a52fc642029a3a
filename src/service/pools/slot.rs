//! What this replica holds of one pool, beside what the database last said of it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Instant;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::sync::Mutex as AsyncMutex;

use super::subscribers::Subscribers;
use crate::pool::PoolName;
use crate::service::{Error, Snapshot};
use crate::store::{Head, LastFailure, State, Version};

pub struct Slot {
    pub name: PoolName,
    pub held: ArcSwap<PoolState>,
    /// The head that was last polled, and a moment at which the database had it.
    polled: Mutex<(Option<Head>, Option<Instant>)>,
    /// This is true if `held` was made for another head than `polled`.
    is_behind: AtomicBool,
    /// This is locked while `held` is replaced.
    pub loading: AsyncMutex<LastLoad>,
    /// This is true while the follower has a task for this pool.
    pub is_followed: AtomicBool,
    pub subscribers: Subscribers,
}

/// How the last load went. Those who queued for it share its result.
#[derive(Default)]
pub struct LastLoad {
    /// The last load that succeeded saw the database as it was at this time, or later.
    pub began: Option<Instant>,
    pub failure: LastFailure<Error>,
}

/// What became of the last attempt to load a head.
#[derive(Default)]
pub struct PoolState {
    pub head: Option<Head>,
    /// The lineage counts the times that the database turned out to hold another history, as after
    /// a restore. Old versions are cached under it, so that those of a lost history are never found
    /// again.
    pub lineage: u64,
    /// The head's snapshot, or with a `fault` the newest that could be read.
    pub snapshot: Option<Arc<Snapshot>>,
    pub fault: Option<Fault>,
}

/// Why a head could not be loaded.
pub struct Fault {
    pub cause: Error,
    /// The load is tried again at this time, because a row can be mended without a change of head.
    pub retry_at: Instant,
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
            subscribers: Subscribers::default(),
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
        self.polled.lock().0.clone()
    }

    /// Takes note of a head that the database had at some time after `asked`.
    pub fn observe(&self, head: Option<Head>, asked: Instant) {
        let mut polled = self.polled.lock();
        // A poll that began before a write of our own may have seen the head before it, or after.
        let version = |head: &Option<Head>| head.as_ref().map(|head| head.version);
        if polled.1 <= Some(asked) || version(&head) > version(&polled.0) {
            *polled = (head, polled.1.max(Some(asked)));
            self.compare(&polled.0);
        }
    }

    /// Takes note of a head that we have just committed. A poll may have seen further already.
    pub fn observe_own(&self, head: Head) {
        let mut polled = self.polled.lock();
        let further = polled.0.take().filter(|polled| polled.version > head.version);
        *polled = (further.or(Some(head)), Some(Instant::now()));
    }

    /// Replaces what is held, and wakes the watchers. The caller must hold `loading`.
    pub fn publish(&self, state: PoolState) {
        let (polled, state) = (self.polled.lock(), Arc::new(state));
        let before = self.held.swap(state.clone());
        self.compare(&polled.0);
        drop(polled);
        let [old, new] =
            [&before, &state].map(|it| it.snapshot.as_ref().filter(|_| it.fault.is_none()));
        self.subscribers.wake(old.zip(new).and_then(|(old, new)| new.changed_topics_since(old)));
    }

    fn compare(&self, polled: &Option<Head>) {
        let held = self.held.load();
        let was_never_loaded = held.snapshot.is_none() && held.fault.is_none();
        self.is_behind.store(held.head != *polled || was_never_loaded, SeqCst);
    }
}

impl PoolState {
    pub fn first_kept(&self) -> Version {
        self.head.as_ref().map_or(1, |head| head.first_kept)
    }

    /// Returns the newest generation if a restore must follow it. That is so if the database says
    /// so, or if it has `lost` a version that this replica held, and no restore has skipped that.
    pub fn lacking_a_restore(&self, lost: Option<Version>) -> Option<&State> {
        let state = &self.snapshot.as_ref().filter(|_| self.fault.is_none())?.state;
        let skipped_to = state.breaks.last_restore().map_or(0, |restore| restore.version);
        (self.head.as_ref()?.is_restored || lost >= Some(skipped_to)).then_some(state)
    }

    /// Fails if the state cannot be confirmed as the newest.
    pub fn check_confirmed(&self, pool: &PoolName) -> Result<(), Error> {
        let Some(fault) = &self.fault else { return Ok(()) };
        Err(Error::Stale { pool: pool.clone(), cause: fault.cause.clone().into() })
    }
}
