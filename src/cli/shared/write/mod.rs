//! What all commands that change a pool share: their flags, and how they show what they did.

mod waiting;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;
use serde::Deserialize;
use waiting::Waiting;

use crate::cli::shared::client::{Client, Connection, Request, understood};
use crate::cli::shared::comparison::{Assignments, Display, Side, compare};
use crate::cli::shared::exit_code::ATTENTION;
use crate::cli::shared::terminal::{self, print};
use crate::plan::{Amendments, Changes, Report, Unadopted};
use crate::pool::{PoolName, Warning, counted, limits};

#[derive(Args)]
pub struct Write {
    /// Show what would change, and store nothing
    #[arg(long)]
    dry_run: bool,
    /// Why; kept in the history
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Permit removing more than half of the consumers or of the listed producers
    #[arg(long, value_name = "WHAT", value_parser = ["mass_removal"], ignore_case = true)]
    allow: Option<String>,
    /// Refuse unless the pool is at this version; 0 means never created
    #[arg(long, value_name = "N")]
    pub if_version: Option<u64>,
    /// Refuse if more lists than this would change
    #[arg(long, value_name = "N")]
    max_changed: Option<u64>,
    /// Skip the pacing of the setting `rollout`
    #[arg(long, value_name = "WHEN", value_parser = ["now"], ignore_case = true)]
    rollout: Option<String>,
    /// Exit 0 for no change, 3 for a change, and 1 if the real write would be refused
    #[arg(long)]
    detailed_exitcode: bool,
    #[command(flatten)]
    pub waiting: Waiting,
    #[command(flatten)]
    display: Display,
    #[command(flatten)]
    pub connection: Connection,
}

/// The part of [`Written`] that decides what happens next.
#[derive(Deserialize)]
pub struct Receipt {
    pub version: u64,
    changed: bool,
    warnings: Vec<Warning>,
}

#[derive(Deserialize)]
struct Written {
    pool: PoolName,
    version: u64,
    changed: bool,
    warnings: Vec<Warning>,
    changes: Changes,
    #[serde(flatten)]
    amendments: Amendments,
    #[serde(default)]
    remaining: usize,
    steps: Option<usize>,
    #[serde(default)]
    unadopted: Unadopted,
    assignments: Option<Assignments>,
    report: Option<Report>,
}

impl Write {
    pub fn run(&self, client: &Client, request: Request) -> Result<ExitCode> {
        let receipt = self.send(client, request)?;
        if self.waiting.is_asked_for() {
            self.waiting.until_rolled_out(client)?;
        }
        Ok(self.exit_code(&receipt))
    }

    pub fn exit_code(&self, Receipt { changed, warnings, .. }: &Receipt) -> ExitCode {
        // A dry run gives a guard's refusal as a warning.
        let is_refusal = |it: &Warning| matches!(it.code.as_str(), "mass_removal" | "max_changed");
        match self.detailed_exitcode {
            true if warnings.iter().any(is_refusal) => ExitCode::FAILURE,
            true if *changed => ATTENTION.into(),
            _ => ExitCode::SUCCESS,
        }
    }

    pub fn send(&self, client: &Client, request: Request) -> Result<Receipt> {
        // Past 64 KiB the request could not even be sent.
        let reason_bytes = self.reason.as_ref().map_or(0, |reason| reason.trim().len());
        ensure!(
            reason_bytes <= limits::REASON_BYTES,
            "--reason has {reason_bytes} bytes, and may have at most {}",
            limits::REASON_BYTES
        );
        let request = request
            .with("dry_run", self.dry_run.then_some(true))
            .with("lists", self.display.lists_wanted().filter(|_| self.dry_run))
            .with("reason", self.reason.as_deref().map(str::trim))
            .with("allow", self.allow.as_ref())
            .with("if_version", self.if_version)
            .with("max_changed", self.max_changed)
            .with("rollout", self.rollout.as_ref());
        let answer = request.bytes()?;
        match self.display.json {
            true => print(&answer)?,
            false => self.show(client, understood(&answer)?)?,
        }
        understood(&answer)
    }

    fn show(&self, client: &Client, written: Written) -> Result<()> {
        let Written {
            pool,
            version,
            changed,
            warnings,
            changes,
            amendments,
            remaining,
            steps,
            unadopted,
            assignments,
            report,
        } = written;
        terminal::warnings(&warnings);
        if !changed {
            return print(format!("No changes. {pool} stays at version {version}.\n").as_bytes());
        }
        let (before, after, verdict) = match assignments.zip(report) {
            Some((assignments, report)) => (
                version,
                Side::Planned(assignments, report),
                format!("Dry run: {pool} stays at version {version}."),
            ),
            None => (
                version.saturating_sub(1),
                Side::Stored(version),
                format!("{pool} is now at version {version}."),
            ),
        };
        // The write is done, and must not look failed because the details could not be fetched.
        let details =
            compare(client, &changes, &unadopted, Side::Stored(before), after, &self.display)
                .unwrap_or_else(|error| {
                    terminal::warning(format_args!("cannot show who moves: {error:#}"));
                    String::new()
                });
        let amended = self.display.amendments(&amendments);
        let rollout = match (counted(remaining, "list"), steps) {
            _ if remaining == 0 => String::new(),
            (lists, Some(steps)) => {
                format!("{lists} would follow the write, in {}.\n", counted(steps, "step"))
            }
            (lists, None) => format!("{lists} will follow in steps.\n"),
        };
        terminal::styled(&format!("{amended}{details}{changes}.\n{rollout}{verdict}\n"))
    }
}
