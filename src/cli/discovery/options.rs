//! The flags of `allot sync`.

use std::time::Duration;

use clap::{ArgGroup, Args};

use super::sources::{Locations, Source};
use crate::cli::shared::time::parse_duration;
use crate::cli::shared::write::WriteOptions;
use crate::pool::{PoolName, Role};

const SOURCES: &str = "Sources:
  hosts:FILE                    the first word of each line, with ranges and # comments
  csv:FILE                      the columns id, address, weight and zone; to name others, add
                                ?id=Name&address=IP Address&zone=Site&label=Rack
  ansible:FILE#GROUP            a group in the output of
                                ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED=1 ansible-inventory --list
  file-sd:FILE                  Prometheus targets, with their labels
  srv:NAME                      DNS SRV records, asked for over TCP
  consul:SERVICE                its instances; see CONSUL_HTTP_ADDR and CONSUL_HTTP_TOKEN. To choose
                                some, add ?tag=prod&dc=ams
  kubernetes:NAMESPACE/SERVICE  its ready endpoints; add :PORT if it has several
A FILE of - is standard input. In a shell, quote a source that has ? or &.";

#[derive(Args)]
#[command(after_help = SOURCES, group = ArgGroup::new("sides").multiple(true).required(true))]
pub struct Sync {
    /// The pool's name. It is created if need be
    pub(super) pool: PoolName,
    /// Where the consumers come from
    #[arg(long, value_name = "SOURCE", group = "sides")]
    pub(super) consumers: Option<Source>,
    /// Where the listed producers come from
    #[arg(long, value_name = "SOURCE", group = "sides")]
    pub(super) producers: Option<Source>,
    /// Refuse a source that has fewer members than this
    #[arg(long, value_name = "N", default_value_t = 1)]
    min: usize,
    /// The same for the producers alone, in place of --min
    #[arg(long, value_name = "N")]
    min_producers: Option<usize>,
    /// The fanout of the pool, if this creates it [default: 3]
    #[arg(long, value_name = "N")]
    pub(super) fanout: Option<usize>,
    /// Keep running, and follow the sources
    #[arg(long, conflicts_with_all = ["dry_run", "if_version", "wait", "detailed_exitcode"])]
    pub(super) watch: bool,
    /// With --watch: how long a member must be absent before it is removed
    #[arg(long, default_value = "2m", value_parser = parse_duration, value_name = "DURATION", requires = "watch")]
    pub(super) grace: Duration,
    /// With --watch: the pause between two looks
    #[arg(long, default_value = "2s", value_parser = parse_duration, value_name = "DURATION", requires = "watch")]
    pub(super) interval: Duration,
    #[command(flatten)]
    pub(super) locations: Locations,
    #[command(flatten)]
    pub(super) write: WriteOptions,
}

impl Sync {
    pub(super) fn source(&self, role: Role) -> Option<&Source> {
        match role {
            Role::Consumer => self.consumers.as_ref(),
            Role::Producer => self.producers.as_ref(),
        }
    }

    /// Returns the fewest members that a role's source may have.
    pub(super) fn least(&self, role: Role) -> usize {
        self.min_producers.filter(|_| role == Role::Producer).unwrap_or(self.min)
    }
}
