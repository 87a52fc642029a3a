//! `--wait` follows a rollout to its end, or a drain until its consumers can be switched off.

use std::collections::BTreeSet;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use itertools::Itertools;

use crate::cli::shared::client::mirrors::ConsumerDetail;
use crate::cli::shared::client::{Client, Failure, Request};
use crate::cli::shared::terminal;
use crate::cli::shared::time::parse_duration;
use crate::http::encoded;
use crate::plan::pacing::{CheckIns, RolloutState};
use crate::pool::{Cases, Id, counted};
use crate::service::{Holders, Status};

#[derive(Args)]
pub struct Waiting {
    /// Return only once the rollout has ended; for `drain`, once it is safe to switch off
    #[arg(long, conflicts_with = "dry_run")]
    wait: bool,
    /// Give up waiting after this long, and exit 1. The change stays
    #[arg(long, default_value = "30m", value_parser = parse_duration, value_name = "DURATION", requires = "wait")]
    timeout: Duration,
}

/// What is still being waited for.
struct Remaining {
    count: usize,
    /// The progress bar shows this text.
    summary: String,
    /// The error shows this text if the time runs out.
    explanation: String,
    /// It will not end without a person, for this reason.
    obstacle: Option<String>,
}

impl Waiting {
    pub fn is_requested(&self) -> bool {
        self.wait
    }

    pub fn until_rolled_out(&self, client: &Client) -> Result<()> {
        self.poll(|| remaining_lists(client))?;
        terminal::note("no list is waiting to change");
        Ok(())
    }

    pub fn until_idle(&self, client: &Client, consumers: &[Id]) -> Result<()> {
        let mut silent = BTreeSet::new();
        self.poll(|| remaining_holders(client, consumers, &mut silent))?;
        if let Some(silent) = Cases::of_names(silent).in_words() {
            terminal::warning(format_args!(
                "{silent} left the roster without confirming; allot hears nothing from there, and does not wait"
            ));
        }
        let names = Cases::of_names(consumers).in_words().unwrap_or_default();
        terminal::note(format_args!("it is safe to switch off {names}: {}", Holders::IDLE_MEANS));
        Ok(())
    }

    /// Calls `check` until nothing remains or the time is up. An outage does not end the wait.
    fn poll(&self, mut check: impl FnMut() -> Result<Option<Remaining>>) -> Result<()> {
        const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
        /// After an outage, producers that could not check in may seem late for this long.
        const RECOVERY: Duration = Duration::from_millis(CheckIns::TIME_TO_BE_HEARD as u64);
        let (deadline, mut last_outage) = (Instant::now() + self.timeout, None);
        let style = ProgressStyle::with_template("{bar:30} {wide_msg}")?;
        let bar = ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear);
        let mut last_count = 0;
        loop {
            let began = Instant::now();
            let remaining = match check() {
                Ok(None) => return Ok(()),
                Ok(Some(remaining)) => remaining,
                Err(error) => match error.downcast()? {
                    Failure::Outage(cause) => {
                        last_outage = Some(Instant::now());
                        let (summary, explanation) = (cause.clone(), cause);
                        Remaining { count: last_count, summary, explanation, obstacle: None }
                    }
                    refusal => return Err(refusal.into()),
                },
            };
            if let Some(obstacle) = &remaining.obstacle
                && last_outage.is_none_or(|outage| outage.elapsed() > RECOVERY)
            {
                bail!("{obstacle}");
            }
            ensure!(Instant::now() < deadline, "the time is up, and {}", remaining.explanation);
            last_count = remaining.count;
            show_progress(&bar, remaining);
            // A large pool is asked less often, since each answer walks its roster.
            let pause = SHORTEST_PAUSE.max(4 * began.elapsed());
            sleep(pause.min(deadline.saturating_duration_since(Instant::now())));
        }
    }
}

/// Moves the bar. Where there is no terminal to draw it on, each new summary becomes a note.
fn show_progress(bar: &ProgressBar, Remaining { count, summary, .. }: Remaining) {
    let total = bar.length().unwrap_or(0).max(count as u64);
    bar.set_length(total);
    bar.set_position(total - count as u64);
    if bar.is_hidden() && bar.message() != summary {
        terminal::note(&summary);
    }
    bar.set_message(summary);
}

/// Returns the pool's status, and fails if the pool cannot be read.
fn status(client: &Client) -> Result<Status> {
    let status: Status = with_short_timeout(client.get("/status")).json()?;
    match problem(&status, "pool_unreadable") {
        Some(problem) => bail!("{problem}"),
        None => Ok(status),
    }
}

fn problem(status: &Status, code: &str) -> Option<String> {
    let problem = status.verdict.problems.iter().find(|problem| problem.code == code)?;
    Some(format!("{}; {}", problem.detail, problem.cure))
}

/// Returns what is left of the rollout.
fn remaining_lists(client: &Client) -> Result<Option<Remaining>> {
    let status = status(client)?;
    let Some(rollout) = &status.rollout else { return Ok(None) };
    let state = match Cases::of_names(&rollout.waiting_for).in_words() {
        Some(blockers) if rollout.state == RolloutState::Running => {
            format!("waiting for {blockers}")
        }
        _ => rollout.state.to_string(),
    };
    let summary = format!("{} to go, {state}", counted(rollout.remaining, "list"));
    let explanation = format!("the rollout has {summary}");
    let obstacle = problem(&status, "rollout_halted");
    Ok(Some(Remaining { count: rollout.remaining, summary, explanation, obstacle }))
}

/// Returns the producers that may still use any of `consumers`, and fails if waiting cannot help.
/// Those that are taken to be gone are left in `all_silent`.
fn remaining_holders(
    client: &Client,
    consumers: &[Id],
    all_silent: &mut BTreeSet<Id>,
) -> Result<Option<Remaining>> {
    all_silent.clear();
    let (mut all_holders, mut all_are_idle) = (BTreeSet::new(), true);
    for id in consumers {
        let path = format!("/consumers/{}/holders", encoded(id.as_str()));
        let Holders { idle, holders, silent, .. } = with_short_timeout(client.get(&path)).json()?;
        all_are_idle &= idle;
        all_holders.extend(holders);
        all_silent.extend(silent);
    }
    if all_are_idle {
        return Ok(None);
    }
    ensure!(
        !all_holders.is_empty(),
        "no known producer holds it, but allot cannot call it safe to switch off: \
         the pool answers producers outside its roster, or the drain has been undone"
    );
    let summary = format!("held by {}", counted(all_holders.len(), "producer"));
    let explanation = format!(
        "it is not safe to switch off, because it is still {summary}: {}. \
         A producer lets go when it checks in for its new list",
        all_holders.iter().join(", ")
    );
    let obstacle = standstill_of_drain(client, consumers)?;
    Ok(Some(Remaining { count: all_holders.len(), summary, explanation, obstacle }))
}

/// Says why a drain cannot end, if a rollout that stands still has lists that name its consumers.
fn standstill_of_drain(client: &Client, consumers: &[Id]) -> Result<Option<String>> {
    let status = status(client)?;
    let pool = &status.pool;
    let cause = match status.rollout.as_ref().map(|rollout| rollout.state) {
        Some(RolloutState::Paused) => {
            format!("the rollout is paused; go on with `allot rollout {pool} resume`")
        }
        Some(RolloutState::Halted) => problem(&status, "rollout_halted").unwrap_or_default(),
        Some(RolloutState::Running) | None => return Ok(None),
    };
    for id in consumers {
        let request =
            with_short_timeout(client.get(&format!("/consumers/{}", encoded(id.as_str()))));
        let detail = request.json_unless::<ConsumerDetail>("consumer_not_found")?;
        if let Some(lists) = detail.map(|detail| detail.producers.len()).filter(|&lists| lists > 0)
        {
            return Ok(Some(format!(
                "`{id}` stays in {}, because {cause}. To get it out now, use `allot drain {pool} {id} --urgent`",
                counted(lists, "list")
            )));
        }
    }
    Ok(None)
}

/// Shortens the timeout, so that a server that hangs does not keep the next from being asked.
fn with_short_timeout(mut request: Request) -> Request {
    request.timeout = Duration::from_secs(30);
    request
}
