//! Lets a server that starts wait for a database that is away.

use std::time::Duration;

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::Error;

const RETRY_PAUSE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Patience {
    waiting: CancellationToken,
}

impl Patience {
    /// Repeats one stage of the start for as long as it meets an outage.
    pub async fn insist<T, F: Future<Output = Result<T, Error>>>(
        &self,
        stage: impl Fn() -> F,
    ) -> Result<T, Error> {
        loop {
            match stage().await {
                Err(error) if error.is_outage() => self.begin_to_wait(&error),
                result => return result,
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    /// Says why the server waits, unless that has been said.
    pub fn begin_to_wait(&self, error: &Error) {
        if !self.waiting.is_cancelled() {
            tracing::error!(%error, "waiting for the database; requests get a 503 until it answers");
            self.waiting.cancel();
        }
    }

    /// Completes once the server has had to wait.
    pub async fn is_waiting(&self) {
        self.waiting.cancelled().await;
    }
}
