//! Makes the generation `restore` for each pool whose database has gone back. No request ever sees
//! such a pool without it.

use std::sync::Arc;
use std::time::Instant;

use futures_util::{StreamExt, TryStreamExt, stream};

use super::Pools;
use super::slot::{PoolState, Slot};
use crate::service::{Error, Snapshot};
use crate::store::{Commit, Record, RecordBatch};

impl Pools {
    /// Makes the state for the polled head, after the restore that it may need.
    pub(super) async fn advance_past_restore(
        &self,
        slot: &Slot,
        held: &PoolState,
    ) -> Result<PoolState, Error> {
        /// A second attempt is needed only if another replica writes at the same moment.
        const ATTEMPTS: usize = 8;
        let pool = &slot.name;
        let mut state = self.advance(pool, held, slot.polled_head()).await?;
        let lost = held.snapshot.as_ref().filter(|_| state.lineage != held.lineage);
        let lost = lost.map(|snapshot| snapshot.version());
        for _ in 0..ATTEMPTS {
            let Some(parent) = state.lacking_a_restore(lost) else { return Ok(state) };
            let now = self.store.now().await?;
            let (record, _) = RecordBatch::restore(pool, Some(parent), lost.unwrap_or(0), now);
            self.commit_restores(&[record]).await?;
            let asked = Instant::now();
            let mut heads = self.store.heads(Some(std::slice::from_ref(pool))).await?;
            slot.observe(heads.pop().map(|(_, head)| head), asked);
            state = self.advance(pool, &state, slot.polled_head()).await?;
        }
        Err(Error::outage("it was restored, and that cannot be recorded yet"))
    }

    /// Loads the restored pools at start-up, with one commit for many. Those that are damaged, or
    /// that another replica gets to first, are left to be loaded one by one.
    pub(super) async fn load_restored(&self, at_once: usize) -> Result<(), Error> {
        const POOLS_PER_COMMIT: usize = 200;
        let mut slots = self.all_slots();
        slots.retain(|slot| slot.polled_head().is_some_and(|head| head.is_restored));
        slots.sort_by(|a, b| a.name.cmp(&b.name));
        let commits = stream::iter(slots).chunks(POOLS_PER_COMMIT);
        let commits = commits.map(|slots| self.restore_together(slots));
        commits.buffer_unordered(at_once).try_collect().await
    }

    async fn restore_together(&self, slots: Vec<Arc<Slot>>) -> Result<(), Error> {
        let (now, nothing) = (self.store.now().await?, PoolState::default());
        let (mut records, mut restored) = (Vec::new(), Vec::new());
        for slot in slots {
            let loaded = self.advance(&slot.name, &nothing, slot.polled_head()).await?;
            let Some(parent) = loaded.lacking_a_restore(None) else { continue };
            let (record, state) = RecordBatch::restore(&slot.name, Some(parent), 0, now);
            records.push(record);
            restored.push((slot, loaded.lineage, state.head(loaded.first_kept()), state));
        }
        if self.commit_restores(&records).await? != Commit::Stored {
            return Ok(());
        }
        for (slot, lineage, head, state) in restored {
            let _loading = slot.loading.lock().await;
            let snapshot = Some(Snapshot::new(slot.name.clone(), state, None).into());
            slot.observe_own(head.clone());
            slot.publish(PoolState { head: Some(head), lineage, snapshot, fault: None });
        }
        Ok(())
    }

    async fn commit_restores(&self, records: &[Record]) -> Result<Commit, Error> {
        let commit = self.store.commit_restores(records).await?;
        for Record { entry, .. } in records.iter().filter(|_| commit == Commit::Stored) {
            let (pool, to, version) = (&entry.pool, entry.parent_version(), entry.version);
            tracing::warn!(%pool, to, version, "the database was restored; skipping the versions that it may have lost");
        }
        Ok(commit)
    }
}
