//! `--wait`: follows a rollout to its end, or a drain until its consumers can be switched off.

use std::collections::BTreeSet;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::cli::shared::client::mirrors::Holders;
use crate::cli::shared::client::{Client, Failure, Request};
use crate::cli::shared::terminal;
use crate::cli::shared::time::parse_duration;
use crate::http::encoded;
use crate::plan::live::RolloutState;
use crate::pool::{Cases, Id, counted};
use crate::service::Status;

#[derive(Args)]
pub struct Waiting {
    /// Return only once the rollout has ended; for `drain`, once it is safe to switch off
    #[arg(long, conflicts_with = "dry_run")]
    wait: bool,
    /// Give up waiting after this long, and exit 1. The change stays
    #[arg(long, default_value = "30m", value_parser = parse_duration, value_name = "DURATION", requires = "wait")]
    timeout: Duration,
}

/// What is still waited for.
struct Left {
    count: usize,
    /// For the progress bar.
    brief: String,
    /// For when the time is up.
    in_full: String,
}

impl Waiting {
    pub fn is_asked_for(&self) -> bool {
        self.wait
    }

    pub fn until_rolled_out(&self, client: &Client) -> Result<()> {
        self.until(|| {
            let status: Status = brief(client.get("/status")).json()?;
            let is_fatal = |code: &str| matches!(code, "rollout_halted" | "pool_unreadable");
            if let Some(problem) = status.verdict.problems.iter().find(|it| is_fatal(&it.code)) {
                bail!("{}; {}", problem.detail, problem.cure);
            }
            Ok(status.rollout.map(|rollout| {
                let state = match Cases::of_names(&rollout.waiting_for).in_words() {
                    Some(blockers) if rollout.state == RolloutState::Running => {
                        format!("waiting for {blockers}")
                    }
                    _ => rollout.state.to_string(),
                };
                let brief = format!("{} to go, {state}", counted(rollout.remaining, "list"));
                Left {
                    count: rollout.remaining,
                    in_full: format!("the rollout has {brief}"),
                    brief,
                }
            }))
        })?;
        terminal::note("no list is waiting to change");
        Ok(())
    }

    pub fn until_idle(&self, client: &Client, consumers: &[Id]) -> Result<()> {
        self.until(|| {
            let (mut all, mut is_idle) = (BTreeSet::new(), true);
            for id in consumers {
                let path = format!("/consumers/{}/holders", encoded(id.as_str()));
                let Holders { idle, holders } = brief(client.get(&path)).json()?;
                is_idle &= idle;
                all.extend(holders);
            }
            ensure!(
                is_idle || !all.is_empty(),
                "no producer in the roster holds it, but allot cannot call it safe to switch off: \
                 the pool answers producers outside its roster, or the drain has been undone"
            );
            let names: Vec<_> = all.iter().map(Id::as_str).collect();
            let brief = format!("held by {}", counted(all.len(), "producer"));
            let in_full = format!(
                "it is not safe to switch off, because it is still {brief}: {}. \
                 A producer lets go when it checks in for its new list",
                names.join(", ")
            );
            Ok((!is_idle).then_some(Left { count: all.len(), brief, in_full }))
        })?;
        terminal::note(format_args!(
            "it is safe to switch off {}",
            Cases::of_names(consumers).in_words().unwrap_or_default()
        ));
        Ok(())
    }

    /// Waits through an outage too.
    fn until(&self, mut look: impl FnMut() -> Result<Option<Left>>) -> Result<()> {
        const LEAST_PAUSE: Duration = Duration::from_millis(250);
        let deadline = Instant::now() + self.timeout;
        let style = ProgressStyle::with_template("{bar:30} {wide_msg}")?;
        let bar = ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear);
        loop {
            let began = Instant::now();
            let left = match look() {
                Ok(None) => return Ok(()),
                Ok(Some(left)) => left,
                Err(error) => match error.downcast()? {
                    Failure::Outage(cause) => {
                        let count = bar.length().unwrap_or(0) - bar.position();
                        Left { count: count as usize, brief: cause.clone(), in_full: cause }
                    }
                    refusal => return Err(refusal.into()),
                },
            };
            ensure!(Instant::now() < deadline, "the time is up, and {}", left.in_full);
            let total = bar.length().unwrap_or(0).max(left.count as u64);
            bar.set_length(total);
            bar.set_position(total - left.count as u64);
            if bar.is_hidden() && bar.message() != left.brief {
                terminal::note(&left.brief);
            }
            bar.set_message(left.brief);
            // A large pool is asked less often, since each answer walks its roster.
            let pause = LEAST_PAUSE.max(4 * began.elapsed());
            sleep(pause.min(deadline.saturating_duration_since(Instant::now())));
        }
    }
}

/// A server that hangs must not keep the next from being asked.
fn brief(mut request: Request) -> Request {
    request.timeout = Duration::from_secs(30);
    request
}
