//! Pools in memory, kept in step with the database, and the one path by which they change.

mod body;
mod edit;
mod enrol;
mod error;
mod follow;
mod lane;
mod read;
mod snapshot;
mod stats;
mod write;

use std::sync::Arc;

use arc_swap::ArcSwap;
pub use body::Body;
pub use edit::{Edit, Order, Outcome, Preview};
pub use enrol::Enrolled;
pub use error::Error;
use follow::Follower;
use hashbrown::HashMap;
use lane::Lanes;
use moka::future::Cache;
pub use read::{At, Found, Freshness};
pub use snapshot::Snapshot;
pub use stats::Stats;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::pool::PoolName;
use crate::store::{self, Head, Store, Version};

/// How many plans, loads and large answers are computed at once. It bounds their memory.
const WORKERS: usize = 4;

pub struct Service {
    store: Store,
    pools: ArcSwap<HashMap<PoolName, Arc<Held>>>,
    old_versions: Cache<(PoolName, Lineage, Version), Arc<Snapshot>>,
    lanes: Lanes,
    follower: Follower,
    workers: Arc<Semaphore>,
    pub stats: Stats,
    pub shutdown: CancellationToken,
}

/// Changes when the database turns out to hold another history, as after a restore. Old versions
/// are cached under it, so those of the lost history are never found again.
type Lineage = u64;

/// What this replica knows of one pool.
struct Held {
    head: Head,
    lineage: Lineage,
    /// The head's snapshot; with a `fault`, the newest that could be read.
    snapshot: Option<Arc<Snapshot>>,
    /// Why the head could not be read, and when that was.
    fault: Option<(store::Error, std::time::Instant)>,
}

impl Service {
    /// Loads every pool, and follows the database until `shutdown`.
    pub async fn start(
        store: Store,
        cache_bytes: u64,
        shutdown: CancellationToken,
    ) -> Result<Arc<Self>, Error> {
        let (follower, questions) = Follower::new();
        let weigh =
            |_: &_, snapshot: &Arc<Snapshot>| snapshot.size().try_into().unwrap_or(u32::MAX);
        let service = Arc::new(Self {
            store,
            pools: ArcSwap::default(),
            old_versions: Cache::builder().max_capacity(cache_bytes).weigher(weigh).build(),
            lanes: Lanes::default(),
            follower,
            workers: Arc::new(Semaphore::new(WORKERS)),
            stats: Stats::default(),
            shutdown,
        });
        tokio::spawn(service.clone().follow(questions));
        service.confirm_all().await?;
        Ok(service)
    }

    /// Runs `work` off the async runtime.
    pub async fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let permit = self.workers.clone().acquire_owned().await;
        let holding_permit = move || {
            let _permit = permit;
            work()
        };
        tokio::task::spawn_blocking(holding_permit).await?
    }

    pub async fn close(&self) {
        self.store.close().await;
    }

    fn held(&self, pool: &PoolName) -> Option<Arc<Held>> {
        self.pools.load().get(pool).cloned()
    }
}
