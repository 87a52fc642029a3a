//! The parts of one run of the agent, and the steps that it takes with or without `--watch`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::time::{sleep, timeout};

use super::backoff::Backoff;
use super::check_in::CheckIn;
use super::hook::Hook;
use super::list::{Kind, List};
use super::options::Fetch;
use super::output::Output;
use super::source::{Source, Timeout};
use crate::cli::shared::client::Failure;
use crate::cli::shared::terminal;

pub struct Job {
    pub options: Fetch,
    pub source: Arc<Source>,
    pub output: Output,
    hook: Option<Hook>,
}

impl Job {
    pub fn new(options: Fetch) -> Result<Self> {
        let hook =
            options.exec.clone().map(|command| Hook { command, timeout: options.exec_timeout });
        let kind = Kind::new(options.format, options.consumer.is_some())?;
        let path = options.output.as_deref().filter(|&path| path != "-");
        let output = Output::new(path, kind, hook.is_some())?;
        let source = Arc::new(Source::new(&options, kind, output.file())?);
        Ok(Self { options, source, output, hook })
    }

    /// Ends the enrolment, and retries in an outage until `--timeout`.
    pub async fn leave(&self) -> Result<()> {
        let deadline = Instant::now() + self.options.timeout;
        let mut backoff = quick_backoff();
        loop {
            match self.source.leave(Timeout::Total(self.options.timeout / 2)).await {
                Err(Failure::Outage(_)) if Instant::now() < deadline => {
                    sleep(backoff.next_pause()).await;
                }
                result => return Ok(result?),
            }
        }
    }

    /// Fetches the list, stores it in the output, and returns it. `copy` is what the output holds
    /// now. If the list cannot be stored, a check-in says so.
    pub async fn update_output(&self, copy: Option<List>) -> Result<List> {
        let list = self.fetch(copy).await?;
        let stored = self.output.store(&list);
        if stored.is_err() {
            self.check_in_once(&list, &stored).await;
        }
        stored.map(|_| list)
    }

    /// Returns the newest list, or the earlier `copy` if an outage lasts until `--timeout`.
    async fn fetch(&self, copy: Option<List>) -> Result<List> {
        const SHORTEST_ATTEMPT: Duration = Duration::from_secs(1);
        let deadline = Instant::now() + self.options.timeout;
        let time_left = || deadline.saturating_duration_since(Instant::now());
        let mut backoff = quick_backoff();
        let failure = loop {
            // A connection that hangs gets half the time, so that the next may reach another
            // replica.
            let attempt = (self.options.timeout / 2).min(time_left()).max(SHORTEST_ATTEMPT);
            let failure = match self.source.get(copy.clone(), Timeout::Total(attempt)).await {
                Ok(list) => return Ok(self.after_splay(copy, list, std::future::pending()).await),
                Err(failure) => failure,
            };
            let is_outage = matches!(failure, Failure::Outage(_));
            // On a first boot, a host may come up before its pool is published.
            let awaits_pool = failure.has_code("pool_not_found") && copy.is_none();
            // A host that has been removed goes on with the list that it had, which allot must
            // know.
            if self.options.checks_in() && failure.has_code("producer_not_found") {
                let _ = CheckIn::sign_of_life().send(&self.source).await;
            }
            ensure!(is_outage || awaits_pool, failure);
            if time_left().is_zero() {
                break failure;
            }
            sleep(backoff.next_pause().min(time_left())).await;
        };
        let copy = copy.with_context(|| format!("{failure}; there is no earlier copy to keep"))?;
        terminal::warning(format_args!("{failure}; keeping the earlier copy"));
        Ok(copy)
    }

    /// Returns the list to use now that a server has answered with `new`. If that replaces another
    /// list, this waits a random part of `--splay` and asks again, since the change may be undone
    /// meanwhile. The wait ends early if `cut_short` completes.
    pub async fn after_splay(
        &self,
        held: Option<List>,
        new: List,
        cut_short: impl Future<Output = ()>,
    ) -> List {
        let replaces_a_list = held.is_some_and(|held| held != new);
        if self.options.splay.is_zero() || !replaces_a_list {
            return new;
        }
        let fraction = f64::from(getrandom::u32().unwrap_or_default()) / f64::from(u32::MAX);
        let _ = timeout(self.options.splay.mul_f64(fraction), cut_short).await;
        self.source.get(Some(new.clone()), Timeout::SHORT).await.unwrap_or(new)
    }

    pub async fn run_hook_if_pending(&self) -> Result<()> {
        let (Some(hook), Some(list)) = (&self.hook, self.output.pending()?) else { return Ok(()) };
        hook.run(&list).await?;
        self.output.mark_done(&list)
    }

    /// Tells the server the `outcome` for `list`, if the flags ask for check-ins.
    pub async fn check_in_once<T>(&self, list: &List, outcome: &Result<T>) {
        if self.options.checks_in()
            && let Some(check_in) = CheckIn::new(list, outcome)
            && let Err(failure) = check_in.send(&self.source).await
        {
            terminal::warning(format_args!("cannot check in: {failure}"));
        }
    }
}

fn quick_backoff() -> Backoff {
    Backoff::new(Duration::from_millis(100), Duration::from_secs(1))
}
