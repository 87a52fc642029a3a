//! A replica's claim on the next turn to write a pool. Without it, a write that is slow to plan
//! would lose every race against a stream of quick ones.
//!
//! A claim only makes things fair. What keeps them right is that a commit names its parent.

use std::time::Duration;

use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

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
        let is_done = CancellationToken::new();
        let work = async {
            let _on_return = is_done.drop_guard_ref();
            work.await
        };
        let renewals = async {
            while timeout(term / 3, is_done.cancelled()).await.is_err() {
                // If the claim lapses, the commit finds out.
                let _ = self.store.claim(self.pool, term).await;
            }
        };
        // Both are polled together, because a renewal may wait for a connection that the work has.
        tokio::join!(work, renewals).0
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

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;
    use crate::store::Opening;

    #[tokio::test]
    async fn a_renewal_does_not_block_work_that_writes_to_the_database() {
        let folder = tempfile::tempdir().unwrap();
        let url = format!("sqlite://{}/allot.db", folder.path().display());
        let store = Store::open(url.parse().unwrap(), Opening::Write).await.unwrap();
        let [pool, other]: [PoolName; 2] = ["pool", "other"].map(|name| name.parse().unwrap());
        let mut claim = Claim::new(&store, &pool);
        claim.take(Duration::ZERO).await.unwrap();

        // SQLite has one connection for writes, and this work has it when each renewal is due.
        let work = async {
            let began = Instant::now();
            while began.elapsed() < SHORTEST {
                store.claim(&other, SHORTEST).await.unwrap();
            }
        };
        timeout(Duration::from_secs(60), claim.keep_during(work)).await.expect("a deadlock");
    }
}
