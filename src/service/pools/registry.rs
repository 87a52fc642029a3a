//! Every pool that this replica knows.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use futures_util::{StreamExt, TryStreamExt, stream};
use hashbrown::HashMap;
use prometheus_client::metrics::gauge::Gauge;
use tokio_util::sync::CancellationToken;

use super::old_versions::OldVersions;
use super::poller::Poller;
use super::slot::Slot;
use crate::pool::PoolName;
use crate::service::{Error, Patience, VitalTasks, Workers};
use crate::store::Store;

pub struct Pools {
    pub(in crate::service) store: Arc<Store>,
    /// Requests run their jobs on these workers.
    pub workers: Workers,
    /// New generations are loaded on these, so that no request can hold them up.
    pub(super) following: Workers,
    pub(super) poller: Poller,
    /// The map only ever grows, because a pool that is retired or lost is still known.
    pub(super) slots: ArcSwap<HashMap<PoolName, Arc<Slot>>>,
    pub(super) old_versions: OldVersions,
    pub watchers: Gauge,
    pub(super) shutdown: CancellationToken,
}

pub struct PoolSettings {
    /// Old versions are cached in this many bytes.
    pub cache_bytes: u64,
    pub poll_interval: Duration,
}

impl Pools {
    /// Loads every pool, and follows the database for as long as the process lives.
    pub async fn load_all(
        store: Arc<Store>,
        settings: PoolSettings,
        shutdown: CancellationToken,
        patience: &Patience,
        tasks: &mut VitalTasks,
    ) -> Result<&'static Self, Error> {
        let (poller, requests) = Poller::new(settings.poll_interval);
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
        patience.insist(|| pools.load_every_head()).await?;
        tasks.spawn(pools.follow(requests));
        tasks.spawn(pools.store.listen(|pool| pools.poller.hint(pool.parse().ok())));
        // Loading may have taken so long that what the first poll said is no longer trusted.
        patience.insist(|| pools.confirm_all()).await?;
        Ok(pools)
    }

    async fn load_every_head(&'static self) -> Result<(), Error> {
        const AT_ONCE: usize = 8;
        self.add_slots(&self.store.orphans().await?);
        self.poll(None).await?;
        self.load_restored(AT_ONCE).await?;
        let loads = stream::iter(self.all_slots()).map(|slot| self.catch_up(slot));
        loads.buffer_unordered(AT_ONCE).try_for_each(async |_| Ok(())).await
    }

    pub fn is_database_away(&self) -> bool {
        !self.poller.is_trusted()
    }

    /// Returns how long this replica has been up and in touch with the database.
    pub(in crate::service) fn in_touch_for(&self) -> Duration {
        self.poller.in_touch_for()
    }

    /// The one rule: a replica is stale for a pool if it cannot poll, or if what it holds is not
    /// the head that it last polled.
    pub(super) fn is_stale(&self, slot: &Slot) -> bool {
        self.is_database_away() || slot.is_behind() || slot.held.load().fault.is_some()
    }

    pub(super) fn slot(&self, pool: &PoolName) -> Option<Arc<Slot>> {
        self.slots.load().get(pool).cloned()
    }

    pub(super) fn all_slots(&self) -> Vec<Arc<Slot>> {
        self.slots.load().values().cloned().collect()
    }

    /// Adds a slot for each pool that has none. It copies the map once, however many are new.
    pub(super) fn add_slots<'a>(&self, pools: impl IntoIterator<Item = &'a PoolName>) {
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
