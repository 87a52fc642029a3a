//! Keeps each pool's stored [`ListSummary`] close to the end of its history.

use std::sync::Arc;

use hashbrown::HashMap;
use parking_lot::Mutex;

use super::timelines::{Add, ByPool, Timelines, unreachable_head};
use crate::pool::PoolName;
use crate::service::{At, Cost, Error, Snapshot};
use crate::store::{ListSummary, Record};

#[derive(Default)]
pub(super) struct Summaries {
    /// Only a pool that has been asked about has its summary in memory.
    held: ByPool<Option<Arc<ListSummary>>>,
    upkeep: Mutex<HashMap<PoolName, Upkeep>>,
}

#[derive(Default)]
struct Upkeep {
    /// What it costs to read the rows that this replica has written since it last renewed the summary.
    written: usize,
    /// The summary's size when this replica last read or stored it.
    stored: usize,
}

impl Upkeep {
    /// A summary is renewed once the rows after it take this many bytes. So storing it adds little
    /// to the writes, and a short history never gets one.
    fn longest_backlog(&self, snapshot: &Snapshot) -> usize {
        (4 * snapshot.state.checkpoint_size()).max(2 * self.stored).max(1 << 20)
    }
}

impl Summaries {
    fn upkeep<T>(&self, pool: &PoolName, work: impl FnOnce(&mut Upkeep) -> T) -> T {
        work(self.upkeep.lock().entry(pool.clone()).or_default())
    }
}

impl Timelines {
    /// Returns a summary that reaches the pool's newest generation, unless the pool has been pruned.
    pub async fn list_summary(
        &'static self,
        pool: &PoolName,
    ) -> Result<Option<Arc<ListSummary>>, Error> {
        let (pool, held) = (pool.clone(), self.summaries.held.of(pool));
        // Others wait for this too, so it must not end when our client leaves.
        let catch_up = async move {
            let mut held = held.lock().await;
            self.catch_up_summary(&mut held, &pool).await
        };
        tokio::spawn(catch_up).await?
    }

    /// Notes the rows that this replica has committed, and renews the summary if that is due.
    pub fn note_commit(&'static self, pool: &PoolName, records: &[Record]) {
        let Some(newest) = self.pools.in_memory(pool, At::Latest) else { return };
        // After a restore, a producer that has confirmed nothing may run any list at all.
        if !newest.snapshot.state.breaks.restores.is_empty() {
            return;
        }
        self.summaries.upkeep(pool, |upkeep| {
            upkeep.written += records.iter().map(Record::reading_cost).sum::<usize>();
            if upkeep.written >= upkeep.longest_backlog(&newest.snapshot) {
                upkeep.written = 0;
                tokio::spawn(self.renew_summary(pool.clone()));
            }
        });
    }

    async fn renew_summary(&self, pool: PoolName) {
        let held = self.summaries.held.of(&pool);
        let mut held = held.lock().await;
        let was_asked_for = held.is_some();
        if let Err(error) = self.catch_up_summary(&mut held, &pool).await {
            tracing::warn!(%pool, %error, "could not renew the summary of a pool's lists");
        }
        let unwanted = held.take_if(|_| !was_asked_for);
        // Freeing takes time in proportion to the pool.
        tokio::task::spawn_blocking(move || drop(unwanted));
    }

    async fn catch_up_summary(
        &self,
        held: &mut Option<Arc<ListSummary>>,
        pool: &PoolName,
    ) -> Result<Option<Arc<ListSummary>>, Error> {
        const ATTEMPTS: usize = 3;
        let summary = match held {
            Some(summary) => summary,
            None => held.insert(self.stored_summary(pool).await.into()),
        };
        // The stored one may be ahead of this replica.
        self.confirm(pool).await?;
        let add: Add<ListSummary> = Arc::new(ListSummary::add);
        let mut attempts = 0;
        loop {
            let snapshot = self.pools.snapshot(pool, At::Latest).await?;
            if self.pools.first_kept(pool) > 1 {
                *held = None;
                return Ok(None);
            }
            if self.extend(summary, &snapshot, &add).await? {
                // Half will do, or a renewal would be wasted if the pool has grown meanwhile.
                let longest = self.summaries.upkeep(pool, |it| it.longest_backlog(&snapshot));
                if summary.backlog() >= longest / 2 {
                    self.store_summary(summary, pool).await?;
                }
                return Ok(Some(summary.clone()));
            }
            attempts += 1;
            if attempts == ATTEMPTS {
                return Err(unreachable_head(&snapshot));
            }
            *summary = Arc::default();
        }
    }

    /// Returns an empty summary if the stored one cannot be had, since the history can replace it.
    async fn stored_summary(&self, pool: &PoolName) -> ListSummary {
        let stored = self.read_summary(pool).await.unwrap_or_else(|error| {
            tracing::warn!(%pool, %error, "could not read the summary of a pool's lists");
            None
        });
        stored.unwrap_or_default()
    }

    async fn read_summary(&self, pool: &PoolName) -> Result<Option<ListSummary>, Error> {
        let store = &self.pools.store;
        let Some(bytes) = store.list_summary_size(pool).await? else { return Ok(None) };
        self.summaries.upkeep(pool, |upkeep| upkeep.stored = bytes);
        let worker = self.pools.workers.reserve(Cost::of_bytes(bytes)).await;
        let row = store.list_summary(pool, bytes).await?;
        worker.run(move |_| Ok(ListSummary::decode(&row))).await
    }

    async fn store_summary(
        &self,
        summary: &mut Arc<ListSummary>,
        pool: &PoolName,
    ) -> Result<(), Error> {
        let (cost, mut taken) = (Cost::of_ids(summary.producer_count()), std::mem::take(summary));
        let encode = move |_: &_| Ok::<_, Error>((Arc::make_mut(&mut taken).encode(), taken));
        let row;
        (row, *summary) = self.pools.workers.run(cost, encode).await?;
        self.summaries.upkeep(pool, |upkeep| upkeep.stored = row.len());
        // An answer does not depend on this, and a database may be read-only.
        if let Err(error) = self.pools.store.store_list_summary(pool, &row).await {
            tracing::warn!(%pool, %error, "could not store the summary of a pool's lists");
        }
        Ok(())
    }
}
