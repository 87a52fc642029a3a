//! Reads a pool's history into a timeline when it is first needed, and extends it from then on.

use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashMap;
use parking_lot::Mutex;
use tokio::sync::Mutex as AsyncMutex;
use tokio::time::timeout;

use super::peaks::Peaks;
use crate::pool::{Id, PoolName};
use crate::service::{At, Cost, Error, Freshness, Pools, Snapshot};
use crate::store::{self, Lane, Timeline};

/// An answer waits no longer than this for a part that it can do without. The work goes on, so that
/// the part is there next time.
pub(super) const PATIENCE: Duration = Duration::from_secs(3);

pub struct Timelines {
    pub(super) pools: &'static Pools,
    held: Mutex<HashMap<PoolName, Arc<AsyncMutex<Arc<Timeline>>>>>,
    pub(super) peaks: Peaks,
}

impl Timelines {
    pub fn new(pools: &'static Pools) -> &'static Self {
        Box::leak(Box::new(Self { pools, held: Mutex::default(), peaks: Peaks::new(pools) }))
    }

    /// Returns those of the consumers that a snapshot lacks and an earlier version had. The history
    /// is read only if it lacks any.
    pub async fn former_consumers<'a>(
        &'static self,
        snapshot: &Snapshot,
        consumers: impl IntoIterator<Item = &'a Id>,
    ) -> Result<Vec<Id>, Error> {
        let absent = consumers.into_iter().filter(|id| !snapshot.has_consumer(id));
        let mut absent = Vec::from_iter(absent.cloned());
        if !absent.is_empty() {
            let (_, timeline) = self.newest(&snapshot.pool).await?;
            absent.retain(|id| timeline.has_had(id, snapshot.version()));
        }
        Ok(absent)
    }

    /// Does what [`Self::newest`] does, for an answer that can do without the history. It waits neither
    /// for a database that is known to be away, nor long for a history that is still being read.
    pub async fn newest_if_at_hand(
        &'static self,
        pool: &PoolName,
    ) -> Option<(Arc<Snapshot>, Arc<Timeline>)> {
        if self.pools.is_database_away() {
            return None;
        }
        timeout(PATIENCE, self.newest(pool)).await.ok()?.ok()
    }

    /// Returns the pool's newest generation, confirmed, and the timeline that ends at it.
    pub async fn newest(
        &'static self,
        pool: &PoolName,
    ) -> Result<(Arc<Snapshot>, Arc<Timeline>), Error> {
        // No entry is made for a pool that does not exist.
        self.pools.find(pool, At::Latest, Freshness::Confirmed).await?;
        let (pool, held) =
            (pool.clone(), self.held.lock().entry(pool.clone()).or_default().clone());
        // Others wait for this too, so it must not end when our client leaves.
        let catch_up = async move {
            let mut held = held.lock().await;
            let snapshot = self.pools.snapshot(&pool, At::Latest).await?;
            while held.digest.as_ref() != Some(&snapshot.state.digest) {
                let (timeline, result) = self.extend(std::mem::take(&mut held), &snapshot).await?;
                *held = timeline;
                result?;
            }
            Ok((snapshot, held.clone()))
        };
        tokio::spawn(catch_up).await?
    }

    /// Adds a page of rows, or starts again if the timeline is of a history that a restore has
    /// lost.
    async fn extend(
        &self,
        mut timeline: Arc<Timeline>,
        snapshot: &Snapshot,
    ) -> Result<(Arc<Timeline>, Result<(), Error>), Error> {
        let (store, pool, version) = (&self.pools.store, &snapshot.pool, snapshot.version());
        if timeline.version >= version {
            return Ok((Arc::default(), Ok(())));
        }
        let span = store.page(pool, timeline.version + 1, version).await?;
        let worker = self.pools.workers.reserve(Cost::of_bytes(span.bytes)).await;
        let records = store.rows(Lane::Read, pool, span).await?;
        let (pool, head) = (pool.clone(), snapshot.state.digest.clone());
        let add = move |_: &_| {
            if timeline.version > 0 && !records.iter().take(1).all(|first| timeline.leads_to(first))
            {
                return Ok((Arc::default(), Ok(())));
            }
            let extended = Arc::make_mut(&mut timeline);
            let mut result = records.iter().try_for_each(|record| extended.add(record));
            if extended.version == version && extended.digest != Some(head) {
                result = Err(store::Error::head_mismatch(&pool, version));
            }
            Ok((timeline, result.map_err(Error::from)))
        };
        worker.run(add).await
    }
}
