//! The busiest consumer of past versions. No row records a share, so each version is rebuilt once.

use std::sync::Arc;

use futures_util::FutureExt;
use moka::future::Cache;
use tokio::sync::Mutex;

use crate::plan::{Millis, Moment, Unit};
use crate::pool::{Id, PoolName};
use crate::service::{Cost, Error, Pools, Snapshot};
use crate::store::Version;

/// This many versions are remembered, of all pools together.
const REMEMBERED: u64 = 50_000;

/// The consumer whose load is the largest part of its share.
#[derive(Clone)]
pub struct Peak {
    pub consumer: Id,
    pub load: f64,
    pub share: f64,
    pub unit: Unit,
}

pub struct Peaks {
    pools: &'static Pools,
    /// A version that is retired or has no producer has no peak.
    known: Cache<Key, Option<Peak>>,
    /// One small pool and one large pool are rebuilt at a time, so that charts leave the workers to
    /// other requests.
    rebuilding: [Mutex<()>; 2],
}

/// A pool that is started anew uses its version numbers again, so the key has the time too.
type Key = (PoolName, Version, Millis);

fn key(pool: &PoolName, moment: Moment) -> Key {
    (pool.clone(), moment.version, moment.at)
}

impl Peak {
    fn of(snapshot: &Snapshot) -> Option<Self> {
        let (consumer, row) = snapshot.report().ok()?.busiest_for_its_share()?;
        Some(Self {
            consumer: consumer.clone(),
            load: row.carries(),
            share: row.share,
            unit: row.unit(),
        })
    }

    pub fn percent(&self) -> f64 {
        100.0 * self.load / self.share
    }
}

impl Peaks {
    pub fn new(pools: &'static Pools) -> Self {
        Self { pools, known: Cache::new(REMEMBERED), rebuilding: Default::default() }
    }

    /// Returns `None` until the version has been worked out.
    pub async fn get(&self, pool: &PoolName, moment: Moment) -> Option<Option<Peak>> {
        self.known.get(&key(pool, moment)).boxed().await
    }

    /// Works out some generations, which must be in order, each from the one before. `cost` is that
    /// of reading the pool.
    pub async fn work_out(
        &self,
        pool: &PoolName,
        cost: Cost,
        moments: &[Moment],
    ) -> Result<(), Error> {
        let is_known = |moment: &Moment| self.known.contains_key(&key(pool, *moment));
        if moments.iter().all(is_known) {
            return Ok(());
        }
        let _rebuilding = self.rebuilding[usize::from(!cost.is_small())].lock().await;
        let mut earlier: Option<Arc<Snapshot>> = None;
        for moment in moments {
            if is_known(moment) {
                continue;
            }

            let snapshot = self.pools.in_passing(pool, earlier.as_ref(), moment.version).await?;
            earlier = Some(snapshot.clone());
            let find = self
                .pools
                .workers
                .run(snapshot.cost(), move |_| Ok::<_, Error>(Peak::of(&snapshot)));
            self.known.insert(key(pool, *moment), find.await?).boxed().await;
        }
        Ok(())
    }
}
