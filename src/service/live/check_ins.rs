//! Takes check-ins into memory, flushes them in batches, and reads back those of all replicas.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashMap;
use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, Notify};

use super::Clock;
use crate::plan::pacing::{CheckIn, CheckIns, Heard};
use crate::pool::{Id, PoolName};
use crate::service::{At, Cost, Error, Freshness, Pools, Snapshot, VitalTasks};
use crate::store::{self, Flush, Version};

/// Two flushes are at least this far apart, which is about the most that a crash can lose.
const FLUSH_PAUSE: Duration = Duration::from_millis(250);

pub struct CheckInLog {
    pools: &'static Pools,
    pub clock: Clock,
    logs: Mutex<HashMap<PoolName, Arc<PoolLog>>>,
    has_unflushed: Notify,
}

#[derive(Default)]
struct PoolLog {
    unflushed: Mutex<HashMap<Id, Heard>>,
    /// This lock is held through a flush, so that whoever comes next knows that it is over.
    flushing: AsyncMutex<()>,
    /// The stored check-ins, as far as they have been read.
    read: AsyncMutex<(Flush, Arc<CheckIns>)>,
}

impl CheckInLog {
    pub async fn start(
        pools: &'static Pools,
        tasks: &mut VitalTasks,
    ) -> Result<&'static Self, Error> {
        let (clock, logs, has_unflushed) = (Clock::unset(), Mutex::default(), Notify::new());
        let check_ins = Box::leak(Box::new(Self { pools, clock, logs, has_unflushed }));
        check_ins.clock.set_by(&pools.store).await?;
        tasks.spawn(check_ins.keep_flushing());
        Ok(check_ins)
    }

    /// Notes what a producer of the roster says about a version, and returns the pool as it is.
    pub async fn check_in(
        &self,
        pool: &PoolName,
        producer: &Id,
        version: Version,
        error: Option<String>,
    ) -> Result<Arc<Snapshot>, Error> {
        let mut snapshot = self.pools.snapshot(pool, At::Latest).await?;
        if version > snapshot.version() || !snapshot.is_in_roster(producer) {
            snapshot = self.pools.find(pool, At::Latest, Freshness::Confirmed).await?.snapshot;
        }
        snapshot.check_in_roster(producer)?;
        if !(1..=snapshot.version()).contains(&version) {
            return Err(Error::VersionNotFound {
                pool: pool.clone(),
                version,
                newest: snapshot.version(),
            });
        }
        if self.pools.is_database_away() {
            return Err(Error::outage("a check-in cannot be stored"));
        }
        self.note(
            pool,
            producer,
            Heard::checking_in(CheckIn { at: self.clock.now(), version, error }),
        );
        Ok(snapshot)
    }

    /// Renews a lease, and says nothing about any list.
    pub fn renew(&self, pool: &PoolName, producer: &Id) {
        self.note(pool, producer, Heard { at: self.clock.now(), ..Heard::default() });
    }

    fn note(&self, pool: &PoolName, producer: &Id, heard: Heard) {
        self.log(pool).unflushed.lock().entry(producer.clone()).or_default().add(heard);
        self.has_unflushed.notify_one();
    }

    /// Tells whether this replica has taken a check-in for a pool, or has looked for any.
    pub(super) fn has_heard_of(&self, pool: &PoolName) -> bool {
        self.logs.lock().contains_key(pool)
    }

    fn log(&self, pool: &PoolName) -> Arc<PoolLog> {
        self.logs.lock().entry(pool.clone()).or_default().clone()
    }

    async fn keep_flushing(&self) -> Infallible {
        let mut is_failing = false;
        loop {
            self.has_unflushed.notified().await;
            let result = self.flush_all().await;
            let was_failing = std::mem::replace(&mut is_failing, result.is_err());
            if let Err(error) = result
                && !was_failing
            {
                tracing::error!(%error, "check-ins are kept in memory until they can be stored");
            }
            tokio::time::sleep(FLUSH_PAUSE).await;
        }
    }

    pub async fn flush_all(&self) -> Result<(), Error> {
        let pools: Vec<_> = self.logs.lock().keys().cloned().collect();
        let mut result = Ok(());
        for pool in pools {
            match self.flush(&pool).await {
                Err(error) if error.is_outage() => return Err(error),
                flushed => result = result.and(flushed),
            }
        }
        result
    }

    /// Once it succeeds, all that was noted for the pool before the call is stored.
    pub async fn flush(&self, pool: &PoolName) -> Result<(), Error> {
        let log = self.log(pool);
        let _flushing = log.flushing.lock().await;
        // The flush works on a copy, so that nothing is lost if it fails or its caller leaves.
        let sent = Vec::from_iter(log.unflushed.lock().clone());
        let mut result = self.pools.store.flush(pool, &sent).await;
        if matches!(result, Err(store::Error::Unencodable(_))) {
            let mut entries = sent.clone();
            let errors =
                entries.iter_mut().filter_map(|(_, heard)| heard.check_in.as_mut()?.error.as_mut());
            errors.for_each(|error| *error = error.escape_default().collect());
            result = self.pools.store.flush(pool, &entries).await;
        }
        result.inspect_err(|_| self.has_unflushed.notify_one())?;
        let mut unflushed = log.unflushed.lock();
        for (id, heard) in sent {
            unflushed.entry(id).and_replace_entry_with(|_, now| (now != heard).then_some(now));
        }
        Ok(())
    }

    /// Returns all that this replica has heard of a pool, and all that the others have flushed.
    pub async fn read(&self, pool: &PoolName) -> Result<Arc<CheckIns>, Error> {
        self.flush(pool).await?;
        let (log, store) = (self.log(pool), &self.pools.store);
        let mut read = log.read.lock().await;
        let (window, flush) = store.listening_window(pool).await?;
        let entries =
            if flush == read.0 { Vec::new() } else { store.heard_after(pool, read.0).await? };
        // If the caller leaves meanwhile, the next one reads the table anew.
        let (_, mut check_ins) = std::mem::take(&mut *read);
        let cost = Cost::of_ids(entries.len().max(check_ins.producers.len()));
        let update = move |_: &_| {
            let known = Arc::make_mut(&mut check_ins);
            known.window = window;
            known.producers.extend(entries);
            Ok::<_, Error>(check_ins)
        };
        *read = (flush, self.pools.workers.run(cost, update).await?);
        Ok(read.1.clone())
    }

    /// Forgets producers that have left the roster and are silent, so that the table does not grow.
    pub(in crate::service) async fn forget_leavers(
        &self,
        snapshot: Arc<Snapshot>,
    ) -> Result<(), Error> {
        let (pool, silent_since) = (snapshot.pool.clone(), self.clock.now() - CheckIns::ALIVE);
        let log = self.log(&pool);
        let mut read = log.read.lock().await;
        let check_ins = read.1.clone();
        let cost = Cost::of_ids(check_ins.producers.len());
        let find = move |_: &_| {
            let silent = check_ins.producers.iter().filter(|(_, heard)| heard.at <= silent_since);
            Ok::<Vec<_>, Error>(
                silent.map(|(id, _)| id).filter(|id| !snapshot.is_in_roster(id)).cloned().collect(),
            )
        };
        let leavers = self.pools.workers.run(cost, find).await?;
        if !leavers.is_empty() {
            self.pools.store.forget(&pool, &leavers, silent_since).await?;
            let known = &mut Arc::make_mut(&mut read.1).producers;
            leavers.iter().for_each(|id| drop(known.remove(id)));
        }
        Ok(())
    }
}
