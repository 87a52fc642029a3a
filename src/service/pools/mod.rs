//! Holds every pool's newest snapshot, and keeps it in step with the database.
//!
//! `poll` learns each pool's head, `load` brings a pool up to it, `slot` says when a pool is stale,
//! `read` answers from all that, and `watch` wakes those who wait for a change.

mod load;
mod poll;
mod read;
mod slot;
mod watch;

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use futures_util::{StreamExt, TryStreamExt, stream};
use hashbrown::HashMap;
use load::OldVersions;
use poll::Poller;
use prometheus_client::metrics::gauge::Gauge;
pub use read::{At, Found, Freshness, Standing, When};
pub(super) use slot::PoolState;
use slot::Slot;
use tokio_util::sync::CancellationToken;
pub use watch::Watcher;

use super::{Error, Workers};
use crate::pool::PoolName;
use crate::store::Store;
use crate::sync::VitalTasks;

pub struct Pools {
    pub(super) store: Arc<Store>,
    /// For requests.
    pub workers: Workers,
    following: Workers,
    poller: Poller,
    /// Only ever grows: a pool that is retired or lost is still known.
    slots: ArcSwap<HashMap<PoolName, Arc<Slot>>>,
    old_versions: OldVersions,
    pub watchers: Gauge,
    shutdown: CancellationToken,
}

pub struct PoolSettings {
    /// For old versions.
    pub cache_bytes: u64,
    pub poll_interval: Duration,
}

impl Pools {
    /// Loads every pool, and follows the database for as long as the process lives.
    pub async fn load_all(
        store: Arc<Store>,
        settings: PoolSettings,
        shutdown: CancellationToken,
        tasks: &mut VitalTasks,
    ) -> Result<&'static Self, Error> {
        const AT_ONCE: usize = 8;
        let (poller, questions) = Poller::new(settings.poll_interval);
        let pools: &'static Self = Box::leak(Box::new(Self {
            store,
            workers: Workers::for_requests(),
            following: Workers::for_following(),
            poller,
            slots: ArcSwap::default(),
            old_versions: OldVersions::new(settings.cache_bytes),
            watchers: Gauge::default(),
            shutdown,
        }));
        pools.add_slots(&pools.store.orphans().await?);
        pools.poll(None).await?;
        let loads = stream::iter(pools.all_slots()).map(|slot| pools.catch_up(slot));
        loads.buffer_unordered(AT_ONCE).try_for_each(async |_| Ok(())).await?;

        tasks.spawn(pools.follow(questions));
        tasks.spawn(pools.store.listen(|pool| pools.poller.hint(pool.parse().ok())));
        // Loading may have taken so long that what the first poll said is no longer trusted.
        pools.confirm_all().await?;
        Ok(pools)
    }

    fn slot(&self, pool: &PoolName) -> Option<Arc<Slot>> {
        self.slots.load().get(pool).cloned()
    }

    fn all_slots(&self) -> Vec<Arc<Slot>> {
        self.slots.load().values().cloned().collect()
    }

    /// Copies the map once, however many of these are new.
    fn add_slots<'a>(&self, pools: impl IntoIterator<Item = &'a PoolName>) {
        let slots = self.slots.load();
        let new: Vec<_> = pools.into_iter().filter(|&pool| !slots.contains_key(pool)).collect();
        if new.is_empty() {
            return;
        }
        self.slots.rcu(|slots| {
            let mut slots = HashMap::clone(slots);
            for &pool in &new {
                slots.entry(pool.clone()).or_insert_with(|| Slot::new(pool.clone()).into());
            }
            slots
        });
    }
}
