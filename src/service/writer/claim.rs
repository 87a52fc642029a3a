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
/// A replica that dies with a claim keeps the others waiting for at most this long.
const LONGEST: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_millis(15);

pub struct Claim<'a> {
    store: &'a Store,
    pool: &'a PoolName,
    /// The claim lasts this long unless it is renewed. It is `None` while this replica does not have
    /// it.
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

    /// Renews the claim, if this replica has it, until `work` is done.
    pub async fn keep_during<T>(&self, work: impl Future<Output = T>) -> T {
        let Some(term) = self.term else { return work.await };
        let mut work = pin!(work);
        loop {
            match timeout(term / 3, &mut work).await {
                Ok(result) => return result,
                // If the claim lapses, the commit finds out.
                Err(_) => drop(self.store.claim(self.pool, term).await),
            }
        }
    }

    /// Notes that a commit has ended the claim.
    pub fn forget(&mut self) {
        self.term = None;
    }

    pub async fn release(self) {
        if self.term.is_some() {
            let _ = self.store.claim(self.pool, Duration::ZERO).await;
        }
    }
}
