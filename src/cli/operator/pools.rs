//! `allot pools`.

use anyhow::Result;
use clap::Args;
use itertools::Itertools;

use crate::cli::shared::client::{Connection, understood};
use crate::cli::shared::terminal::{self, print};
use crate::http::Index;
use crate::plan::Verdict;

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
        let client = self.connection.to_index()?;
        let mut request = client.get("");
        request.is_confirmed = true;
        let answer = request.bytes()?;
        let Index { pools, unreadable } = understood(&answer)?;
        if self.json {
            return print(&answer);
        } else if pools.is_empty() && unreadable.is_empty() {
            terminal::note(
                "there are no pools that you may see; publish one with `allot apply POOL FILE`",
            );
            return Ok(());
        }
        let rows = pools.iter().map(|(name, pool)| {
            let sizes =
                [pool.version.to_string(), pool.producers.to_string(), pool.consumers.to_string()];
            [&[name.to_string()], &sizes[..], &[pool.strategy.clone(), health(&pool.verdict)]]
                .concat()
        });
        let unreadable = unreadable.iter().map(|(name, verdict)| {
            [vec![name.to_string()], vec!["?".to_owned(); 4], vec![health(verdict)]].concat()
        });
        let header = ["POOL", "VERSION", "PRODUCERS", "CONSUMERS", "STRATEGY", "HEALTH"];
        print(terminal::table(&header, rows.merge(unreadable)).as_bytes())
    }
}

fn health(verdict: &Verdict) -> String {
    match verdict.healthy {
        true => "healthy".to_owned(),
        false => verdict.problems.iter().map(|problem| &problem.code).dedup().join(", "),
    }
}
