//! Tells the server which list this producer runs. A check-in that cannot be sent stops nothing.

use std::cell::Cell;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Serialize;
use tokio::sync::watch;
use tokio::time::timeout;

use super::backoff::Backoff;
use super::list::List;
use super::source::Source;
use crate::cli::shared::client::Failure;
use crate::cli::shared::client::mirrors::CheckInReceipt;
use crate::cli::shared::terminal::{self, WarnOnce};

/// The server says how often to repeat a check-in, and the agent keeps that within these bounds.
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Clone, Default, Serialize)]
pub struct CheckIn {
    /// A check-in without a version only says that the watcher runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    machine: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    uptime_ms: Option<u128>,
    /// The list is not sent. It tells a new list from a new version of the same one.
    #[serde(skip)]
    list: Vec<u8>,
}

impl CheckIn {
    /// Returns `None` if the list's version is unknown, because no server has confirmed it yet.
    pub fn new<T>(list: &List, outcome: &Result<T>) -> Option<Self> {
        let error = outcome.as_ref().err().map(|error| format!("{error:#}"));
        Some(Self {
            version: Some(list.version?),
            error,
            list: list.bytes.clone(),
            ..Self::default()
        })
    }

    pub fn sign_of_life() -> Self {
        Self { uptime_ms: Some(0), ..Self::default() }
    }

    pub async fn send(&self, source: &Arc<Source>) -> Result<CheckInReceipt, Failure> {
        let answer = source.check_in(serde_json::to_vec(self).unwrap_or_default()).await?;
        serde_json::from_slice(&answer).map_err(|error| Failure::Outage(error.to_string()))
    }
}

/// Holds a watcher's latest check-in, for the loop that sends it.
pub struct Outbox {
    latest: watch::Sender<CheckIn>,
    /// The next check-in that is posted goes out at once, even if it says nothing new.
    is_urgent: Cell<bool>,
    /// Only a watcher that enrols names its machine.
    machine: Option<String>,
    started: Instant,
}

impl Outbox {
    pub fn new(machine: Option<String>) -> Self {
        Self {
            latest: watch::Sender::default(),
            is_urgent: false.into(),
            machine,
            started: Instant::now(),
        }
    }

    /// Replaces the check-in. It is sent at once if its list or its error is new. A later version
    /// of the same list waits for the next repeat.
    pub fn post<T>(&self, list: &List, outcome: &Result<T>) {
        let Some(new) = CheckIn::new(list, outcome) else { return };
        self.latest.send_if_modified(|latest| {
            let is_repeat = latest.list == new.list && latest.error == new.error;
            *latest = new;
            self.is_urgent.take() || !is_repeat
        });
    }

    /// Makes the next post go out at once, because the server may have lost track of this producer.
    pub fn hurry(&self) {
        self.is_urgent.set(true);
    }

    /// Sends the latest check-in whenever it changes, and repeats it as often as the server asks.
    /// It starts before there is a list to report, so that a slow first command does not cost the
    /// lease.
    pub async fn keep_sending(&self, source: &Arc<Source>) -> Infallible {
        let mut latest = self.latest.subscribe();
        let mut backoff = Backoff::new(Duration::from_millis(250), LONGEST_INTERVAL / 4);
        let (mut warnings, mut rival) = (WarnOnce::default(), None);
        let (mut interval, mut pause) = (LONGEST_INTERVAL, SHORTEST_INTERVAL);
        loop {
            let _ = timeout(pause, latest.changed()).await;
            let check_in = CheckIn {
                machine: self.machine.clone(),
                uptime_ms: Some(self.started.elapsed().as_millis()),
                ..latest.borrow_and_update().clone()
            };
            pause = match check_in.send(source).await {
                Ok(CheckInReceipt { repeat_seconds, clash }) => {
                    warnings.recover("check-ins get through again");
                    backoff.reset();
                    report_clash(std::mem::replace(&mut rival, clash), &rival, source);
                    let asked_for = Duration::try_from_secs_f64(repeat_seconds);
                    interval = asked_for
                        .unwrap_or(LONGEST_INTERVAL)
                        .clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL);
                    interval.min(self.pause_while_young())
                }
                Err(failure) => {
                    warnings
                        .warn("check-in", format_args!("cannot check in: {failure}; trying again"));
                    backoff.next_pause().min(interval / 2)
                }
            };
        }
    }

    /// A new watcher checks in after 2, 4, 8 s and so on, to learn soon if its name is taken.
    fn pause_while_young(&self) -> Duration {
        match self.machine {
            Some(_) => self.started.elapsed().max(2 * SHORTEST_INTERVAL),
            None => LONGEST_INTERVAL,
        }
    }
}

fn report_clash(before: Option<String>, now: &Option<String>, source: &Source) {
    match now {
        _ if before == *now => {}
        Some(rival) => terminal::warning(format_args!(
            "name clash: another machine, {rival}, runs under this id too; \
             give each an id of its own, or stop one"
        )),
        None => {
            terminal::note("the name clash is over");
            // The pool may have the other machine's zone, weight and address.
            source.enrol_again();
        }
    }
}
