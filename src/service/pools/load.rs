//! Turns stored rows into snapshots: each pool's head, and old versions on demand. It also commits
//! and publishes this replica's own writes, which need no loading.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::slot::{Fault, PoolState, Slot};
use super::{At, Pools};
use crate::pool::PoolName;
use crate::service::{Cost, Error, Snapshot};
use crate::store::{self, Commit, Head, Lane, Record, Replayed, State, Version};

impl Pools {
    /// Loads the head that was last polled, and returns the pool's state after that.
    pub(super) async fn catch_up(&'static self, slot: Arc<Slot>) -> Result<Arc<PoolState>, Error> {
        if slot.is_behind() {
            // Others wait for this load too, so it must not end when our client leaves.
            let slot = slot.clone();
            tokio::spawn(async move { self.load_head(&slot).await }).await??;
        }
        Ok(slot.held.load_full())
    }

    pub(super) async fn load_head(&self, slot: &Slot) -> Result<(), Error> {
        let arrived = Instant::now();
        let mut last = slot.loading.lock().await;
        if !slot.needs_loading() {
            return Ok(());
        }
        last.failure.check(arrived)?;
        if last.began > Some(arrived) {
            return Ok(());
        }
        let (began, held) = (Instant::now(), slot.held.load_full());
        match self.advance_past_restore(slot, &held).await {
            Ok(state) => {
                log_fault(&slot.name, &held, &state);
                slot.publish(state);
                last.began = Some(began);
                last.failure.clear();
                Ok(())
            }
            Err(error) => {
                if !last.failure.is_recorded() {
                    tracing::error!(pool = %slot.name, %error, "this pool is stale here until it can be loaded");
                }
                last.failure.record(error.clone());
                Err(error)
            }
        }
    }

    /// Makes the state for `head`, which has a fault if its rows are bad. An error means that the
    /// database itself failed.
    pub(super) async fn advance(
        &self,
        pool: &PoolName,
        held: &PoolState,
        head: Option<Head>,
    ) -> Result<PoolState, Error> {
        let began = Instant::now();
        let newest = match &head {
            Some(head) => head.version.max(head.last_row),
            None => self.store.last_row(pool).await?,
        };
        let base = match &held.snapshot {
            Some(ours) if self.store.has(pool, ours.version(), &ours.state.digest).await? => {
                Some(ours)
            }
            _ => None,
        };
        let (readable, mut cause) = self.load_readable(pool, base, newest).await?;
        if newest == 0 {
            cause = Some(Error::Vanished(pool.clone()));
        } else if cause.is_none()
            && !readable.as_ref().zip(head.as_ref()).is_some_and(|(it, head)| it.state.is_at(head))
        {
            cause = Some(store::Error::head_mismatch(pool, newest).into());
        }

        let Some(cause) = cause else {
            let is_another_history = held.snapshot.is_some() && base.is_none();
            if is_another_history {
                tracing::warn!(%pool, "the database holds another history of this pool; dropping ours");
            }
            let lineage = held.lineage + u64::from(base.is_none());
            return Ok(PoolState { head, lineage, snapshot: readable, fault: None });
        };
        // If the database's history is damaged, the snapshot in memory is better than an older one.
        let snapshot = match base {
            Some(_) => readable,
            None => held.snapshot.clone().or(readable),
        };
        let retry_at = Instant::now() + Duration::from_secs(1).max(10 * began.elapsed());
        Ok(PoolState {
            head,
            lineage: held.lineage,
            snapshot,
            fault: Some(Fault { cause, retry_at }),
        })
    }

    /// Returns the newest snapshot up to `version` that can be read, and the reason if that is an
    /// earlier one.
    async fn load_readable(
        &self,
        pool: &PoolName,
        base: Option<&Arc<Snapshot>>,
        mut version: Version,
    ) -> Result<(Option<Arc<Snapshot>>, Option<Error>), Error> {
        /// Each attempt may read two checkpoints' worth.
        const ATTEMPTS: usize = 16;
        let mut cause = None;
        for _ in 0..ATTEMPTS {
            if version <= base.map_or(0, |base| base.version()) {
                break;
            }
            let error = match self.load(Lane::Follow, pool, base, version).await {
                Ok(snapshot) => return Ok((Some(snapshot), cause)),
                Err(Error::Store(error)) => error,
                Err(error) => return Err(error),
            };
            let Some(mut bad) = error.bad_version() else { return Err(error.into()) };
            if matches!(error, store::Error::TooNew { .. }) {
                bad = self.store.first_too_new(pool).await?.unwrap_or(bad);
            }
            version = bad.min(version) - 1;
            cause.get_or_insert(error.into());
        }
        Ok((base.cloned(), cause))
    }

    /// Loads a version once for all who ask, and keeps it while there is room.
    pub(super) async fn old_version(
        &'static self,
        pool: &PoolName,
        lineage: u64,
        version: Version,
    ) -> Result<Arc<Snapshot>, Error> {
        let load = self.load(Lane::Read, pool, None, version);
        let loaded = self.old_versions.get_or_load((pool.clone(), lineage, version), load).await;
        // It may have been pruned since the last poll.
        if loaded.as_ref().is_err_and(Error::is_damage) {
            self.confirm(pool).await?;
            self.check_not_pruned(pool, version)?;
        }
        loaded
    }

    /// Returns a version for a caller that goes through many in order. It is not kept, so that it
    /// displaces none that clients ask for.
    pub(in crate::service) async fn in_passing(
        &self,
        pool: &PoolName,
        earlier: Option<&Arc<Snapshot>>,
        version: Version,
    ) -> Result<Arc<Snapshot>, Error> {
        match self.in_memory(pool, At::Pinned(version)) {
            Some(newest) => Ok(newest.snapshot),
            None => self.load(Lane::Read, pool, earlier, version).await,
        }
    }

    /// Reads a version that the pool is known to have, from an earlier one if that is quicker.
    async fn load(
        &self,
        lane: Lane,
        pool: &PoolName,
        base: Option<&Arc<Snapshot>>,
        version: Version,
    ) -> Result<Arc<Snapshot>, Error> {
        let span =
            self.store.span_to(lane, pool, base.map_or(0, |base| base.version()), version).await?;
        let cost = Cost::of_bytes(span.bytes).max(base.map(|base| base.cost()).unwrap_or_default());
        let is_for_a_request = matches!(lane, Lane::Read);
        let is_large = is_for_a_request && !cost.is_small();
        let _admission = is_large.then(|| self.old_versions.admit_large_load()).transpose()?;
        // No row is fetched until a worker is free to take it.
        let worker =
            if is_for_a_request { &self.workers } else { &self.following }.reserve(cost).await;
        let records = self.store.rows(lane, pool, span).await?;
        // Where the rows start at a checkpoint, there may be breaks among those that were skipped.
        let parent = records.first().map(|first| first.entry.parent_version());
        let breaks = match parent == Some(base.map_or(0, |base| base.version())) {
            true => None,
            false => Some(self.store.breaks(lane, pool, version).await?),
        };
        let (pool, base) = (pool.clone(), base.cloned());
        let replay = move |_: &_| {
            let replayed = State::replay(base.as_ref().map(|base| &base.state), &records)?;
            drop(records);
            let Replayed { mut state, diff } =
                replayed.ok_or_else(|| store::Error::missing(&pool, version))?;
            state.breaks = breaks.map_or(state.breaks, Arc::new);
            Ok(Arc::new(Snapshot::new(pool, state, base.as_deref().zip(diff.as_ref()))))
        };
        worker.run(replay).await
    }

    /// Commits the rows that lead to `snapshot`, and makes it the pool's newest without loading
    /// them.
    pub(in crate::service) async fn commit(
        &self,
        records: &[Record],
        snapshot: Snapshot,
    ) -> Result<Commit, Error> {
        let pool = snapshot.pool.clone();
        let known = self.slot(&pool);
        let loading = match &known {
            Some(slot) => Some(slot.loading.lock().await),
            None => None,
        };
        let commit = self.store.commit(records).await?;
        if commit != Commit::Stored {
            return Ok(commit);
        }
        self.add_slots([&pool]);
        let slot = self.slots.load()[&pool].clone();
        let _loading = match loading {
            Some(loading) => loading,
            None => slot.loading.lock().await,
        };
        let held = slot.held.load_full();
        let head = snapshot.state.head(held.first_kept());
        // A new pool had no lock to hold, so the follower may have got here first, or further.
        if known.is_some() || held.snapshot.is_none() {
            slot.observe_own(head.clone());
            let lineage = held.lineage + u64::from(held.fault.is_some());
            slot.publish(PoolState {
                head: Some(head),
                lineage,
                snapshot: Some(snapshot.into()),
                fault: None,
            });
        }
        Ok(commit)
    }
}

/// Says once why a pool is stale, and once that it no longer is.
fn log_fault(pool: &PoolName, before: &PoolState, after: &PoolState) {
    let [before, after] =
        [before, after].map(|state| state.fault.as_ref().map(|fault| &fault.cause));
    let kind = |cause: &Error| match cause {
        // Every write by a newer replica would name another version.
        Error::Store(store::Error::TooNew { .. }) => String::new(),
        other => other.to_string(),
    };
    match after {
        _ if before.map(kind) == after.map(kind) => {}
        Some(error) => {
            tracing::error!(%pool, %error, "this pool is stale here, and cannot be written")
        }
        None => tracing::info!(%pool, "this pool can be read again"),
    }
}
