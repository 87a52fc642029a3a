//! Requests that wait for a change, by what they wait for.

use std::sync::{Arc, Mutex};

use hashbrown::HashMap;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use super::{Pools, Slot};
use crate::pool::PoolName;
use crate::service::Topic;
use crate::sync::lock;

/// One for each topic that somebody waits for.
#[derive(Default)]
pub struct Bells(Mutex<HashMap<Topic, watch::Sender<()>>>);

impl Bells {
    /// `None` rings them all.
    pub fn ring(&self, topics: Option<&[Topic]>) {
        let bells = lock(&self.0);
        match topics {
            Some(topics) => {
                topics.iter().filter_map(|it| bells.get(it)).for_each(|it| it.send_replace(()))
            }
            None => bells.values().for_each(|bell| bell.send_replace(())),
        }
    }
}

pub struct Watcher {
    pools: &'static Pools,
    slot: Arc<Slot>,
    topic: Topic,
    /// It is there until the watcher is dropped.
    bell: Option<watch::Receiver<()>>,
}

impl Pools {
    /// Starts to watch a pool that is known. Any change that is published after this call is noticed.
    pub fn watch(&'static self, pool: &PoolName, topic: Topic) -> Option<Watcher> {
        let slot = self.slot(pool)?;
        let bell = lock(&slot.bells.0).entry(topic.clone()).or_default().subscribe();
        self.watchers.inc();
        Some(Watcher { pools: self, slot, topic, bell: Some(bell) })
    }
}

impl Watcher {
    /// Whether a change came before the deadline and before shutdown.
    pub async fn changed_before(&mut self, deadline: Instant) -> bool {
        let Some(bell) = &mut self.bell else { return false };
        let changed = self.pools.shutdown.run_until_cancelled(bell.changed());
        matches!(timeout_at(deadline, changed).await, Ok(Some(Ok(()))))
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.pools.watchers.dec();
        self.bell = None;
        let mut bells = lock(&self.slot.bells.0);
        if bells.get(&self.topic).is_some_and(watch::Sender::is_closed) {
            bells.remove(&self.topic);
        }
    }
}
