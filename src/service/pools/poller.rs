//! Takes requests for a poll of the database, and knows how long the last one can be trusted.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use crate::pool::PoolName;
use crate::service::Error;

/// A poll that takes longer breaks the promise of being at most a second behind.
const PATIENCE: Duration = Duration::from_millis(600);

/// A shorter gap between polls makes no producer miss a check-in.
const SHORTEST_OUTAGE: Duration = Duration::from_secs(10);

pub struct PollRequest {
    /// Without a pool, the request is for all.
    pub pool: Option<PoolName>,
    pub arrived: Instant,
    reply: Option<oneshot::Sender<Result<(), Error>>>,
}

impl PollRequest {
    pub fn answer(&mut self, result: Result<(), Error>) {
        if let Some(reply) = self.reply.take() {
            let _ = reply.send(result);
        }
    }
}

pub struct Poller {
    requests: mpsc::UnboundedSender<PollRequest>,
    pub interval: Duration,
    started: Instant,
    /// The last poll is trusted until this many milliseconds after `started`. Trust runs out by
    /// itself, so that even a process that was frozen knows it at its first request.
    trusted_until: AtomicU64,
    /// Polls have succeeded without an outage from the first of these times to the second.
    in_touch: Mutex<(Instant, Instant)>,
}

impl Poller {
    pub fn new(interval: Duration) -> (Self, mpsc::UnboundedReceiver<PollRequest>) {
        let (requests, receiver) = mpsc::unbounded_channel();
        let started = Instant::now();
        let in_touch = Mutex::new((started, started));
        (Self { requests, interval, started, trusted_until: 0.into(), in_touch }, receiver)
    }

    pub fn hint(&self, pool: Option<PoolName>) {
        let _ = self.requests.send(PollRequest { pool, arrived: Instant::now(), reply: None });
    }

    /// Waits for the next poll to start, and to end. All who ask before then share it.
    pub async fn next_poll(&self, pool: Option<PoolName>) -> Result<(), Error> {
        let (reply, answer) = oneshot::channel();
        let _ =
            self.requests.send(PollRequest { pool, arrived: Instant::now(), reply: Some(reply) });
        answer.await.unwrap_or_else(|_| Err(Error::outage("the server is stopping")))
    }

    /// Tells whether the last poll of all pools succeeded, and is recent.
    pub fn is_trusted(&self) -> bool {
        self.millis(Instant::now()) < self.trusted_until.load(Relaxed)
    }

    /// Notes that a poll of all pools, which began when it was `asked`, has succeeded.
    pub fn trust(&self, asked: Instant) {
        let (since, until) = &mut *self.in_touch.lock();
        if asked - std::mem::replace(until, asked) > self.interval + SHORTEST_OUTAGE {
            *since = asked;
        }
        self.trusted_until.store(self.millis(asked + self.interval + PATIENCE), Relaxed);
    }

    pub fn in_touch_for(&self) -> Duration {
        self.in_touch.lock().0.elapsed()
    }

    pub fn distrust(&self) {
        self.trusted_until.store(0, Relaxed);
    }

    fn millis(&self, moment: Instant) -> u64 {
        (moment - self.started).as_millis() as u64
    }
}
