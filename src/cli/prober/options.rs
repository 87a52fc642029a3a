//! The flags of `allot probe`.

use std::num::NonZeroU16;
use std::str::FromStr;
use std::time::Duration;

use clap::Args;
use ureq::http::uri::{PathAndQuery, Scheme};

use crate::cli::shared::client::Connection;
use crate::cli::shared::time::parse_duration;
use crate::pool::{Id, PoolName};

#[derive(Args)]
pub struct Probe {
    /// The pool's name
    pub(super) pool: PoolName,
    /// How to check a consumer: tcp, http:/PATH, https:/PATH or exec:COMMAND. The command gets
    /// ALLOT_CONSUMER and ALLOT_ADDRESS, and exits 0 for up
    #[arg(long, default_value = "tcp", value_name = "HOW")]
    pub(super) check: Method,
    /// Check this port, whether or not an address has one
    #[arg(long)]
    pub(super) port: Option<NonZeroU16>,
    /// The name to report under, which each prober needs for itself [default: this host's name]
    #[arg(long)]
    pub(super) name: Option<Id>,
    /// The time from the start of one round of checks to that of the next
    #[arg(long, default_value = "2s", value_parser = parse_short_time, value_name = "DURATION")]
    pub(super) interval: Duration,
    /// A consumer that takes longer than this to answer is down
    #[arg(long, default_value = "1.5s", value_parser = parse_short_time, value_name = "DURATION")]
    pub(super) check_timeout: Duration,
    /// Check each consumer once, print what is found, and report nothing
    #[arg(long)]
    pub(super) once: bool,
    #[command(flatten)]
    pub(super) connection: Connection,
}

fn parse_short_time(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_millis(1)..=Duration::from_secs(10);
    let time = parse_duration(text).ok().filter(|time| allowed.contains(time));
    time.ok_or("expected from 1ms to 10s, because a report counts for only 15s")
}

#[derive(Clone)]
pub(super) enum Method {
    Tcp,
    Http(Scheme, PathAndQuery),
    Exec(String),
}

impl FromStr for Method {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (kind, rest) = text.split_once(':').unwrap_or((text, ""));
        let http = |scheme| {
            let path = if rest.is_empty() { "/" } else { rest };
            let is_path = path.starts_with('/') && !path.starts_with("//");
            let path = path.parse().ok().filter(|_| is_path);
            let not_a_path =
                "expected only a path, as in http:/health; each consumer's address gives the host";
            path.map(|path| Self::Http(scheme, path)).ok_or(not_a_path)
        };
        match kind.to_ascii_lowercase().as_str() {
            "tcp" if rest.is_empty() => Ok(Self::Tcp),
            "http" => http(Scheme::HTTP),
            "https" => http(Scheme::HTTPS),
            "exec" if !rest.trim().is_empty() => Ok(Self::Exec(rest.to_owned())),
            _ => Err("expected tcp, http:/PATH, https:/PATH or exec:COMMAND"),
        }
    }
}
