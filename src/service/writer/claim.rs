//! A replica's claim on the next turn to write a pool. Without it, a write that is slow to plan
//! would lose every race against a stream of quick ones.
//!
//! A claim only makes things fair. What keeps them right is that a commit names its parent.

use std::pin::pin;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use crate::pool::PoolName;
use crate::service::Error;
use crate::store::Store;

const SHORTEST: Duration = Duration::from_millis(250);
/// How long a replica that dies with a claim can keep the others waiting.
const LONGEST: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_millis(15);

pub struct Claim<'a> {
    store: &'a Store,
    pool: &'a PoolName,
    /// How long it lasts unless it is renewed; `None` if we do not have it.
    term: Option<Duration>,
}

impl<'a> Claim<'a> {
    pub fn new(store: &'a Store, pool: &'a PoolName) -> Self {
        Self { store, pool, term: None }
    }

    /// Waits for the claim. `planning` is how long the last attempt took.
    pub async fn take(&mut self, planning: Duration) -> Result<(), Error> {
        let term = (4 * planning).clamp(SHORTEST, LONGEST);
        while !self.store.claim(self.pool, term).await? {
            sleep(RETRY).await;
        }
        self.term = Some(term);
        Ok(())
    }

    pub async fn keep_during<T>(&self, work: impl Future<Output = T>) -> T {
        let Some(term) = self.term else { return work.await };
        let mut work = pin!(work);
        loop {
            match timeout(term / 3, &mut work).await {
                Ok(result) => return result,
                // If it lapses, the commit finds out.
                Err(_) => drop(self.store.claim(self.pool, term).await),
            }
        }
    }

    /// A commit has ended it.
    pub fn forget(&mut self) {
        self.term = None;
    }

    pub async fn release(self) {
        if self.term.is_some() {
            let _ = self.store.claim(self.pool, Duration::ZERO).await;
        }
    }
}
