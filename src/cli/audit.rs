//! `allot verify`, `export` and `import`, which go to the database directly.

use std::io::{self, BufWriter};

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish};

use super::{print, show};
use crate::store::{self, Extent, Opening, Store};

#[derive(Args)]
pub struct Storage {
    /// sqlite://FILE, or postgres://USER:PASSWORD@HOST/DATABASE for several replicas
    // Kept as text, because clap would repeat a value that it refuses, password and all.
    #[arg(
        long,
        env = "ALLOT_DATABASE",
        hide_env_values = true,
        default_value = "sqlite://allot.db",
        value_name = "URL"
    )]
    database: String,
}

impl Storage {
    pub async fn open(&self, opening: Opening) -> Result<Store> {
        let database = self.database.parse().map_err(|fault: &str| anyhow!(fault))?;
        Store::open(database, opening).await.context("cannot open the database; check --database")
    }

    async fn open_to_read(&self) -> Result<(Store, Vec<Extent>, ProgressBar)> {
        let store = self.open(Opening::ToRead).await?;
        let extents =
            store.extents().await.context("cannot read allot's tables; check --database")?;
        let bar =
            progress_bar(extents.iter().map(|extent| extent.last_version.unsigned_abs()).sum());
        Ok((store, extents, bar))
    }

    pub async fn verify(self) -> Result<()> {
        let (store, extents, bar) = self.open_to_read().await?;
        let mut bad_pools = 0;
        for extent in &extents {
            match store.verify(extent, || bar.inc(1)).await {
                Ok(()) => {}
                Err(error @ store::Error::Unavailable(_)) => return Err(error.into()),
                Err(error) => {
                    bar.suspend(|| show::error(error));
                    bad_pools += 1;
                }
            }
        }
        bar.finish_and_clear();
        store.close().await;
        let pools = show::counted(extents.len(), "pool");
        if bad_pools > 0 {
            bail!("{bad_pools} of {pools} failed verification");
        }
        print(
            format!(
                "verified {} of {pools}\n",
                show::counted(bar.position() as usize, "generation")
            )
            .as_bytes(),
        )
    }

    pub async fn export(self) -> Result<()> {
        let (store, extents, bar) = self.open_to_read().await?;
        store.export(&extents, BufWriter::new(io::stdout().lock()), || bar.inc(1)).await?;
        store.close().await;
        Ok(())
    }

    pub async fn import(self) -> Result<()> {
        let (store, bar) = (self.open(Opening::ToWrite).await?, progress_bar(0));
        let progress = |remaining| {
            bar.inc(1);
            bar.set_length(bar.position() + remaining);
        };
        let imported =
            store.import(io::stdin().lock(), progress).await.context("nothing was imported")?;
        let present = bar.position() - imported;
        bar.finish_and_clear();
        store.close().await;
        print(
            format!(
                "imported {}; {present} already there\n",
                show::counted(imported as usize, "generation")
            )
            .as_bytes(),
        )
    }
}

/// Drawn only when standard error is a terminal.
fn progress_bar(generations: u64) -> ProgressBar {
    ProgressBar::new(generations).with_finish(ProgressFinish::AndClear)
}
