//! A cache of the answers that depend on a generation alone, so that each is made once for all who
//! ask.

use std::sync::{Arc, Weak};

use futures_util::future::{BoxFuture, FutureExt};
use hashbrown::HashMap;
use moka::future::Cache;
use parking_lot::Mutex;

use super::budget::BudgetedBytes;
use super::problem::Problem;
use super::representation::{Checksum, Content, Representation};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum AnswerKind {
    Document,
    Table,
    CompressedTable,
    Producers,
    Report,
    Traffic,
}

/// A key names a generation by its digest, because a restore from a backup may reuse its number.
pub type Key = (String, AnswerKind);

pub struct AnswerCache {
    kept: Cache<Key, Representation>,
    /// The cache may evict a large answer while a client is still being sent it. This map finds
    /// such an answer again, so that no second copy is made.
    in_flight: Mutex<HashMap<Key, (Weak<BudgetedBytes>, Checksum)>>,
}

impl AnswerCache {
    pub fn new(bytes: u64) -> Self {
        const ENTRY_OVERHEAD_BYTES: usize = 512;
        let weigh = |_: &_, answer: &Representation| {
            let length = match &answer.content {
                Content::Small(bytes) => bytes.len(),
                Content::Budgeted(parts) => parts.len(),
            };
            (length + ENTRY_OVERHEAD_BYTES).try_into().unwrap_or(u32::MAX)
        };
        Self {
            kept: Cache::builder().max_capacity(bytes).weigher(weigh).build(),
            in_flight: Mutex::default(),
        }
    }

    /// Returns the answer for `key`. Requests that miss at the same time share one `make`, and the others are never polled.
    pub async fn get_or_make(
        &self,
        key: Key,
        make: BoxFuture<'_, Result<Representation, Problem>>,
    ) -> Result<Representation, Problem> {
        let on_miss = async {
            if let Some(answer) = self.being_sent(&key) {
                return Ok(answer);
            }
            // Evictions are deferred. They run now, so that evicted answers give back their budget.
            self.kept.run_pending_tasks().await;
            let answer = make.await?;
            self.track(key.clone(), &answer);
            Ok(answer)
        };
        self.kept.try_get_with_by_ref(&key, on_miss).boxed().await.map_err(Arc::unwrap_or_clone)
    }

    fn being_sent(&self, key: &Key) -> Option<Representation> {
        let (parts, checksum) = self.in_flight.lock().get(key).cloned()?;
        Some(Representation { content: Content::Budgeted(parts.upgrade()?), checksum })
    }

    fn track(&self, key: Key, answer: &Representation) {
        const LARGE_BYTES: usize = 1 << 20;
        if let Content::Budgeted(parts) = &answer.content
            && parts.len() >= LARGE_BYTES
        {
            let mut in_flight = self.in_flight.lock();
            in_flight.retain(|_, (parts, _)| parts.strong_count() > 0);
            in_flight.insert(key, (Arc::downgrade(parts), answer.checksum));
        }
    }
}
