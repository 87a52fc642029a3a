//! Asks the database for the pools' heads: on a timer, on a hint, and whenever a request must be sure.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use futures_util::future::try_join_all;
use hashbrown::{HashMap, HashSet};
use tokio::sync::mpsc;
use tokio::time::timeout_at;

use super::Pools;
use super::poller::PollRequest;
use super::slot::{PoolState, Slot};
use crate::pool::PoolName;
use crate::service::Error;
use crate::store::{self, LastFailure};

/// For more pools than this, one query for all is quicker.
const FEW: usize = 8;

impl Pools {
    /// Returns the pool as the database has it now, or with the fault that keeps this replica from
    /// that.
    pub(in crate::service) async fn confirm(
        &'static self,
        pool: &PoolName,
    ) -> Result<Option<Arc<PoolState>>, Error> {
        self.poller.next_poll(Some(pool.clone())).await?;
        match self.slot(pool) {
            Some(slot) => self.catch_up(slot).await.map(Some),
            None => Ok(None),
        }
    }

    pub async fn confirm_all(&'static self) -> Result<(), Error> {
        self.poller.next_poll(None).await?;
        let behind = self.all_slots().into_iter().filter(|slot| slot.is_behind());
        try_join_all(behind.map(|slot| self.catch_up(slot))).await.map(drop)
    }

    /// Polls for as long as the process lives. It outlives a shutdown, for the sake of the requests
    /// that are still finishing.
    pub(super) async fn follow(
        &'static self,
        mut requests: mpsc::UnboundedReceiver<PollRequest>,
    ) -> Infallible {
        let (mut full_poll_due, mut failure) = (Instant::now(), LastFailure::default());
        loop {
            let mut waiting = Vec::new();
            let _ = timeout_at(full_poll_due.into(), requests.recv_many(&mut waiting, usize::MAX))
                .await;
            waiting.retain_mut(|request| match failure.check(request.arrived) {
                Ok(()) => true,
                Err(error) => {
                    request.answer(Err(error));
                    false
                }
            });
            let is_full_poll_due = Instant::now() >= full_poll_due;
            if waiting.is_empty() && !is_full_poll_due {
                continue;
            }
            let only = few_pools(&waiting).filter(|_| !is_full_poll_due && !failure.is_recorded());
            if only.is_none() {
                full_poll_due = Instant::now() + self.poller.interval;
            }
            let result = self.poll_and_load(only.as_deref(), &mut failure).await;
            waiting.iter_mut().for_each(|request| request.answer(result.clone()));
        }
    }

    /// Polls, and starts to load what is new. It logs when an outage begins and when it ends.
    async fn poll_and_load(
        &'static self,
        only: Option<&[PoolName]>,
        failure: &mut LastFailure<Error>,
    ) -> Result<(), Error> {
        match self.poll(only).await {
            Ok(outdated) => {
                if failure.is_recorded() {
                    tracing::info!("the database is back");
                }
                failure.clear();
                outdated.iter().for_each(|slot| self.load_unasked(slot));
                Ok(())
            }
            Err(error) => {
                if !failure.is_recorded() && !self.shutdown.is_cancelled() {
                    tracing::error!(%error, "answering from memory");
                }
                failure.record(error.clone());
                Err(error)
            }
        }
    }

    /// Polls some pools or all, and returns those of them that need loading.
    pub(super) async fn poll(&self, only: Option<&[PoolName]>) -> Result<Vec<Arc<Slot>>, Error> {
        let (poller, asked) = (&self.poller, Instant::now());
        let heads = self.store.heads(only).await.map_err(|error| {
            poller.distrust();
            match error {
                store::Error::Unavailable(_) => error.into(),
                _ => Error::outage(&error.to_string()),
            }
        })?;
        let mut heads = HashMap::<_, _>::from_iter(heads);
        self.add_slots(heads.keys());
        let mut slots = match only {
            Some(pools) => pools.iter().filter_map(|pool| self.slot(pool)).collect(),
            None => self.all_slots(),
        };
        slots.iter().for_each(|slot| slot.observe(heads.remove(&slot.name), asked));
        if only.is_none() {
            poller.trust(asked);
        }
        slots.retain(|slot| slot.needs_loading());
        Ok(slots)
    }

    fn load_unasked(&'static self, slot: &Arc<Slot>) {
        if slot.is_followed.swap(true, SeqCst) {
            return;
        }
        let slot = slot.clone();
        tokio::spawn(async move {
            let has_failed = self.load_head(&slot).await.is_err();
            slot.is_followed.store(false, SeqCst);
            // A hint that came during the load was ignored, so the slot is looked at again.
            if !has_failed && slot.is_behind() {
                self.load_unasked(&slot);
            }
        });
    }
}

/// Returns the pools that the requests name, unless one query for all pools would serve them better.
fn few_pools(requests: &[PollRequest]) -> Option<Vec<PoolName>> {
    let named: HashSet<_> =
        requests.iter().map(|request| request.pool.clone()).collect::<Option<_>>()?;
    (named.len() <= FEW).then(|| Vec::from_iter(named))
}
