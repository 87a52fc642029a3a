//! The cache of versions that are no longer a pool's newest.

use std::sync::Arc;

use futures_util::FutureExt;
use moka::future::Cache;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::pool::PoolName;
use crate::service::{Error, Snapshot};
use crate::store::Version;

/// This many old versions may be loading, or waiting to, at once. Small pools do not count.
const LARGE_LOADS: usize = 4;

pub struct OldVersions {
    /// The key is the pool, its lineage and the version.
    cache: Cache<(PoolName, u64, Version), Arc<Snapshot>>,
    large_loads: Semaphore,
}

impl OldVersions {
    pub fn new(bytes: u64) -> Self {
        let weigh =
            |_: &_, snapshot: &Arc<Snapshot>| snapshot.size().try_into().unwrap_or(u32::MAX);
        let cache = Cache::builder().max_capacity(bytes).weigher(weigh).build();
        Self { cache, large_loads: Semaphore::new(LARGE_LOADS) }
    }

    /// Runs `load` once for all who ask, and keeps its snapshot while there is room.
    pub async fn get_or_load(
        &self,
        key: (PoolName, u64, Version),
        load: impl Future<Output = Result<Arc<Snapshot>, Error>> + Send,
    ) -> Result<Arc<Snapshot>, Error> {
        let snapshot = self.cache.try_get_with(key, load).boxed().await;
        self.cache.run_pending_tasks().boxed().await;
        snapshot.map_err(Arc::unwrap_or_clone)
    }

    pub fn admit_large_load(&self) -> Result<SemaphorePermit<'_>, Error> {
        let busy =
            |_| Error::Busy(format!("{LARGE_LOADS} old versions of large pools are being loaded"));
        self.large_loads.try_acquire().map_err(busy)
    }
}
