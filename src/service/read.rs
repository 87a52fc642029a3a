//! Finds the snapshot or the history that a read asks for.

use std::sync::Arc;

use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use super::lane::Lane;
use super::{Error, Held, Service, Snapshot};
use crate::plan::Plan;
use crate::pool::PoolName;
use crate::store::{self, Entry, Version};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum At {
    #[default]
    Latest,
    Pinned(Version),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    /// What is in memory will do.
    Held,
    /// The database is asked first.
    Confirmed,
}

/// A snapshot, and whether a newer one may exist that this replica cannot get.
pub struct Found {
    pub snapshot: Arc<Snapshot>,
    pub stale: bool,
}

impl Service {
    /// The snapshot, if it is the newest in memory. This is all that a common look-up runs.
    pub fn in_memory(&self, pool: &PoolName, at: At) -> Option<Found> {
        self.newest(self.pools.load().get(pool)?, at)
    }

    fn newest(&self, held: &Held, at: At) -> Option<Found> {
        let snapshot = held.snapshot.clone()?;
        match at {
            At::Latest => {
                Some(Found { snapshot, stale: held.fault.is_some() || self.is_database_away() })
            }
            At::Pinned(version) => {
                (version == snapshot.version()).then_some(Found { snapshot, stale: false })
            }
        }
    }

    pub async fn find(
        &self,
        pool: &PoolName,
        at: At,
        freshness: Freshness,
    ) -> Result<Found, Error> {
        let held = self.held_up_to(pool, at, freshness).await?;
        if let Some(found) = self.newest(&held, at) {
            return Ok(found);
        }
        let version = match (at, &held.fault) {
            (At::Latest, Some((fault, _))) => return Err(fault.clone().into()),
            (At::Latest, None) => held.head.version,
            (At::Pinned(version), _) => version,
        };
        let key = (pool.clone(), held.lineage, version);
        let snapshot = self.old_versions.try_get_with(key, self.load(pool, None, version)).await;
        Ok(Found { snapshot: snapshot.map_err(Arc::unwrap_or_clone)?, stale: false })
    }

    pub async fn snapshot(&self, pool: &PoolName, at: At) -> Result<Arc<Snapshot>, Error> {
        Ok(self.find(pool, at, Freshness::Held).await?.snapshot)
    }

    /// The plan of a version; `None` for version 0 and for a retirement.
    pub async fn plan_at(
        &self,
        pool: &PoolName,
        version: Version,
    ) -> Result<Option<Arc<Plan>>, Error> {
        match version {
            0 => Ok(None),
            _ => Ok(self.snapshot(pool, At::Pinned(version)).await?.state.plan.clone()),
        }
    }

    /// The newest snapshot of every pool, retired ones included, in order of name.
    pub fn snapshots(&self) -> Vec<Arc<Snapshot>> {
        let mut all: Vec<_> =
            self.pools.load().values().filter_map(|held| held.snapshot.clone()).collect();
        all.sort_by(|a, b| a.pool.cmp(&b.pool));
        all
    }

    /// The pools whose newest generation this replica cannot read.
    pub fn unreadable_pools(&self) -> Vec<PoolName> {
        self.pools
            .load()
            .iter()
            .filter(|(_, held)| held.fault.is_some())
            .map(|(pool, _)| pool.clone())
            .collect()
    }

    /// The version that `at` stands for, and up to `limit` generations from there back that are
    /// older than `before`.
    pub async fn history(
        &self,
        pool: &PoolName,
        at: At,
        before: Option<Version>,
        limit: i64,
    ) -> Result<(Version, Vec<Entry>), Error> {
        let held = self.held_up_to(pool, at, Freshness::Confirmed).await?;
        let version = if let At::Pinned(version) = at { version } else { held.head.version };
        let newest = before.map_or(version, |before| version.min(before.saturating_sub(1)));
        Ok((version, self.store.entries(pool, newest, limit).await?))
    }

    pub async fn generation(&self, pool: &PoolName, at: At) -> Result<Entry, Error> {
        let (version, mut entries) = self.history(pool, at, None, 1).await?;
        entries
            .pop()
            .filter(|entry| entry.version == version)
            .ok_or_else(|| store::Error::missing(pool, version).into())
    }

    /// Starts to watch for new generations. Any that is published after this call is noticed.
    pub fn watch(&self, pool: &PoolName) -> Watcher {
        let lane = self.lanes.of(pool);
        self.stats.watchers.inc();
        let (count, shutdown) = (self.stats.watchers.clone(), self.shutdown.clone());
        Watcher { changes: lane.changed.subscribe(), _lane: lane, count, shutdown }
    }

    /// Nothing is said not to exist without asking the database.
    async fn held_up_to(
        &self,
        pool: &PoolName,
        at: At,
        freshness: Freshness,
    ) -> Result<Arc<Held>, Error> {
        let lacks = |held: &Held| match at {
            At::Pinned(version) if !(1..=held.head.version).contains(&version) => Some(version),
            _ => None,
        };
        if let Some(held) =
            self.held(pool).filter(|held| freshness == Freshness::Held && lacks(held).is_none())
        {
            return Ok(held);
        }
        let held = self.confirm(pool).await?.ok_or_else(|| Error::PoolNotFound(pool.clone()))?;
        match lacks(&held) {
            Some(version) => Err(Error::VersionNotFound {
                pool: pool.clone(),
                version,
                newest: held.head.version,
            }),
            None => Ok(held),
        }
    }
}

pub struct Watcher {
    changes: watch::Receiver<()>,
    _lane: Arc<Lane>,
    count: Gauge,
    shutdown: CancellationToken,
}

impl Watcher {
    /// Whether a generation came before the deadline and before shutdown.
    pub async fn changed_before(&mut self, deadline: Instant) -> bool {
        let changed = self.shutdown.run_until_cancelled(self.changes.changed());
        matches!(timeout_at(deadline, changed).await, Ok(Some(Ok(()))))
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.count.dec();
    }
}
