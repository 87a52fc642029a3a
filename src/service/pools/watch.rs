//! Lets a request wait until a topic of a pool changes.

use std::sync::Arc;

use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use super::Pools;
use super::slot::Slot;
use crate::pool::PoolName;
use crate::service::Topic;

pub struct Watcher {
    pools: &'static Pools,
    slot: Arc<Slot>,
    topic: Topic,
    /// The receiver is there until the watcher is dropped.
    channel: Option<watch::Receiver<()>>,
}

impl Pools {
    /// Starts to watch a pool that is known. Any change that is published after this call is noticed.
    pub fn watch(&'static self, pool: &PoolName, topic: Topic) -> Option<Watcher> {
        let slot = self.slot(pool)?;
        let channel = slot.subscribers.subscribe(topic.clone());
        self.watchers.inc();
        Some(Watcher { pools: self, slot, topic, channel: Some(channel) })
    }
}

impl Watcher {
    /// Waits for a change, and tells whether it came before the deadline and before a shutdown.
    pub async fn changed_before(&mut self, deadline: Instant) -> bool {
        let Some(channel) = &mut self.channel else { return false };
        let changed = self.pools.shutdown.run_until_cancelled(channel.changed());
        matches!(timeout_at(deadline, changed).await, Ok(Some(Ok(()))))
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.pools.watchers.dec();
        self.channel = None;
        self.slot.subscribers.prune(&self.topic);
    }
}
