//! `allot sync`: makes a pool's members those of some other system.
//!
//! `sources` reads them, `merge` brings one side of the document in line with them, and `round`
//! does that once against a server.

mod merge;
mod sources;
mod syncer;

use std::process::ExitCode;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{ArgGroup, Args};
use sources::{Places, Source};
use syncer::Syncer;
use tokio::runtime::Builder;

use crate::cli::shared::runtime::block_on;
use crate::cli::shared::signals;
use crate::cli::shared::terminal::Complaints;
use crate::cli::shared::time::parse_duration;
use crate::cli::shared::write::Write;
use crate::pool::PoolName;

const SOURCES: &str = "Sources:
  hosts:FILE                    the first word of each line, with ranges and # comments
  csv:FILE                      the columns id, address, weight and zone
  ansible:FILE#GROUP            a group in the output of ansible-inventory --list
  file-sd:FILE                  Prometheus targets
  srv:NAME                      DNS SRV records
  consul:SERVICE                its instances; see CONSUL_HTTP_ADDR and CONSUL_HTTP_TOKEN
  kubernetes:NAMESPACE/SERVICE  its ready endpoints; add :PORT if it has several
A FILE of - is standard input.";

#[derive(Args)]
#[command(after_help = SOURCES, group = ArgGroup::new("sides").multiple(true).required(true))]
pub struct Sync {
    /// The pool's name. It is created if need be
    pool: PoolName,
    /// Where the consumers come from
    #[arg(long, value_name = "SOURCE", group = "sides")]
    consumers: Option<Source>,
    /// Where the listed producers come from
    #[arg(long, value_name = "SOURCE", group = "sides")]
    producers: Option<Source>,
    /// Refuse a source that has fewer members than this
    #[arg(long, value_name = "N", default_value_t = 1)]
    min: usize,
    /// The same for the producers alone, in place of --min
    #[arg(long, value_name = "N")]
    min_producers: Option<usize>,
    /// The fanout of the pool, if this creates it [default: 3]
    #[arg(long, value_name = "N")]
    fanout: Option<usize>,
    /// Keep running, and follow the sources
    #[arg(long, conflicts_with_all = ["dry_run", "if_version", "wait", "detailed_exitcode"])]
    watch: bool,
    /// With --watch: how long a member must be absent before it is removed
    #[arg(long, default_value = "2m", value_parser = parse_duration, value_name = "DURATION", requires = "watch")]
    grace: Duration,
    /// With --watch: the pause between two looks
    #[arg(long, default_value = "2s", value_parser = parse_duration, value_name = "DURATION", requires = "watch")]
    interval: Duration,
    #[command(flatten)]
    places: Places,
    #[command(flatten)]
    write: Write,
}

impl Sync {
    pub fn run(self) -> Result<ExitCode> {
        if !self.watch {
            return Syncer::new(self)?.once();
        }
        let mut sources = self.consumers.iter().chain(&self.producers);
        ensure!(!sources.any(Source::is_standard_input), "--watch cannot follow standard input");
        let pause = self.interval.max(Duration::from_millis(10));
        let mut syncer = Syncer::new(self)?;
        let follow = move || {
            let mut complaints = Complaints::default();
            loop {
                let errors = syncer.catch_up();
                for error in errors.iter().map(|error| format!("{error:#}")) {
                    complaints.say(
                        &error,
                        format_args!("{error}; keeping the members, and trying again"),
                    );
                }
                if errors.is_empty() {
                    complaints.end("the pool follows its sources again");
                }
                sleep(pause);
            }
        };
        // A write is whole or absent, so a signal may end this at any moment.
        block_on(Builder::new_current_thread(), async {
            tokio::select! {
                () = signals::stop()? => Ok(()),
                ended = tokio::task::spawn_blocking(follow) => Ok(ended?),
            }
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
