//! `allot migrate`, `verify`, `export` and `import`, which go to the database directly.

use std::io::{self, BufWriter};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish};
use tokio::runtime::Builder;

use crate::cli::shared::runtime::block_on;
use crate::cli::shared::terminal::{self, print};
use crate::pool::counted;
use crate::store::{self, Archive, Database, Extent, Opening, Store};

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
    /// Runs a command that uses the database.
    pub fn run<F: Future<Output = Result<()>>>(
        self,
        command: impl FnOnce(Self) -> F,
    ) -> Result<()> {
        self.trust_only_its_authorities()?;
        block_on(Builder::new_multi_thread(), command(self))
    }

    /// The driver adds `sslrootcert` to the system's authorities, where libpq trusts it alone. Only
    /// variables can say what the system's are, and safe Rust can set those only for a new process.
    pub fn trust_only_its_authorities(&self) -> Result<()> {
        #[cfg(unix)]
        if let Some(file) = self.database.parse::<Database>()?.root_certificates()
            && (std::env::var_os("SSL_CERT_FILE").is_none_or(|set| set != file)
                || std::env::var_os("SSL_CERT_DIR").is_some())
        {
            let mut again = std::process::Command::new(std::env::current_exe()?);
            again
                .args(std::env::args_os().skip(1))
                .env("SSL_CERT_FILE", file)
                .env_remove("SSL_CERT_DIR");
            let error = std::os::unix::process::CommandExt::exec(&mut again);
            return Err(error).context("cannot start again with sslrootcert as the only authority");
        }
        Ok(())
    }

    pub async fn open(&self, opening: Opening) -> Result<Arc<Store>> {
        Store::open(self.database.parse()?, opening)
            .await
            .context("cannot open the database; check --database")
    }

    pub async fn migrate(self) -> Result<()> {
        self.open(Opening::Migrate).await?;
        print(b"the tables are up to date\n")
    }

    async fn open_to_read(&self) -> Result<(Archive, Vec<Extent>, ProgressBar)> {
        let mut store = self.open(Opening::Read).await?.archive().await?;
        let extents =
            store.extents().await.context("cannot read allot's tables; check --database")?;
        let bar =
            progress_bar(extents.iter().map(|extent| extent.last_version.unsigned_abs()).sum());
        Ok((store, extents, bar))
    }

    pub async fn verify(self) -> Result<()> {
        let (mut store, extents, bar) = self.open_to_read().await?;
        let mut bad_pools = 0;
        for extent in &extents {
            match store.verify(extent, || bar.inc(1)).await {
                Ok(()) => {}
                Err(error @ store::Error::Unavailable(_)) => return Err(error.into()),
                Err(error) => {
                    bar.suspend(|| terminal::error(error));
                    bad_pools += 1;
                }
            }
        }
        bar.finish_and_clear();
        store.close().await;
        let pools = counted(extents.len(), "pool");
        if bad_pools > 0 {
            bail!("{bad_pools} of {pools} failed verification");
        }
        print(
            format!("verified {} of {pools}\n", counted(bar.position() as usize, "generation"))
                .as_bytes(),
        )
    }

    pub async fn export(self) -> Result<()> {
        let (mut store, extents, bar) = self.open_to_read().await?;
        store.export(&extents, BufWriter::new(io::stdout().lock()), || bar.inc(1)).await?;
        store.close().await;
        Ok(())
    }

    pub async fn import(self) -> Result<()> {
        let (store, bar) = (self.open(Opening::Write).await?, progress_bar(0));
        let progress = |remaining| {
            bar.inc(1);
            bar.set_length(bar.position() + remaining);
        };
        let imported =
            store.import(io::stdin().lock(), progress).await.context("nothing was imported")?;
        let present = bar.position() - imported;
        bar.finish_and_clear();
        print(
            format!(
                "imported {}; {present} already there\n",
                counted(imported as usize, "generation")
            )
            .as_bytes(),
        )
    }
}

/// Drawn only when standard error is a terminal.
fn progress_bar(generations: u64) -> ProgressBar {
    ProgressBar::new(generations).with_finish(ProgressFinish::AndClear)
}
