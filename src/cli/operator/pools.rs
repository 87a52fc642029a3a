//! `allot pools` lists the pools, with the size and the health of each.

use anyhow::Result;
use clap::Args;
use itertools::Itertools;

use crate::cli::shared::client::{Connection, parse_answer};
use crate::cli::shared::terminal::{self, print};
use crate::http::Index;
use crate::plan::{Trouble, Verdict};

#[derive(Args)]
pub struct Pools {
    /// Print the server's answer, for scripts
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Pools {
    pub fn run(self) -> Result<()> {
        let client = self.connection.index_client()?;
        let mut request = client.get("");
        request.no_cache = true;
        let answer = request.bytes()?;
        let Index { pools, unreadable } = parse_answer(&answer)?;
        if self.json {
            return print(&answer);
        }
        if pools.is_empty() && unreadable.is_empty() {
            terminal::note(
                "there are no pools that you may see; publish one with `allot apply POOL FILE`",
            );
            return Ok(());
        }
        let readable = pools.iter().map(|(name, pool)| {
            vec![
                name.to_string(),
                pool.version.to_string(),
                pool.producers.to_string(),
                pool.consumers.to_string(),
                pool.strategy.clone(),
                health(&pool.verdict),
            ]
        });
        let unreadable = unreadable.iter().map(|(name, verdict)| {
            [name.as_str(), "?", "?", "?", "?", &health(verdict)].map(str::to_owned).to_vec()
        });
        let header = ["POOL", "VERSION", "PRODUCERS", "CONSUMERS", "STRATEGY", "HEALTH"];
        print(terminal::table(&header, readable.merge(unreadable)).as_bytes())
    }
}

fn health(verdict: &Verdict) -> String {
    let codes = |troubles: &[Trouble]| troubles.iter().map(|it| &it.code).dedup().join(", ");
    match verdict.healthy {
        false => codes(&verdict.problems),
        true if verdict.notes.is_empty() => "healthy".to_owned(),
        true => format!("healthy ({})", codes(&verdict.notes)),
    }
}
