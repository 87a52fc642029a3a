//! The commands that change a pool. Each names a route, and [`WriteOptions`] does the rest.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueEnum};
use ureq::http::Method;

use crate::cli::shared::client::{Client, Request};
use crate::cli::shared::pool_file::read_document;
use crate::cli::shared::write::WriteOptions;
use crate::http::encoded;
use crate::plan::Report;
use crate::pool::{Id, Invalid, Label, PoolName, Zone, limits, read_names};

#[derive(Args)]
pub struct Apply {
    /// The pool's name
    pool: PoolName,
    /// A pool document in JSON or YAML, or - for standard input
    file: PathBuf,
    /// Leave this part as the pool has it, such as one that sync writes. Repeat it for both
    #[arg(long, value_name = "PART", value_parser = ["consumers", "producers"], value_delimiter = ',', ignore_case = true)]
    keep: Vec<String>,
    #[command(flatten)]
    write: WriteOptions,
}

impl Apply {
    pub fn run(self) -> Result<ExitCode> {
        let client = self.write.connection.pool_client(&self.pool)?;
        let document = read_document(&self.file)?;
        let kept = (!self.keep.is_empty()).then(|| self.keep.join(","));
        self.write.run(&client, client.request(Method::PUT, "").with("keep", kept).body(&document))
    }
}

#[derive(Args)]
pub struct Rollback {
    /// The pool's name
    pool: PoolName,
    /// The version to return to
    version: u64,
    #[command(flatten)]
    write: WriteOptions,
}

impl Rollback {
    pub fn run(self) -> Result<ExitCode> {
        let client = self.write.connection.pool_client(&self.pool)?;
        let request = client.request(Method::POST, "/rollback").with("to", Some(self.version));
        self.write.run(&client, request)
    }
}

#[derive(Args)]
pub struct Rebalance {
    /// The pool's name
    pool: PoolName,
    #[command(flatten)]
    write: WriteOptions,
}

impl Rebalance {
    pub fn run(self) -> Result<ExitCode> {
        let client = self.write.connection.pool_client(&self.pool)?;
        self.write.run(&client, client.request(Method::POST, "/rebalance"))
    }
}

#[derive(Args)]
pub struct Expire {
    /// The pool's name
    pool: PoolName,
    #[command(flatten)]
    write: WriteOptions,
}

impl Expire {
    pub fn run(self) -> Result<ExitCode> {
        let client = self.write.connection.pool_client(&self.pool)?;
        self.write.run(&client, client.request(Method::POST, "/expire"))
    }
}

#[derive(Args)]
pub struct Rollout {
    /// The pool's name
    pool: PoolName,
    control: Control,
    #[command(flatten)]
    write: WriteOptions,
}

#[derive(Clone, Copy, ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Control {
    /// Take no step until it is resumed
    Pause,
    /// End a pause, and skip the producers that block it now
    Resume,
    /// Change the rest at once
    Finish,
}

impl Rollout {
    pub fn run(self) -> Result<ExitCode> {
        let client = self.write.connection.pool_client(&self.pool)?;
        self.write.run(&client, client.request(Method::POST, &format!("/rollout/{}", self.control)))
    }
}

#[derive(Args)]
pub struct Drain {
    #[command(flatten)]
    target: DrainTarget,
    /// Change only the lists that hold them, and at once, whatever a rollout does
    #[arg(long)]
    urgent: bool,
    #[command(flatten)]
    write: WriteOptions,
}

impl Drain {
    pub fn run(self) -> Result<ExitCode> {
        let client = self.write.connection.pool_client(&self.target.pool)?;
        let request = self.target.request(&client, Method::PUT);
        let receipt =
            self.write.send(&client, request.with("urgent", self.urgent.then_some(true)))?;
        if self.write.waiting.is_requested() {
            let consumers = self.target.consumers_at(&client, receipt.version)?;
            self.write.waiting.until_idle(&client, &consumers)?;
        }
        Ok(self.write.exit_code(&receipt))
    }
}

#[derive(Args)]
pub struct Undrain {
    #[command(flatten)]
    target: DrainTarget,
    #[command(flatten)]
    write: WriteOptions,
}

impl Undrain {
    pub fn run(self) -> Result<ExitCode> {
        let client = self.write.connection.pool_client(&self.target.pool)?;
        self.write.run(&client, self.target.request(&client, Method::DELETE))
    }
}

#[derive(Args)]
struct DrainTarget {
    /// The pool's name
    pool: PoolName,
    /// The consumers, as ids or ranges such as db[1:4]
    #[arg(value_name = "ID", required_unless_present_any = ["zone", "label"], value_parser = parse_ids)]
    consumers: Vec<String>,
    /// Instead of ids: every consumer in this zone
    #[arg(long, conflicts_with = "consumers")]
    zone: Option<Zone>,
    /// Instead of ids: every consumer that has this label now
    #[arg(long, value_name = "NAME=VALUE", conflicts_with_all = ["consumers", "zone"])]
    label: Option<Label>,
}

/// Checks ids and ranges, and leaves them as they are typed, since that keeps a URL short.
fn parse_ids(text: &str) -> Result<String, Invalid> {
    read_names(text, limits::DRAINED_BY_RANGE).map(|_| text.to_owned())
}

impl DrainTarget {
    fn request<'a>(&self, client: &'a Client, method: Method) -> Request<'a> {
        match (&self.zone, &self.label) {
            (Some(zone), _) => {
                client.request(method, &format!("/zones/{}/drain", encoded(zone.as_str())))
            }
            (None, Some(label)) => client.request(method, "/drain").with("label", Some(label)),
            (None, None) => {
                client.request(method, "/drain").with("consumers", Some(self.consumers.join(",")))
            }
        }
    }

    /// Returns the consumers that the arguments name, or that have the zone or the label at `version`.
    fn consumers_at(&self, client: &Client, version: u64) -> Result<Vec<Id>> {
        if !self.consumers.is_empty() {
            return Ok(read_names(&self.consumers.join(","), limits::DRAINED_BY_RANGE)?);
        }
        let report: Report = client.get("/report").with("version", Some(version)).json()?;
        let members = report.consumers.into_iter().filter(|(_, row)| match &self.label {
            Some(label) => row.labels.contains(label),
            None => row.zone == self.zone,
        });
        Ok(members.map(|(id, _)| id).collect())
    }
}
