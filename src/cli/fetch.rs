//! `allot fetch`: one producer's list, for a service that is starting or running.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use backon::{BackoffBuilder, ExponentialBuilder};
use clap::{ArgGroup, Args};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sha2::{Digest, Sha256};
use ureq::http::Method;

use super::client::{Client, Connection, Failure, Request};
use super::output_file::OutputFile;
use super::{print, show};
use crate::http::Format;
use crate::pool::{Id, PoolName};

/// Shorter than the minute after which many proxies cut a silent request.
const WAIT: Duration = Duration::from_secs(50);
const LEAST_ATTEMPT: Duration = Duration::from_secs(1);

#[derive(Args)]
#[command(group = ArgGroup::new("remembers").multiple(true))]
pub struct Fetch {
    /// The pool's name
    pool: PoolName,
    /// The producer's id [default: this host's name]
    producer: Option<Id>,
    /// How to write the list
    #[arg(long, default_value = "json", ignore_case = true)]
    format: Format,
    /// Write this file instead of printing: atomically, and only if it differs
    #[arg(long, short, value_name = "FILE", group = "remembers")]
    output: Option<PathBuf>,
    /// Join the pool's roster first
    #[arg(long)]
    enroll: bool,
    /// Keep running, and follow changes to the list
    #[arg(long, group = "remembers")]
    watch: bool,
    /// Run this shell command whenever the list has changed
    #[arg(long, value_name = "COMMAND", requires = "remembers")]
    exec: Option<String>,
    /// Read this version instead of the current one
    #[arg(long, value_name = "N", conflicts_with_all = ["enroll", "watch"])]
    version: Option<u64>,
    /// How long to retry in an outage: seconds, or a duration such as 2m
    #[arg(long, env = "ALLOT_TIMEOUT", default_value = "10", value_parser = parse_timeout, value_name = "SECONDS")]
    timeout: Duration,
    #[command(flatten)]
    connection: Connection,
}

fn parse_timeout(text: &str) -> Result<Duration, &'static str> {
    let seconds =
        text.parse().or_else(|_| text.parse().map(|span: jiff::SignedDuration| span.as_secs_f64()));
    let seconds = seconds.ok().filter(|seconds| (0.0..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected up to a day, as in 10, 0.5 or 2m")
}

/// Pauses that grow to `longest`, with jitter so that a fleet does not retry in step.
fn pauses(longest: Duration) -> impl Iterator<Item = Duration> {
    let backoff = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(100))
        .with_max_delay(longest);
    backoff.with_jitter().without_max_times().build()
}

impl Fetch {
    pub fn run(self) -> Result<()> {
        let producer = match &self.producer {
            Some(producer) => producer.clone(),
            None => gethostname::gethostname()
                .to_string_lossy()
                .parse()
                .context("this host's name is no id; name a PRODUCER")?,
        };
        let file =
            self.output.as_deref().filter(|&path| path != "-").map(OutputFile::at).transpose()?;
        let mut fetcher = Fetcher {
            client: self.connection.to(&self.pool)?,
            segment: utf8_percent_encode(producer.as_str(), NON_ALPHANUMERIC).to_string(),
            list: file.as_ref().map(OutputFile::earlier_copy).transpose()?.flatten(),
            must_enroll: self.enroll,
            file,
            options: &self,
        };
        fetcher.start()?;
        if self.watch { fetcher.watch() } else { Ok(()) }
    }
}

struct Fetcher<'a> {
    options: &'a Fetch,
    client: Client,
    /// The producer's id, as it stands in a path.
    segment: String,
    file: Option<OutputFile>,
    /// The list as it was last delivered.
    list: Option<Vec<u8>>,
    must_enroll: bool,
}

impl Fetcher<'_> {
    fn start(&mut self) -> Result<()> {
        let deadline = Instant::now() + self.options.timeout;
        let left = || deadline.saturating_duration_since(Instant::now());
        let mut pauses = pauses(Duration::from_secs(1));
        let outage = loop {
            // A connection that hangs gets half the time, so that the next may reach another replica.
            match self.ask(None, (self.options.timeout / 2).min(left()).max(LEAST_ATTEMPT)) {
                Ok(list) => return self.deliver(list),
                Err(outage @ Failure::Outage(_)) if left().is_zero() => break outage,
                Err(Failure::Outage(_)) => {
                    std::thread::sleep(pauses.next().unwrap_or_default().min(left()))
                }
                Err(refusal) => return Err(refusal.into()),
            }
        };
        ensure!(self.list.is_some(), "{outage}; there is no earlier copy to keep");
        show::warning(format_args!("{outage}; keeping the earlier copy"));
        Ok(())
    }

    fn watch(&mut self) -> Result<()> {
        let mut outage = None;
        loop {
            match self.ask(Some(WAIT), WAIT + Duration::from_secs(15)) {
                Ok(list) => {
                    outage = None;
                    self.deliver(list)?;
                }
                Err(Failure::Outage(cause)) => {
                    let pauses = outage.get_or_insert_with(|| {
                        show::warning(format_args!("{cause}; keeping the list, and trying again"));
                        pauses(Duration::from_secs(4))
                    });
                    std::thread::sleep(pauses.next().unwrap_or_default());
                }
                Err(refusal) => return Err(refusal.into()),
            }
        }
    }

    /// The list, if it differs from the one that was last delivered.
    fn ask(
        &mut self,
        wait: Option<Duration>,
        timeout: Duration,
    ) -> Result<Option<Vec<u8>>, Failure> {
        let mut request = self.request(wait).with("format", Some(self.options.format.as_str()));
        request.timeout = timeout;
        let list = request.send()?;
        self.must_enroll = false;
        Ok(list.filter(|list| Some(list) != self.list.as_ref()))
    }

    fn request(&self, wait: Option<Duration>) -> Request<'_> {
        if self.must_enroll {
            return self.client.request(Method::PUT, &format!("/producers/{}", self.segment));
        }
        let mut request = self.client.get(&format!("/assignments/{}", self.segment));
        // Told what we have, a replica that is behind will not take us back to an older list.
        request.etag =
            self.list.as_ref().map(|list| format!("\"{}\"", hex::encode(Sha256::digest(list))));
        request.with("version", self.options.version).with("wait", wait.map(|wait| wait.as_secs()))
    }

    fn deliver(&mut self, list: Option<Vec<u8>>) -> Result<()> {
        let Some(list) = list else { return Ok(()) };
        match &self.file {
            Some(file) => file.replace(&list)?,
            None => print(&list)?,
        }
        self.list = Some(list);
        match self.options.exec.as_deref().map(execute) {
            // The next change must still be followed.
            Some(Err(error)) if self.options.watch => show::warning(format_args!("{error:#}")),
            outcome => outcome.transpose().map(drop)?,
        }
        Ok(())
    }
}

fn execute(command: &str) -> Result<()> {
    let [shell, flag] = if cfg!(windows) { ["cmd", "/C"] } else { ["sh", "-c"] };
    let status = Command::new(shell)
        .args([flag, command])
        .status()
        .context("cannot start the --exec command")?;
    ensure!(status.success(), "the list has changed, but the --exec command failed with {status}");
    Ok(())
}
