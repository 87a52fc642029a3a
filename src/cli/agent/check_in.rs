//! Tells the server what this producer runs. A check-in that cannot be sent stops nothing.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use tokio::sync::watch;
use tokio::time::timeout;

use super::list::List;
use super::{Job, pauses};
use crate::cli::shared::terminal::{self, Complaints};

#[derive(Clone, Serialize)]
pub struct CheckIn {
    version: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(skip)]
    list: Vec<u8>,
}

impl CheckIn {
    /// `None` for a list that no server has vouched for in this run.
    pub fn of<T>(list: &List, outcome: &Result<T>) -> Option<Self> {
        let error = outcome.as_ref().err().map(|error| format!("{error:#}"));
        Some(Self { version: list.version?, error, list: list.bytes.clone() })
    }

    /// Puts it where the loop that sends it will find it. A later version of the same list is no
    /// news, and waits for the next repeat.
    pub fn post(self, latest: &watch::Sender<Option<Self>>) {
        latest.send_if_modified(|latest| {
            let is_news = latest
                .as_ref()
                .is_none_or(|last| (&last.list, &last.error) != (&self.list, &self.error));
            *latest = Some(self);
            is_news
        });
    }
}

impl Job {
    fn checks_in(&self) -> bool {
        self.options.check_in || self.options.enroll && self.options.watch
    }

    /// Gives the `outcome` back.
    pub(super) async fn check_in_once(&self, list: &List, outcome: Result<()>) -> Result<()> {
        if let Some(check_in) = CheckIn::of(list, &outcome).filter(|_| self.checks_in())
            && let Err(failure) = self.source.check_in(&check_in).await
        {
            terminal::warning(format_args!("cannot check in: {failure}"));
        }
        outcome
    }

    pub(super) async fn keep_checking_in(
        &self,
        mut latest: watch::Receiver<Option<CheckIn>>,
    ) -> Infallible {
        const USUAL: Duration = Duration::from_secs(60);
        if !self.checks_in() {
            return std::future::pending().await;
        }
        let fresh_retries = || pauses(Duration::from_millis(250), USUAL / 4);
        let (mut retries, mut repeat, mut trouble) =
            (fresh_retries(), USUAL, Complaints::default());
        loop {
            let check_in = latest.borrow_and_update().clone();
            let pause = match check_in {
                None => USUAL,
                Some(check_in) => match self.source.check_in(&check_in).await {
                    Ok(asked) => {
                        trouble.end("check-ins get through again");
                        (retries, repeat) =
                            (fresh_retries(), asked.clamp(Duration::from_secs(1), USUAL));
                        repeat
                    }
                    Err(failure) => {
                        trouble.say(
                            "check-in",
                            format_args!("cannot check in: {failure}; trying again"),
                        );
                        retries.next().unwrap_or(USUAL).min(repeat / 2)
                    }
                },
            };
            let _ = timeout(pause, latest.changed()).await;
        }
    }
}
