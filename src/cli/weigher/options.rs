//! The flags of `allot weigh`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, Args};

use crate::cli::shared::time::parse_duration;
use crate::cli::shared::write::WriteOptions;
use crate::pool::PoolName;

#[derive(Args)]
#[command(group = ArgGroup::new("source").required(true))]
pub struct Weigh {
    /// The pool's name
    pub(super) pool: PoolName,
    /// How much each producer sends, in any unit, as CSV or JSON; - is standard input
    #[arg(group = "source")]
    pub(super) file: Option<PathBuf>,
    #[command(flatten)]
    pub(super) prometheus: Prometheus,
    /// Forget what was measured, and go back to the declared weights
    #[arg(long, group = "source")]
    pub(super) reset: bool,
    /// Keep running, and weigh again and again
    #[arg(long, conflicts_with_all = ["reset", "dry_run", "if_version", "wait", "detailed_exitcode"])]
    pub(super) watch: bool,
    /// With --watch: the pause between two measurements
    #[arg(long, default_value = "5m", value_parser = parse_duration, value_name = "DURATION", requires = "watch")]
    pub(super) interval: Duration,
    #[command(flatten)]
    pub(super) write: WriteOptions,
}

#[derive(Args)]
#[group(skip)]
pub(super) struct Prometheus {
    /// Ask the Prometheus at this URL, which may hold a user and a password
    #[arg(
        long = "prometheus",
        id = "prometheus",
        value_name = "URL",
        group = "source",
        requires = "query"
    )]
    pub url: Option<String>,
    /// The PromQL query, with a series for each producer, such as 'sum by (instance) (rate(sent_total[30m]))'
    #[arg(long, requires = "prometheus")]
    pub query: Option<String>,
    /// The label that holds a producer's id or address
    #[arg(long, default_value = "instance", value_name = "NAME", requires = "prometheus")]
    pub label: String,
    /// Send Prometheus the bearer token in this file
    #[arg(long, value_name = "FILE", requires = "prometheus")]
    pub prometheus_token_file: Option<PathBuf>,
    /// For Prometheus, trust the PEM certificates in this file instead of the system's
    #[arg(long, value_name = "FILE", requires = "prometheus")]
    pub prometheus_ca_cert: Option<PathBuf>,
}
