//! The flag `--database`, and the commands that need nothing else: `allot migrate`, `verify`,
//! `export`, `import` and `restored`.

use std::io::{self, BufWriter};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish};
use tokio::runtime::Builder;

use crate::cli::shared::runtime::block_on;
use crate::cli::shared::terminal::{self, print};
use crate::pool::{Cases, counted};
use crate::store::{self, Archive, Database, Extent, Imported, Opening, Store};

#[derive(Args)]
pub struct Storage {
    /// sqlite://FILE, or postgres://USER:PASSWORD@HOST/DATABASE for several replicas
    // The URL stays text, because clap would repeat a value that it refuses, password and all.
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
    /// Runs `command` on an async runtime.
    pub fn run<F: Future<Output = Result<()>>>(
        self,
        command: impl FnOnce(Self) -> F,
    ) -> Result<()> {
        self.trust_only_sslrootcert()?;
        block_on(Builder::new_multi_thread(), command(self))
    }

    /// Makes the URL's `sslrootcert` the only authority that is trusted, as it is in libpq.
    ///
    /// The driver adds that file to the system's authorities. Only environment variables can say
    /// what the system's are, and safe Rust can set those only for a new process. So this replaces
    /// the process with a copy of itself that has them set, unless it is that copy already.
    pub fn trust_only_sslrootcert(&self) -> Result<()> {
        #[cfg(unix)]
        if let Some(file) = self.database()?.root_certificates() {
            use std::env;
            use std::os::unix::process::CommandExt;

            let is_only_authority = env::var_os("SSL_CERT_FILE").is_some_and(|set| set == file)
                && env::var_os("SSL_CERT_DIR").is_none();
            if is_only_authority {
                return Ok(());
            }
            let error = std::process::Command::new(env::current_exe()?)
                .args(env::args_os().skip(1))
                .env("SSL_CERT_FILE", file)
                .env_remove("SSL_CERT_DIR")
                .exec();
            return Err(error).context("cannot start again with sslrootcert as the only authority");
        }
        Ok(())
    }

    pub(super) fn database(&self) -> Result<Database> {
        self.database.parse()
    }

    async fn open(&self, opening: Opening) -> Result<Arc<Store>> {
        Store::open(self.database()?, opening).await.context(CANNOT_OPEN)
    }

    pub async fn migrate(self) -> Result<()> {
        self.open(Opening::Migrate).await?.close().await;
        print(b"the tables are up to date\n")
    }

    async fn open_to_read(&self) -> Result<(Archive, Vec<Extent>, ProgressBar)> {
        let mut archive = self.open(Opening::Read).await?.archive().await?;
        let extents =
            archive.extents().await.context("cannot read allot's tables; check --database")?;
        let bar =
            progress_bar(extents.iter().map(|extent| extent.generations.unsigned_abs()).sum());
        Ok((archive, extents, bar))
    }

    /// A wrong URL must not make a new, empty database, and pass for success.
    pub(super) async fn open_existing(&self) -> Result<Arc<Store>> {
        self.open_to_read().await?.0.close().await;
        self.open(Opening::Write).await
    }

    pub async fn verify(self) -> Result<()> {
        let (mut archive, extents, bar) = self.open_to_read().await?;
        let mut bad_pools = 0;
        for extent in &extents {
            match archive.verify(extent, || bar.inc(1)).await {
                Ok(()) => {}
                Err(error @ store::Error::Unavailable(_)) => return Err(error.into()),
                Err(error) => {
                    bar.suspend(|| terminal::error(error));
                    bad_pools += 1;
                }
            }
        }
        bar.finish_and_clear();
        archive.close().await;
        let pools = counted(extents.len(), "pool");
        if bad_pools > 0 {
            bail!("{bad_pools} of {pools} failed verification");
        }
        let pruned = extents.iter().filter(|extent| extent.first_kept > 1);
        if let Some(pools) = Cases::of_names(pruned.map(|extent| &extent.pool)).in_words() {
            terminal::note(format_args!(
                "the oldest generations of {pools} were pruned, and are not checked"
            ));
        }
        let generations = counted(bar.position() as usize, "generation");
        print(format!("verified {generations} of {pools}\n").as_bytes())
    }

    pub async fn export(self) -> Result<()> {
        let (mut archive, extents, bar) = self.open_to_read().await?;
        archive.export(&extents, BufWriter::new(io::stdout().lock()), || bar.inc(1)).await?;
        archive.close().await;
        Ok(())
    }

    pub async fn import(self) -> Result<()> {
        let store = self.open(Opening::Write).await?;
        let bar = progress_bar(0);
        let progress = |remaining| advance(&bar, remaining);
        let Imported { generations, restored, ahead } =
            store.import(io::stdin().lock(), progress).await.context("nothing was imported")?;
        store.close().await;
        let present = bar.position() - generations;
        bar.finish_and_clear();
        if let Some(pools) = Cases::of_names(ahead).in_words() {
            terminal::warning(format_args!(
                "restored nothing of {pools}: the database is ahead of the export. \
                 To go back, use `allot rollback`, or import into an empty database"
            ));
        }
        if let Some(pools) = Cases::of_names(restored).in_words() {
            terminal::note(format_args!("restored {pools}; {GOES_ON}"));
        }
        let generations = counted(generations as usize, "generation");
        print(format!("imported {generations}; {present} already there\n").as_bytes())
    }

    pub async fn restored(self) -> Result<()> {
        let store = self.open_existing().await?;
        let pools = counted(store.flag_all_as_restored().await? as usize, "pool");
        store.close().await;
        print(format!("marked {pools} as restored; {GOES_ON}\n").as_bytes())
    }
}

pub(super) const CANNOT_OPEN: &str = "cannot open the database; check --database";
const GOES_ON: &str = "a server will go on from a version above all that may have been lost";

/// Makes a bar, which is drawn only if standard error is a terminal.
pub(super) fn progress_bar(generations: u64) -> ProgressBar {
    ProgressBar::new(generations).with_finish(ProgressFinish::AndClear)
}

/// Counts one generation on a bar whose length is known only from how many are `remaining`.
pub(super) fn advance(bar: &ProgressBar, remaining: u64) {
    bar.inc(1);
    bar.set_length(bar.position() + remaining);
}
