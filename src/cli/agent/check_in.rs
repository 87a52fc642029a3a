//! Tells the server which list this producer runs. A check-in that cannot be sent stops nothing.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use tokio::sync::watch;
use tokio::time::timeout;

use super::backoff::Backoff;
use super::list::List;
use super::source::Source;
use crate::cli::shared::client::Failure;
use crate::cli::shared::client::mirrors::CheckInReceipt;
use crate::cli::shared::terminal::WarnOnce;

/// The server says how often to repeat a check-in, and the agent keeps that within these bounds.
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Clone, Serialize)]
pub struct CheckIn {
    version: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    /// The list is not sent. It tells a new list from a new version of the same one.
    #[serde(skip)]
    list: Vec<u8>,
}

impl CheckIn {
    /// Returns `None` if the list's version is unknown, because no server has confirmed it yet.
    pub fn new<T>(list: &List, outcome: &Result<T>) -> Option<Self> {
        let error = outcome.as_ref().err().map(|error| format!("{error:#}"));
        Some(Self { version: list.version?, error, list: list.bytes.clone() })
    }

    /// Sends the check-in, and returns the time after which to repeat it.
    pub async fn send(&self, source: &Arc<Source>) -> Result<Duration, Failure> {
        let answer = source.check_in(serde_json::to_vec(self).unwrap_or_default()).await?;
        let interval = serde_json::from_slice::<CheckInReceipt>(&answer)
            .ok()
            .and_then(|receipt| Duration::try_from_secs_f64(receipt.repeat_seconds).ok());
        Ok(interval.unwrap_or(LONGEST_INTERVAL).clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL))
    }
}

/// Holds a watcher's latest check-in, for the loop that sends it.
#[derive(Default)]
pub struct Outbox(watch::Sender<Option<CheckIn>>);

impl Outbox {
    /// Replaces the check-in. It is sent at once if its list or its error is new. A later version
    /// of the same list waits for the next repeat.
    pub fn post<T>(&self, list: &List, outcome: &Result<T>) {
        let Some(new) = CheckIn::new(list, outcome) else { return };
        self.0.send_if_modified(|latest| {
            let is_repeat =
                latest.as_ref().is_some_and(|old| old.list == new.list && old.error == new.error);
            *latest = Some(new);
            !is_repeat
        });
    }

    /// Sends the latest check-in whenever it changes, and repeats it as often as the server asks.
    pub async fn keep_sending(&self, source: &Arc<Source>) -> Infallible {
        let mut latest = self.0.subscribe();
        let mut backoff = Backoff::new(Duration::from_millis(250), LONGEST_INTERVAL / 4);
        let mut warnings = WarnOnce::default();
        let mut interval = LONGEST_INTERVAL;
        loop {
            let check_in = latest.borrow_and_update().clone();
            let Some(check_in) = check_in else {
                let _ = latest.changed().await;
                continue;
            };
            let pause = match check_in.send(source).await {
                Ok(asked_for) => {
                    warnings.recover("check-ins get through again");
                    backoff.reset();
                    interval = asked_for;
                    interval
                }
                Err(failure) => {
                    warnings
                        .warn("check-in", format_args!("cannot check in: {failure}; trying again"));
                    backoff.next_pause().min(interval / 2)
                }
            };
            let _ = timeout(pause, latest.changed()).await;
        }
    }
}
