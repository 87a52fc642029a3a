//! Takes check-ins into memory, flushes them in batches, and reads back those of all replicas.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hashbrown::HashMap;
use tokio::sync::{Mutex as AsyncMutex, Notify};

use super::Clock;
use crate::plan::live::{Attendance, CheckIn, Heard};
use crate::pool::{Id, PoolName};
use crate::service::{At, Cost, Error, Freshness, Pools, Snapshot};
use crate::store::{self, Flush, Version};
use crate::sync::{VitalTasks, lock};

/// The least time between two flushes, and so about the most that a crash can lose.
const FLUSH_PAUSE: Duration = Duration::from_millis(250);

pub struct CheckIns {
    pools: &'static Pools,
    pub clock: Clock,
    books: Mutex<HashMap<PoolName, Arc<Book>>>,
    has_news: Notify,
}

#[derive(Default)]
struct Book {
    unflushed: Mutex<HashMap<Id, Heard>>,
    /// Held through a flush, so that whoever comes next knows that it is over.
    flushing: AsyncMutex<()>,
    /// The table, as far as it has been read.
    read: AsyncMutex<(Flush, Arc<Attendance>)>,
}

impl CheckIns {
    pub async fn start(
        pools: &'static Pools,
        tasks: &mut VitalTasks,
    ) -> Result<&'static Self, Error> {
        let (clock, books, has_news) = (Clock::unset(), Mutex::default(), Notify::new());
        let check_ins = Box::leak(Box::new(Self { pools, clock, books, has_news }));
        check_ins.clock.set_by(&pools.store).await?;
        tasks.spawn(check_ins.keep_flushing());
        Ok(check_ins)
    }

    /// Notes what a producer of the roster says about a version, and gives the pool as it is.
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
        } else if self.pools.is_database_away() {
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
        lock(&self.book(pool).unflushed).entry(producer.clone()).or_default().add(heard);
        self.has_news.notify_one();
    }

    /// Whether this replica has taken a check-in for a pool, or has looked for any.
    pub(super) fn has_heard_of(&self, pool: &PoolName) -> bool {
        lock(&self.books).contains_key(pool)
    }

    fn book(&self, pool: &PoolName) -> Arc<Book> {
        lock(&self.books).entry(pool.clone()).or_default().clone()
    }

    async fn keep_flushing(&self) -> Infallible {
        let mut is_failing = false;
        loop {
            self.has_news.notified().await;
            let result = self.flush_all().await;
            if let (Err(error), false) =
                (&result, std::mem::replace(&mut is_failing, result.is_err()))
            {
                tracing::error!(%error, "check-ins are kept in memory until they can be stored");
            }
            tokio::time::sleep(FLUSH_PAUSE).await;
        }
    }

    pub async fn flush_all(&self) -> Result<(), Error> {
        let pools: Vec<_> = lock(&self.books).keys().cloned().collect();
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
        let book = self.book(pool);
        let _flushing = book.flushing.lock().await;
        // A copy, so that nothing is lost if this fails or its caller leaves.
        let sent = Vec::from_iter(lock(&book.unflushed).clone());
        let mut result = self.pools.store.flush(pool, &sent).await;
        if matches!(result, Err(store::Error::Unencodable(_))) {
            let mut news = sent.clone();
            let errors =
                news.iter_mut().filter_map(|(_, heard)| heard.check_in.as_mut()?.error.as_mut());
            errors.for_each(|error| *error = error.escape_default().collect());
            result = self.pools.store.flush(pool, &news).await;
        }
        result.inspect_err(|_| self.has_news.notify_one())?;
        let mut unflushed = lock(&book.unflushed);
        for (id, heard) in sent {
            unflushed.entry(id).and_replace_entry_with(|_, now| (now != heard).then_some(now));
        }
        Ok(())
    }

    /// All that this replica has heard of a pool, and all that the others have flushed.
    pub async fn attendance(&self, pool: &PoolName) -> Result<Arc<Attendance>, Error> {
        self.flush(pool).await?;
        let (book, store) = (self.book(pool), &self.pools.store);
        let mut read = book.read.lock().await;
        let (vigil, flush) = store.vigil(pool).await?;
        let news =
            if flush == read.0 { Vec::new() } else { store.heard_after(pool, read.0).await? };
        // If the caller leaves meanwhile, the next one reads the table anew.
        let (_, mut attendance) = std::mem::take(&mut *read);
        let cost = Cost::of_ids(news.len().max(attendance.producers.len()));
        let update = move |_: &_| {
            let known = Arc::make_mut(&mut attendance);
            known.vigil = vigil;
            known.producers.extend(news);
            Ok::<_, Error>(attendance)
        };
        *read = (flush, self.pools.workers.run(cost, update).await?);
        Ok(read.1.clone())
    }

    /// Forgets producers that have left the roster and are silent, so that the table does not grow.
    pub(super) async fn forget_leavers(&self, snapshot: Arc<Snapshot>) -> Result<(), Error> {
        let (pool, silent_since) = (snapshot.pool.clone(), self.clock.now() - Attendance::ALIVE);
        let book = self.book(&pool);
        let mut read = book.read.lock().await;
        let attendance = read.1.clone();
        let cost = Cost::of_ids(attendance.producers.len());
        let find = move |_: &_| {
            let silent = attendance.producers.iter().filter(|(_, heard)| heard.at <= silent_since);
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
