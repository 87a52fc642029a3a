//! `allot prune`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use jiff::Timestamp;

use super::database::{Storage, advance, progress_bar};
use crate::cli::shared::terminal::{self, print};
use crate::cli::shared::time::parse_time;
use crate::pool::PoolName;
use crate::store::{Cut, Hold};

#[derive(Args)]
pub struct Prune {
    /// The pool whose history is shortened
    pool: PoolName,
    /// Keep the version that was in force at this time, such as 2026-01-01 or "90d ago", and all later
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    before: Timestamp,
    /// The new file that gets the old generations, as an export
    #[arg(long, value_name = "FILE")]
    archive: PathBuf,
    #[command(flatten)]
    storage: Storage,
}

impl Prune {
    pub fn run(self) -> Result<()> {
        let Self { pool, before, archive, storage } = self;
        storage.run(async |storage| {
            let store = storage.open_existing().await?;
            let cut = store.find_cut(&pool, before).await.context("nothing was pruned")?;
            let Cut { first_kept, checkpoint, needed: (needed, hold), .. } = &cut;
            if !matches!(hold, Hold::Time) {
                terminal::note(format_args!("version {needed} stays, because it {hold}"));
            }
            let outcome = if checkpoint > first_kept {
                let bar = progress_bar(0);
                let progress = |remaining| advance(&bar, remaining);
                let first = store.prune(&pool, &cut, &archive, progress).await?;
                if first < *checkpoint {
                    terminal::note(
                        "this finished an earlier run; to prune more, name a new archive",
                    );
                }
                format!("moved the versions of {pool} before {first} to {}", archive.display())
            } else {
                format!("nothing to prune: {pool} needs the checkpoint at its oldest version")
            };
            store.close().await;
            print(format!("{outcome}\n").as_bytes())
        })
    }
}
