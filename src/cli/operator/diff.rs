//! `allot diff`.

use anyhow::Result;
use clap::Args;
use jiff::Timestamp;
use serde::Deserialize;

use crate::cli::shared::client::Connection;
use crate::cli::shared::comparison::{Display, Side, compare};
use crate::cli::shared::terminal::{self, print};
use crate::cli::shared::time::parse_time;
use crate::plan::{Amendments, Changes};
use crate::pool::PoolName;
use crate::service::Generation;

#[derive(Args)]
pub struct Diff {
    /// The pool's name
    pool: PoolName,
    /// The older version [default: the one before --to]
    #[arg(long, value_name = "N")]
    from: Option<u64>,
    /// Instead of --from: the version of this time, such as 14:00 or "2h ago"
    #[arg(long, value_name = "TIME", value_parser = parse_time, conflicts_with = "from")]
    since: Option<Timestamp>,
    /// The newer version [default: the current one]
    #[arg(long, value_name = "N")]
    to: Option<u64>,
    /// Instead of --to: the version of this time
    #[arg(long, value_name = "TIME", value_parser = parse_time, conflicts_with = "to")]
    at: Option<Timestamp>,
    #[command(flatten)]
    display: Display,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Deserialize)]
struct Difference {
    from: u64,
    to: u64,
    changes: Changes,
    #[serde(flatten)]
    amendments: Amendments,
}

impl Diff {
    pub fn run(self) -> Result<()> {
        let client = self.connection.to(&self.pool)?;
        let version_at = |time| {
            let request = client.get("/generations/latest").with("at", Some(time));
            let found = request.json_unless::<Generation>("version_not_found")?;
            anyhow::Ok(found.map_or(0, |generation| generation.version.unsigned_abs()))
        };
        let from = self.since.map(version_at).transpose()?.or(self.from);
        let request =
            client.get("/diff").with("from", from).with("to", self.to).with("at", self.at);
        if self.display.json {
            return print(&request.bytes()?);
        }
        let Difference { from, to, changes, amendments } = request.with("lists", Some(0)).json()?;
        let (before, after) = (Side::Stored(from), Side::Stored(to));
        let details =
            compare(&client, &changes, &Default::default(), before, after, &self.display)?;
        let amended = self.display.amendments(&amendments);
        terminal::styled(&format!("{amended}{details}From version {from} to {to}: {changes}.\n"))
    }
}
