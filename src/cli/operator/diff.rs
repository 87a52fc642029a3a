//! `allot diff` shows what differs between two versions of a pool.

use anyhow::Result;
use clap::Args;
use jiff::Timestamp;

use crate::cli::shared::client::mirrors::Difference;
use crate::cli::shared::client::{Client, Connection};
use crate::cli::shared::comparison::{Side, amendments_table, compare};
use crate::cli::shared::display::DisplayOptions;
use crate::cli::shared::terminal::{self, print};
use crate::cli::shared::time::parse_time;
use crate::plan::Unadopted;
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
    display: DisplayOptions,
    #[command(flatten)]
    connection: Connection,
}

impl Diff {
    pub fn run(self) -> Result<()> {
        let client = self.connection.pool_client(&self.pool)?;
        let from = match self.since {
            Some(time) => Some(version_at(&client, time)?),
            None => self.from,
        };
        let request =
            client.get("/diff").with("from", from).with("to", self.to).with("at", self.at);
        if self.display.json {
            return print(&request.bytes()?);
        }
        let Difference { from, to, changes, amendments } = request.with("lists", Some(0)).json()?;
        let (before, after) = (Side::Stored(from), Side::Stored(to));
        let details =
            compare(&client, &changes, &Unadopted::default(), before, after, &self.display)?;
        let amended = amendments_table(&amendments, &self.display);
        terminal::print_styled(&format!(
            "{amended}{details}From version {from} to {to}: {changes}.\n"
        ))
    }
}

/// Returns the version that was current at `time`, or 0 if the pool did not exist yet.
fn version_at(client: &Client, time: Timestamp) -> Result<u64> {
    let request = client.get("/generations/latest").with("at", Some(time));
    let generation = request.json_unless::<Generation>("version_not_found")?;
    Ok(generation.map_or(0, |generation| generation.version.unsigned_abs()))
}
