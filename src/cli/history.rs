//! `allot history` and `allot diff`, and the comparison that writes show too.

use std::collections::BTreeMap;

use anyhow::Result;
use clap::Args;
use serde::Deserialize;
use ureq::http::Method;

use super::client::{Client, Connection, Failure};
use super::{print, show};
use crate::plan::{Changes, Report};
use crate::pool::{Id, PoolName};

#[derive(Args)]
pub struct History {
    /// The pool's name
    pool: PoolName,
    /// At most this many generations, newest first
    #[arg(long, default_value_t = 20, value_name = "N")]
    limit: u64,
    /// Only versions below this one
    #[arg(long, value_name = "N")]
    before: Option<u64>,
    /// Print the server's answer, for scripts
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Deserialize)]
struct Generations {
    generations: Vec<Generation>,
}

#[derive(Deserialize)]
struct Generation {
    version: u64,
    created_at: String,
    actor: String,
    action: String,
    reason: Option<String>,
    changes: Changes,
}

impl History {
    pub fn run(self) -> Result<()> {
        let client = self.connection.to(&self.pool)?;
        let request =
            client.get("/generations").with("limit", Some(self.limit)).with("before", self.before);
        if self.json {
            return print(&request.bytes()?);
        }
        let Generations { generations } = request.json()?;
        let rows = generations.iter().map(
            |Generation { version, created_at, actor, action, reason, changes }| {
                let reason = show::one_line(reason.as_deref().unwrap_or_default());
                vec![
                    version.to_string(),
                    format!("{created_at:.19}Z"),
                    actor.clone(),
                    action.clone(),
                    changes.to_string(),
                    reason,
                ]
            },
        );
        print(
            show::table(&["VERSION", "WHEN", "WHO", "ACTION", "CHANGES", "REASON"], rows)
                .as_bytes(),
        )?;
        if let Some(last) = generations.last().filter(|last| last.version > 1) {
            show::note(format_args!("for older ones, add --before {}", last.version));
        }
        Ok(())
    }
}

#[derive(Args)]
pub struct Diff {
    /// The pool's name
    pool: PoolName,
    /// The older version [default: the one before --to]
    #[arg(long, value_name = "N")]
    from: Option<u64>,
    /// The newer version [default: the current one]
    #[arg(long, value_name = "N")]
    to: Option<u64>,
    #[command(flatten)]
    display: show::Display,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Deserialize)]
struct Difference {
    from: u64,
    to: u64,
    changes: Changes,
}

impl Diff {
    pub fn run(self) -> Result<()> {
        let client = self.connection.to(&self.pool)?;
        let request = client.get("/diff").with("from", self.from).with("to", self.to);
        if self.display.json {
            return print(&request.bytes()?);
        }
        let Difference { from, to, changes } = request.json()?;
        let details =
            compare(&client, &changes, Side::Stored(from), Side::Stored(to), &self.display)?;
        show::styled(&format!("{details}From version {from} to {to}: {changes}.\n"))
    }
}

pub type Assignments = BTreeMap<Id, Assignment>;

#[derive(Deserialize, PartialEq)]
pub struct Assignment {
    pub consumers: Vec<Id>,
    pub addresses: Vec<Id>,
}

/// One side of a comparison.
pub enum Side {
    Stored(u64),
    /// What a dry run gave.
    Planned(Assignments, Report),
}

impl Side {
    /// The lists of `producers` and the loads; none for a pool that is not yet made, or is retired.
    fn load(self, client: &Client, producers: Vec<&Id>) -> Result<(Assignments, Option<Report>)> {
        #[derive(Deserialize)]
        struct Found {
            assignments: Assignments,
        }
        let version = match self {
            Self::Planned(assignments, report) => return Ok((assignments, Some(report))),
            Self::Stored(0) => return Ok(Default::default()),
            Self::Stored(version) => Some(version),
        };
        let report = match client.get("/report").with("version", version).json() {
            Err(error) if error.downcast_ref().is_some_and(Failure::is_about_a_missing_pool) => {
                return Ok(Default::default());
            }
            report => report?,
        };
        let wanted = serde_json::to_vec(&BTreeMap::from([("producers", producers)]))?;
        let Found { assignments } = client
            .request(Method::POST, "/lookup")
            .with("version", version)
            .body(&wanted)
            .json()?;
        Ok((assignments, Some(report)))
    }
}

/// Who moves, and the loads before and after.
pub fn compare(
    client: &Client,
    changes: &Changes,
    before: Side,
    after: Side,
    display: &show::Display,
) -> Result<String> {
    let shown = |ids| <[Id]>::iter(ids).take(display.rows());
    let changed = shown(&changes.producers_changed);
    let (old_lists, old_loads) =
        before.load(client, changed.clone().chain(shown(&changes.producers_removed)).collect())?;
    let (new_lists, new_loads) =
        after.load(client, changed.chain(shown(&changes.producers_added)).collect())?;
    Ok(display.lists(changes, &old_lists, &new_lists)
        + &display.loads(changes, old_loads.as_ref(), new_loads.as_ref()))
}
