//! `allot pools` lists the pools, with the size and the health of each, and who is out.

use anyhow::Result;
use clap::Args;
use itertools::Itertools;

use super::out;
use crate::cli::shared::client::{Connection, Pin, parse_answer};
use crate::cli::shared::display::DisplayOptions;
use crate::cli::shared::terminal::{self, print};
use crate::http::Index;
use crate::plan::{Trouble, Verdict};
use crate::service::Circumstances;

#[derive(Args)]
pub struct Pools {
    #[command(flatten)]
    display: DisplayOptions,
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
        if self.display.json {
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
                health(&pool.verdict, &pool.circumstances),
            ]
        });
        let unreadable = unreadable.iter().map(|(name, verdict)| {
            [name.as_str(), "?", "?", "?", "?", &health(verdict, &Circumstances::default())]
                .map(str::to_owned)
                .to_vec()
        });
        let header = ["POOL", "VERSION", "PRODUCERS", "CONSUMERS", "STRATEGY", "HEALTH"];
        let mut text = terminal::table(&header, readable.merge(unreadable));
        for (name, _) in pools.iter().filter(|(_, pool)| !pool.circumstances.out.is_empty()) {
            let groups = out::fetch(&self.connection.pool_client(name)?, Pin::default());
            text += &format!("\nOut in {name}:\n{}", out::lines("  ", &groups, &self.display));
        }
        print(text.as_bytes())
    }
}

fn health(verdict: &Verdict, circumstances: &Circumstances) -> String {
    let codes =
        |troubles: &[Trouble]| Vec::from_iter(troubles.iter().map(|it| it.code.clone()).dedup());
    let (main, notes) = match verdict.healthy {
        true => ("healthy".to_owned(), codes(&verdict.notes)),
        false => (codes(&verdict.problems).join(", "), Vec::new()),
    };
    let remarks = [circumstances.in_words(), notes].concat();
    if remarks.is_empty() { main } else { format!("{main} ({})", remarks.join(", ")) }
}
