//! The commands that change a pool. Each names a route, and [`WriteOptions`] does the rest.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueEnum};
use itertools::Itertools;
use ureq::http::Method;

use crate::cli::shared::client::{Client, Request};
use crate::cli::shared::pool_file::read_document;
use crate::cli::shared::write::WriteOptions;
use crate::http::encoded;
use crate::plan::Report;
use crate::pool::{Id, PoolName, Zone};

#[derive(Args)]
pub struct Apply {
    /// The pool's name
    pool: PoolName,
    /// A pool document in JSON or YAML, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    write: WriteOptions,
}

impl Apply {
    pub fn run(self) -> Result<ExitCode> {
        let client = self.write.connection.pool_client(&self.pool)?;
        let document = read_document(&self.file)?;
        self.write.run(&client, client.request(Method::PUT, "").body(&document))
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
    /// End a pause, and stop waiting for those who block it now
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
    /// The consumers
    #[arg(value_name = "ID", required_unless_present = "zone", value_delimiter = ',')]
    consumers: Vec<Id>,
    /// Instead of ids: every consumer in this zone
    #[arg(long, conflicts_with = "consumers")]
    zone: Option<Zone>,
}

impl DrainTarget {
    fn request<'a>(&self, client: &'a Client, method: Method) -> Request<'a> {
        match &self.zone {
            Some(zone) => {
                client.request(method, &format!("/zones/{}/drain", encoded(zone.as_str())))
            }
            None => client
                .request(method, "/drain")
                .with("consumers", Some(self.consumers.iter().join(","))),
        }
    }

    /// Returns the consumers that the arguments name, or that are in the zone at `version`.
    fn consumers_at(&self, client: &Client, version: u64) -> Result<Vec<Id>> {
        if self.zone.is_none() {
            return Ok(self.consumers.clone());
        }
        let report: Report = client.get("/report").with("version", Some(version)).json()?;
        let members = report.consumers.into_iter().filter(|(_, row)| row.zone == self.zone);
        Ok(members.map(|(id, _)| id).collect())
    }
}
