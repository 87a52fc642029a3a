//! What all commands that change a pool share: their flags, and how they show what they did.

mod waiting;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;
use waiting::Waiting;

use super::client::mirrors::{Receipt, Written};
use super::client::{Client, Connection, Request, parse_answer};
use super::comparison::{Side, amendments_table, compare};
use super::display::DisplayOptions;
use super::exit_code::ATTENTION;
use super::terminal::{self, print};
use crate::pool::{Warning, counted, limits};

#[derive(Args)]
pub struct WriteOptions {
    /// Show what would change, and store nothing
    #[arg(long)]
    dry_run: bool,
    /// Why; kept in the history
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Permit removing more than half of the consumers or of the listed producers, or many enrolments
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
    display: DisplayOptions,
    #[command(flatten)]
    pub connection: Connection,
}

impl WriteOptions {
    pub fn skips_pacing(&self) -> bool {
        self.rollout.is_some()
    }

    /// Sends the write, shows what it did, and with `--wait` follows its rollout to the end.
    pub fn run(&self, client: &Client, request: Request) -> Result<ExitCode> {
        let receipt = self.send(client, request)?;
        if self.waiting.is_requested() {
            self.waiting.until_rolled_out(client)?;
        }
        Ok(self.exit_code(&receipt))
    }

    pub fn exit_code(&self, receipt: &Receipt) -> ExitCode {
        if !self.detailed_exitcode {
            return ExitCode::SUCCESS;
        }
        // Where a guard would refuse the real write, a dry run only warns.
        let is_refusal = |warning: &Warning| {
            matches!(warning.code.as_str(), "mass_removal" | "max_changed" | "rollout_held")
        };
        if receipt.warnings.iter().any(is_refusal) {
            ExitCode::FAILURE
        } else if receipt.changed {
            ATTENTION.into()
        } else {
            ExitCode::SUCCESS
        }
    }

    /// Sends the write with the flags as its parameters, and shows what it did.
    pub fn send(&self, client: &Client, request: Request) -> Result<Receipt> {
        // The server checks this limit too, but a URL past 64 KiB could not even be sent to it.
        let reason_bytes = self.reason.as_ref().map_or(0, |reason| reason.trim().len());
        ensure!(
            reason_bytes <= limits::REASON_BYTES,
            "--reason has {reason_bytes} bytes, and may have at most {}",
            limits::REASON_BYTES
        );
        let request = request
            .with("dry_run", self.dry_run.then_some(true))
            .with("lists", self.display.lists_parameter().filter(|_| self.dry_run))
            .with("reason", self.reason.as_deref().map(str::trim))
            .with("allow", self.allow.as_ref())
            .with("if_version", self.if_version)
            .with("max_changed", self.max_changed)
            .with("rollout", self.rollout.as_ref());
        let answer = request.bytes()?;
        if self.display.json {
            print(&answer)?;
        } else {
            self.show(client, parse_answer(&answer)?, request.has("urgent"))?;
        }
        parse_answer(&answer)
    }

    fn show(&self, client: &Client, written: Written, is_urgent: bool) -> Result<()> {
        let Written { ref pool, version, ref changes, .. } = written;
        terminal::warnings(&written.warnings);
        if !written.changed {
            return print(format!("No changes. {pool} stays at version {version}.\n").as_bytes());
        }
        let (before, after, conclusion) = match written.assignments.zip(written.report) {
            Some((lists, report)) => (
                Side::Stored(version),
                Side::Planned(lists, report),
                format!("Dry run: {pool} stays at version {version}."),
            ),
            None => (
                Side::Stored(version.saturating_sub(1)),
                Side::Stored(version),
                format!("{pool} is now at version {version}."),
            ),
        };
        let unadopted = written.unadopted.unwrap_or_default();
        // The write is done, and must not look failed because the details could not be fetched.
        let details = compare(client, changes, &unadopted, before, after, &self.display)
            .unwrap_or_else(|error| {
                terminal::warning(format_args!("cannot show who moves: {error:#}"));
                String::new()
            });
        let mut amended = amendments_table(&written.amendments, &self.display);
        if let Some(count) = written.reweighed {
            amended += &format!("{} reweighed.\n", counted(count, "producer"));
        }
        let is_held =
            |it: &Warning| matches!(it.code.as_str(), "rollout_paused" | "rollout_halted");
        let is_held = written.warnings.iter().any(is_held);
        // An urgent drain leaves nothing of its own to a rollout, and that may be held.
        let remaining = written.remaining.filter(|_| !is_urgent).unwrap_or(0);
        let rollout = rollout_line(remaining, written.steps, is_held);
        terminal::print_styled(&format!("{amended}{details}{changes}.\n{rollout}{conclusion}\n"))
    }
}

/// Says how many lists are left to a rollout. Only a dry run knows the number of `steps`.
fn rollout_line(remaining: usize, steps: Option<usize>, is_held: bool) -> String {
    if remaining == 0 {
        return String::new();
    }
    let lists = counted(remaining, "list");
    match steps {
        _ if is_held => format!("{lists} cannot follow until the rollout goes on.\n"),
        Some(steps) => format!("{lists} would follow the write, in {}.\n", counted(steps, "step")),
        None => format!("{lists} will follow in steps.\n"),
    }
}
