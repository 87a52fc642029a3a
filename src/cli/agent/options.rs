//! The flags of `allot fetch`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use clap::{ArgGroup, Args};
use itertools::Itertools;
use serde::Serializer;

use super::list::FormatFlag;
use crate::cli::shared::client::{Connection, Pin};
use crate::cli::shared::environment::id_or_host_name;
use crate::cli::shared::time::parse_duration;
use crate::pool::{Id, Label, PoolName};

#[derive(Args)]
#[command(group = ArgGroup::new("remembers_list").multiple(true))]
#[command(group = ArgGroup::new("commands").multiple(true))]
pub struct Fetch {
    /// The pool's name
    pub(super) pool: PoolName,
    /// The producer's id [default: this host's name]
    pub(super) producer: Option<Id>,
    /// Get this consumer's producers instead, as a scraper does
    #[arg(long, value_name = "ID", conflicts_with_all = ["producer", "enroll", "check_in", "leave"])]
    pub(super) consumer: Option<Id>,
    /// How to write the list
    #[arg(long, default_value = "json", ignore_case = true)]
    format: FormatFlag,
    /// Write the list through this Jinja template, which sees pool, producer, consumers, primary and env
    #[arg(long, value_name = "FILE", conflicts_with = "format")]
    pub(super) template: Option<PathBuf>,
    /// Write this file instead of printing: atomically, and only if it differs
    #[arg(long, short, value_name = "FILE", group = "remembers_list")]
    output: Option<PathBuf>,
    /// Join the pool's roster first, and under --watch again if need be
    #[arg(long, conflicts_with = "Pin")]
    pub(super) enroll: bool,
    #[command(flatten)]
    pub(super) enrolment: Enrolment,
    /// Tell the server which list this producer runs, or that it failed. --enroll with --watch
    /// implies it
    #[arg(long)]
    pub(super) check_in: bool,
    /// Undo this producer's enrolment, and do nothing else
    #[arg(long, conflicts_with_all = ["enroll", "check_in", "watch", "commands", "template", "Pin"])]
    pub(super) leave: bool,
    /// Keep running, and follow changes to the list
    #[arg(long, group = "remembers_list", conflicts_with = "Pin")]
    pub(super) watch: bool,
    /// Run this shell command on the new file, ALLOT_FILE, and keep the old one if it fails
    #[arg(long, value_name = "COMMAND", group = "commands", requires = "output")]
    pub(super) check: Option<String>,
    /// Run this shell command after each change, until it succeeds. It gets ALLOT_CONSUMERS,
    /// ALLOT_PRIMARY and ALLOT_FILE
    #[arg(long, value_name = "COMMAND", group = "commands", requires = "remembers_list")]
    pub(super) exec: Option<String>,
    /// Put the last lines of a command that failed in the check-in. They may hold secrets
    #[arg(long, requires = "commands")]
    pub(super) report_output: bool,
    /// End either command and its children after this long, and count that as a failure
    #[arg(long, default_value = "5m", value_parser = parse_duration, value_name = "DURATION")]
    pub(super) exec_timeout: Duration,
    /// After a change, wait a random part of this time, and then take the newest list
    #[arg(long, default_value = "0", value_parser = parse_duration, value_name = "DURATION")]
    pub(super) splay: Duration,
    #[command(flatten)]
    pub(super) pin: Pin,
    /// How long to retry in an outage: seconds, or a duration such as 2m
    #[arg(long, env = "ALLOT_TIMEOUT", default_value = "10", value_parser = parse_duration, value_name = "DURATION")]
    pub(super) timeout: Duration,
    #[command(flatten)]
    pub(super) connection: Connection,
}

/// The body of an enrolment. An empty value is not sent, and the server judges the others.
#[derive(Args, serde::Serialize)]
#[group(requires = "enroll")]
pub(super) struct Enrolment {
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
    /// With --enroll: a label of this producer. Repeat it for several
    #[arg(long = "label", value_name = "NAME=VALUE")]
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "as_map")]
    labels: Vec<Label>,
}

fn as_map<S: Serializer>(labels: &[Label], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(labels.iter().map(|Label { name, value }| (name, value)))
}

impl Fetch {
    /// Returns the id of the consumer or the producer, which by default is this host's name.
    pub(super) fn member(&self) -> Result<Id> {
        id_or_host_name(self.consumer.as_ref().or(self.producer.as_ref()), "name a PRODUCER")
    }

    /// Returns the format to ask the server for. A template gets the one that says the most.
    pub(super) fn format(&self) -> FormatFlag {
        match (&self.template, &self.consumer) {
            (Some(_), Some(_)) => FormatFlag::Prometheus,
            (Some(_), None) => FormatFlag::Json,
            (None, _) => self.format,
        }
    }

    /// Returns `None` if the list is printed.
    pub(super) fn output_file(&self) -> Option<&Path> {
        self.output.as_deref().filter(|&path| path != "-")
    }

    /// Describes this machine, so that a server can tell it from another that enrols under the same
    /// id. Clones of one image share all but the id of their boot.
    pub(super) fn machine(&self) -> String {
        let Enrolment { zone, weight, address, .. } = &self.enrolment;
        let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        let details = [
            ("zone", &**zone),
            ("weight", weight),
            ("address", address),
            ("boot", boot.get(..8).unwrap_or_default()),
        ];
        let details = details.iter().filter(|(_, value)| !value.is_empty());
        let details = details.map(|(name, value)| format!("{name} {value}")).join(", ");
        format!("{} ({details})", gethostname::gethostname().display())
    }

    pub(super) fn checks_in(&self) -> bool {
        self.check_in || (self.enroll && self.watch)
    }
}
