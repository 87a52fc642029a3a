//! `allot apply` and `allot rollback`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde::Deserialize;
use ureq::http::Method;

use super::client::{Client, Connection, Request};
use super::history::{Assignments, Side, compare};
use super::local::read_document;
use super::{print, show};
use crate::plan::{Changes, Report, Warning};
use crate::pool::PoolName;

#[derive(Args)]
pub struct Apply {
    /// The pool's name
    pool: PoolName,
    /// A pool document in JSON or YAML, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    write: Write,
}

impl Apply {
    pub fn run(self) -> Result<()> {
        let (client, document) =
            (self.write.connection.to(&self.pool)?, read_document(&self.file)?);
        self.write.send(&client, client.request(Method::PUT, "").body(&document))
    }
}

#[derive(Args)]
pub struct Rollback {
    /// The pool's name
    pool: PoolName,
    /// The version to return to
    version: u64,
    #[command(flatten)]
    write: Write,
}

impl Rollback {
    pub fn run(self) -> Result<()> {
        let client = self.write.connection.to(&self.pool)?;
        self.write
            .send(&client, client.request(Method::POST, "/rollback").with("to", Some(self.version)))
    }
}

#[derive(Args)]
struct Write {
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
    if_version: Option<u64>,
    #[command(flatten)]
    display: show::Display,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Deserialize)]
struct Written {
    pool: PoolName,
    version: u64,
    changed: bool,
    warnings: Vec<Warning>,
    changes: Changes,
    assignments: Option<Assignments>,
    report: Option<Report>,
}

impl Write {
    fn send(&self, client: &Client, request: Request) -> Result<()> {
        let request = request
            .with("dry_run", self.dry_run.then_some(true))
            .with("reason", self.reason.as_ref())
            .with("allow", self.allow.as_ref())
            .with("if_version", self.if_version);
        if self.display.json {
            return print(&request.bytes()?);
        }
        let Written { pool, version, changed, warnings, changes, assignments, report } =
            request.json()?;
        show::warnings(&warnings);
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
        let details = compare(client, &changes, Side::Stored(before), after, &self.display)
            .unwrap_or_else(|error| {
                show::warning(format_args!("cannot show who moves: {error:#}"));
                String::new()
            });
        show::styled(&format!("{details}{changes}.\n{verdict}\n"))
    }
}
