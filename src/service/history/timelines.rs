//! Reads generations into a timeline when they are first needed, and extends it from then on.

use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashMap;
use parking_lot::Mutex;
use tokio::sync::Mutex as AsyncMutex;
use tokio::time::timeout;

use super::out::KnownCauses;
use super::peaks::Peaks;
use super::recent::Recent;
use super::summaries::Summaries;
use super::whole::WholeTimelines;
use crate::pool::PoolName;
use crate::service::{At, Cost, Error, Freshness, Pools, Snapshot};
use crate::store::{self, Lane, Reading, Record, Timeline};

/// An answer waits no longer than this for a part that it can do without. The work goes on, so that
/// the part is there next time.
pub(super) const PATIENCE: Duration = Duration::from_secs(3);

pub struct Timelines {
    pub(super) pools: &'static Pools,
    pub(super) recent: ByPool<Recent>,
    pub(super) whole: WholeTimelines,
    pub(super) summaries: Summaries,
    pub(super) causes: ByPool<KnownCauses>,
    pub(super) peaks: Peaks,
}

/// A pool's newest generation, and a timeline that ends at it.
pub type Past = (Arc<Snapshot>, Arc<Timeline>);

/// Something that is worked out for each pool, by one task at a time.
#[derive(Default)]
pub(super) struct ByPool<T>(Mutex<HashMap<PoolName, Arc<AsyncMutex<T>>>>);

impl<T: Default> ByPool<T> {
    pub fn of(&self, pool: &PoolName) -> Arc<AsyncMutex<T>> {
        self.0.lock().entry(pool.clone()).or_default().clone()
    }

    pub fn forget(&self, pool: &PoolName) -> Option<Arc<AsyncMutex<T>>> {
        self.0.lock().remove(pool)
    }
}

/// Adds a row to a timeline or a summary. For a timeline, it decides which lists are kept.
pub(super) type Add<T> = Arc<dyn Fn(&mut T, &Record) -> Result<(), store::Error> + Send + Sync>;

impl Timelines {
    /// The whole histories that are searched are kept in `cache_bytes`.
    pub fn new(pools: &'static Pools, cache_bytes: u64) -> &'static Self {
        let (recent, summaries, causes) = Default::default();
        let (whole, peaks) = (WholeTimelines::new(cache_bytes), Peaks::new(pools));
        Box::leak(Box::new(Self { pools, recent, whole, summaries, causes, peaks }))
    }

    /// Waits for a part that an answer can do without: neither for a database that is known to be
    /// away, nor long for a history that is still being read.
    pub async fn if_at_hand<T>(&self, part: impl Future<Output = Result<T, Error>>) -> Option<T> {
        if self.pools.is_database_away() {
            return None;
        }
        timeout(PATIENCE, part).await.ok()?.ok()
    }

    /// Fails unless the database has the pool, so that nothing is kept for one that does not exist.
    pub(super) async fn confirm(&self, pool: &PoolName) -> Result<(), Error> {
        self.pools.find(pool, At::Latest, Freshness::Confirmed).await.map(drop)
    }

    /// Extends a timeline or a summary up to a snapshot. Returns `false` if it cannot get there,
    /// because a restore has lost what it holds, or what it starts with has been pruned.
    pub(super) async fn extend<T: Reading>(
        &self,
        read: &mut Arc<T>,
        snapshot: &Snapshot,
        add: &Add<T>,
    ) -> Result<bool, Error> {
        let is_pruned = |read: &T| read.coverage().first < self.pools.first_kept(&snapshot.pool);
        while !is_pruned(read) && read.coverage().last < snapshot.version() {
            match self.add_a_page(read, snapshot, add.clone()).await {
                Ok(true) => {}
                Ok(false) => return Ok(false),
                Err(error) if error.is_damage() => {
                    self.confirm(&snapshot.pool).await?;
                    return if is_pruned(read) { Ok(false) } else { Err(error) };
                }
                Err(error) => return Err(error),
            }
        }
        Ok(!is_pruned(read) && read.coverage().last_digest.as_ref() == Some(&snapshot.state.digest))
    }

    /// Returns `false` if the rows do not follow what has been read.
    async fn add_a_page<T: Reading>(
        &self,
        read: &mut Arc<T>,
        snapshot: &Snapshot,
        add: Add<T>,
    ) -> Result<bool, Error> {
        let (store, pool, coverage) = (&self.pools.store, &snapshot.pool, read.coverage());
        let span = store.page(pool, coverage.next_version(), snapshot.version()).await?;
        let worker = self.pools.workers.reserve(Cost::of_bytes(span.bytes)).await;
        let records = store.rows(Lane::Read, pool, span).await?;
        let follows = records.first().is_none_or(|first| coverage.leads_to(&first.entry));
        if !follows && !coverage.is_empty() {
            return Ok(false);
        }
        let mut taken = std::mem::take(read);
        let add_all = move |_: &_| {
            let extended = Arc::make_mut(&mut taken);
            let result = records.iter().try_for_each(|record| add(extended, record));
            Ok::<_, Error>((taken, result))
        };
        let result;
        (*read, result) = worker.run(add_all).await?;
        result?;
        Ok(true)
    }
}

/// The error for a timeline that was started anew, and still did not get to the newest generation.
pub(super) fn unreachable_head(snapshot: &Snapshot) -> Error {
    store::Error::head_mismatch(&snapshot.pool, snapshot.version()).into()
}
