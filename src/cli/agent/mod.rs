//! `allot fetch`. Its goal is that the file holds the list, and that the command has succeeded for it.
//!
//! `source` learns the list, `output` keeps it and knows whether the command is owed, `hook` runs
//! the command, `check_in` tells the server how that went, and `watch` goes on doing all of it.

mod check_in;
mod file;
mod hook;
mod list;
mod output;
#[cfg(unix)]
mod permissions;
mod source;
mod watch;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use backon::{BackoffBuilder, ExponentialBuilder};
use clap::{ArgGroup, Args};
use hook::Hook;
use list::{FormatFlag, Kind, List};
use output::Output;
use source::{Patience, Source};
use tokio::runtime::Builder;
use tokio::time::sleep;

use crate::cli::shared::client::{Connection, Failure, Pin};
use crate::cli::shared::runtime::block_on;
use crate::cli::shared::time::parse_duration;
use crate::cli::shared::{signals, terminal};
use crate::pool::{Id, PoolName};

#[derive(Args)]
#[command(group = ArgGroup::new("remembers").multiple(true))]
pub struct Fetch {
    /// The pool's name
    pool: PoolName,
    /// The producer's id [default: this host's name]
    producer: Option<Id>,
    /// Get this consumer's producers instead, as a scraper does
    #[arg(long, value_name = "ID", conflicts_with_all = ["producer", "enroll", "check_in", "leave"])]
    consumer: Option<Id>,
    /// How to write the list
    #[arg(long, default_value = "json", ignore_case = true)]
    format: FormatFlag,
    /// Write this file instead of printing: atomically, and only if it differs
    #[arg(long, short, value_name = "FILE", group = "remembers")]
    output: Option<PathBuf>,
    /// Join the pool's roster first, and under --watch again if need be
    #[arg(long, conflicts_with = "Pin")]
    enroll: bool,
    #[command(flatten)]
    description: Description,
    /// Tell the server which list this producer runs, or that it failed. --enroll with --watch implies it
    #[arg(long)]
    check_in: bool,
    /// Undo this producer's enrolment, and do nothing else
    #[arg(long, conflicts_with_all = ["enroll", "check_in", "watch", "exec", "Pin"])]
    leave: bool,
    /// Keep running, and follow changes to the list
    #[arg(long, group = "remembers", conflicts_with = "Pin")]
    watch: bool,
    /// Run this shell command after each change, until it succeeds. It gets ALLOT_CONSUMERS and ALLOT_PRIMARY
    #[arg(long, value_name = "COMMAND", requires = "remembers")]
    exec: Option<String>,
    /// End the command and its children after this long, and count that as a failure
    #[arg(long, default_value = "5m", value_parser = parse_duration, value_name = "DURATION")]
    exec_timeout: Duration,
    /// After a change, wait a random part of this time, and then take the newest list
    #[arg(long, default_value = "0", value_parser = parse_duration, value_name = "DURATION")]
    splay: Duration,
    #[command(flatten)]
    pin: Pin,
    /// How long to retry in an outage: seconds, or a duration such as 2m
    #[arg(long, env = "ALLOT_TIMEOUT", default_value = "10", value_parser = parse_duration, value_name = "DURATION")]
    timeout: Duration,
    #[command(flatten)]
    connection: Connection,
}

/// An enrolment's body. The server judges the values, and takes an empty one as not given.
#[derive(Args, serde::Serialize)]
#[group(requires = "enroll")]
struct Description {
    /// With --enroll: the zone in which this producer wants its primary
    #[arg(long, default_value = "", hide_default_value = true)]
    #[serde(skip_serializing_if = "String::is_empty")]
    zone: String,
    /// With --enroll: how much it sends, where 1 is the usual
    #[arg(long, default_value = "", hide_default_value = true)]
    #[serde(skip_serializing_if = "String::is_empty")]
    weight: String,
    /// With --enroll: where it can be reached
    #[arg(long, default_value = "", hide_default_value = true)]
    #[serde(skip_serializing_if = "String::is_empty")]
    address: String,
}

/// Pauses that grow from `shortest` to `longest`, with jitter so that a fleet does not retry in step.
fn pauses(shortest: Duration, longest: Duration) -> impl Iterator<Item = Duration> {
    let backoff = ExponentialBuilder::new().with_min_delay(shortest).with_max_delay(longest);
    backoff.with_jitter().without_max_times().build()
}

impl Fetch {
    pub fn run(self) -> Result<()> {
        block_on(Builder::new_current_thread(), self.run_until_stopped())
    }

    async fn run_until_stopped(self) -> Result<()> {
        let stop = signals::stop()?;
        let watches = self.watch;
        tokio::select! {
            result = Job::new(self)?.run() => result,
            () = stop => if watches { Ok(()) } else { bail!("stopped by a signal") },
        }
    }

    fn member(&self) -> Result<Id> {
        let own_name = || gethostname::gethostname().to_string_lossy().parse();
        (self.consumer.clone().or(self.producer.clone()))
            .map_or_else(own_name, Ok)
            .context("this host's name is no id; name a PRODUCER")
    }
}

struct Job {
    options: Fetch,
    source: Arc<Source>,
    output: Output,
    hook: Option<Hook>,
}

impl Job {
    fn new(options: Fetch) -> Result<Self> {
        let hook =
            options.exec.clone().map(|command| Hook { command, timeout: options.exec_timeout });
        let kind = Kind::new(options.format, options.consumer.is_some())?;
        let output = Output::new(
            options.output.as_deref().filter(|&path| path != "-"),
            kind,
            hook.is_some(),
        )?;
        let source = Source::new(&options, kind, output.file())?.into();
        Ok(Self { options, source, output, hook })
    }

    async fn run(self) -> Result<()> {
        let hangups = self.options.watch.then(signals::Hangups::new).transpose()?;
        if self.options.leave {
            return self.leave().await;
        }
        let list = match self.output.read()? {
            // A watcher with a list has all the time there is.
            Some(copy) if self.options.watch => copy,
            copy => {
                let list = self.fetch(copy).await?;
                if let Err(error) = self.output.hold(&list) {
                    return self.check_in_once(&list, Err(error)).await;
                }
                list
            }
        };
        match hangups {
            Some(hangups) => Err(self.watch(list, hangups).await),
            None => self.check_in_once(&list, self.run_hook_if_owed().await).await,
        }
    }

    async fn leave(&self) -> Result<()> {
        let deadline = Instant::now() + self.options.timeout;
        let mut pauses = pauses(Duration::from_millis(100), Duration::from_secs(1));
        loop {
            match self.source.leave(Patience::Timeout(self.options.timeout / 2)).await {
                Err(Failure::Outage(_)) if Instant::now() < deadline => {
                    sleep(pauses.next().unwrap_or_default()).await
                }
                result => return Ok(result?),
            }
        }
    }

    /// The newest list, or in an outage the `copy`.
    async fn fetch(&self, copy: Option<List>) -> Result<List> {
        const LEAST_ATTEMPT: Duration = Duration::from_secs(1);
        let deadline = Instant::now() + self.options.timeout;
        let left = || deadline.saturating_duration_since(Instant::now());
        let mut pauses = pauses(Duration::from_millis(100), Duration::from_secs(1));
        let failure = loop {
            // A connection that hangs gets half the time, so that the next may reach another replica.
            let patience =
                Patience::Timeout((self.options.timeout / 2).min(left()).max(LEAST_ATTEMPT));
            let failure = match self.source.ask(copy.clone(), patience).await {
                Ok(list) => return Ok(self.after_splay(copy, list, std::future::pending()).await),
                Err(failure) => failure,
            };
            let may_pass = matches!(failure, Failure::Outage(_))
                || failure.is("pool_not_found") && copy.is_none();
            ensure!(may_pass, failure);
            if left().is_zero() {
                break failure;
            }
            sleep(pauses.next().unwrap_or_default().min(left())).await;
        };
        let copy = copy.with_context(|| format!("{failure}; there is no earlier copy to keep"))?;
        terminal::warning(format_args!("{failure}; keeping the earlier copy"));
        Ok(copy)
    }

    /// The list to take up after a change from `held` to `changed`, which may be undone meanwhile.
    async fn after_splay(
        &self,
        held: Option<List>,
        changed: List,
        cut_short: impl Future<Output = ()>,
    ) -> List {
        if self.options.splay.is_zero() || held.is_none_or(|held| held == changed) {
            return changed;
        }
        let part = f64::from(getrandom::u32().unwrap_or_default()) / f64::from(u32::MAX);
        let _ = tokio::time::timeout(self.options.splay.mul_f64(part), cut_short).await;
        self.source.ask(Some(changed.clone()), Patience::BRIEF).await.unwrap_or(changed)
    }

    async fn run_hook_if_owed(&self) -> Result<()> {
        let (Some(hook), Some(list)) = (&self.hook, self.output.owed()?) else { return Ok(()) };
        hook.run(&list).await?;
        self.output.settle(&list)
    }
}
