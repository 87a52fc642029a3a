//! Who waits for which change to one pool.

use hashbrown::HashMap;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::service::Topic;

/// A channel for each topic that somebody waits for.
#[derive(Default)]
pub struct Subscribers(Mutex<HashMap<Topic, watch::Sender<()>>>);

impl Subscribers {
    pub fn subscribe(&self, topic: Topic) -> watch::Receiver<()> {
        self.0.lock().entry(topic).or_default().subscribe()
    }

    /// Drops a topic's channel if nobody waits for it any more.
    pub fn prune(&self, topic: &Topic) {
        let mut channels = self.0.lock();
        if channels.get(topic).is_some_and(watch::Sender::is_closed) {
            channels.remove(topic);
        }
    }

    /// Wakes those who wait for these topics. `None` wakes everyone.
    pub fn wake(&self, topics: Option<&[Topic]>) {
        let channels = self.0.lock();
        let wake = |channel: &watch::Sender<()>| channel.send_replace(());
        match topics {
            Some(topics) => topics.iter().filter_map(|topic| channels.get(topic)).for_each(wake),
            None => channels.values().for_each(wake),
        }
    }
}
