//! Moves a pool's old generations to an archive.
//!
//! Rows go only once a complete archive on disk has been read back. They go oldest first, and each
//! transaction ends at a checkpoint, so after a crash at any point the rest is a whole history.

use std::fs::File;
use std::io::{BufReader, BufWriter};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use tempfile::NamedTempFile;

use super::Cut;
use super::line::Line;
use super::verify::ChainVerifier;
use crate::pool::PoolName;
use crate::store::connection::{Database, TransactionMode, transact};
use crate::store::{Error, Lane, Store, Version};

/// A batch is a page of rows, and those up to the next checkpoint. It gets the time for this many bytes.
const BATCH_BYTES: usize = 256 << 20;
/// After each batch, servers have the database for this long more than the batch did.
const BREATHER: Duration = Duration::from_millis(20);

impl Database {
    /// Returns the SQL that lifts the guard against deleting generations, and that puts it back. No
    /// other transaction ever sees it lifted.
    fn without_guard(&self) -> [&'static str; 2] {
        match self {
            Self::Sqlite(_) => [
                "DROP TRIGGER IF EXISTS pool_generations_no_delete",
                "CREATE TRIGGER pool_generations_no_delete BEFORE DELETE ON pool_generations
                 BEGIN SELECT RAISE(ABORT, 'pool_generations is append-only'); END",
            ],
            Self::Postgres(_) => [
                "ALTER TABLE pool_generations DISABLE TRIGGER USER",
                "ALTER TABLE pool_generations ENABLE TRIGGER USER",
            ],
        }
    }
}

impl Store {
    /// Prunes up to a cut, and returns the pool's oldest version after that. An archive that exists is
    /// never written to: the run that made it is finished instead.
    pub async fn prune(
        &self,
        pool: &PoolName,
        cut: &Cut,
        archive: &Path,
        progress: impl Fn(u64),
    ) -> Result<Version> {
        if !archive.try_exists()? {
            let written = self.write_archive(pool, cut, archive, progress).await;
            written.with_context(|| format!("cannot write {}", archive.display()))?;
        }
        let (end, digest) = self.end_of_archive(pool, cut, archive).await.with_context(|| {
            format!(
                "{} is not an archive of what there is to prune; name a new file",
                archive.display()
            )
        })?;
        let (mut first, goal) = (cut.first_kept, cut.checkpoint.min(end + 1));
        if let Some(retirement) = cut.retirement.filter(|it| it.version < goal) {
            self.forget(pool, &cut.outdated, retirement.at).await?;
        }
        while first < goal {
            let began = Instant::now();
            let least = self.page(pool, first, goal - 1).await?.last;
            first = self.remove_up_to(pool, least, (end, &digest)).await.with_context(|| {
                format!("the archive is complete, but the generations from {first} on are still in the database; as the tables' owner, run this again")
            })?;
            tokio::time::sleep(began.elapsed() + BREATHER).await;
        }
        Ok(first)
    }

    async fn write_archive(
        &self,
        pool: &PoolName,
        cut: &Cut,
        archive: &Path,
        progress: impl Fn(u64),
    ) -> Result<()> {
        let folder =
            archive.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mut output = BufWriter::new(NamedTempFile::new_in(folder)?);
        let mut verifier = ChainVerifier::new(pool.as_str(), cut.first_kept);
        let breaks = self.breaks(Lane::Read, pool, cut.checkpoint).await?;
        let (mut next, last) = (cut.first_kept, cut.checkpoint - 1);
        while next <= last {
            for record in self.rows(Lane::Read, pool, self.page(pool, next, last).await?).await? {
                verifier.judge(&record)?;
                let version = record.entry.version;
                let remaining = breaks.count_up_to(last) - breaks.count_up_to(version);
                let pruned = version == cut.first_kept && version > 1;
                Line { remaining, pruned, record }.write(&mut output)?;
                progress(remaining.unsigned_abs());
                next = version + 1;
            }
        }
        // Once the others are gone, nothing could check what the first that stays has changed.
        verifier.judge(&self.record(pool, cut.checkpoint).await?)?;
        let file = output.into_inner().map_err(|error| error.into_error())?;
        file.as_file().sync_all()?;
        file.persist_noclobber(archive).map_err(|error| error.error)?;
        Ok(File::open(folder)?.sync_all()?)
    }

    /// Returns the last version of an archive, and its digest, if it has the pool's oldest generations
    /// up to a checkpoint.
    async fn end_of_archive(
        &self,
        pool: &PoolName,
        cut: &Cut,
        archive: &Path,
    ) -> Result<(Version, String)> {
        let (first, last, digest) = read_back(archive, pool)?;
        ensure!((first..=last).contains(&cut.first_kept), "it has versions {first} to {last}");
        let next = self.record(pool, last + 1).await?.entry;
        ensure!(
            next.checkpoint && next.parent_digest.as_ref() == Some(&digest),
            "the pool does not go on from it"
        );
        Ok((last, digest))
    }

    /// Removes the generations up to `least`, and on to the next checkpoint, which it returns. The
    /// database must still hold the history that leads to the archive's `end`.
    async fn remove_up_to(
        &self,
        pool: &PoolName,
        least: Version,
        end: (Version, &str),
    ) -> Result<Version> {
        let [lift, put_back] = self.database.without_guard();
        let advance = "UPDATE pool_heads SET first_kept = (
                 SELECT MIN(version) FROM pool_generations WHERE pool = $1 AND version > $2 AND checkpoint)
             WHERE pool = $1 AND EXISTS (
                 SELECT 1 FROM pool_generations WHERE pool = $1 AND version = $3 AND digest = $4)
             RETURNING first_kept";
        let remove = "DELETE FROM pool_generations WHERE pool = $1 AND version < $2";
        let forget = "DELETE FROM pool_list_summaries WHERE pool = $1";
        let first: Result<_, Error> = transact!(
            self,
            Lane::Write,
            TransactionMode::WRITE.moving(BATCH_BYTES),
            |connection| async {
                sqlx::raw_sql(lift).execute(&mut *connection).await?;
                let query = sqlx::query_scalar(advance)
                    .bind(pool.as_str())
                    .bind(least)
                    .bind(end.0)
                    .bind(end.1);
                let first: Option<Version> = query.fetch_optional(&mut *connection).await?;
                sqlx::query(remove)
                    .bind(pool.as_str())
                    .bind(first.unwrap_or(0))
                    .execute(&mut *connection)
                    .await?;
                sqlx::query(forget).bind(pool.as_str()).execute(&mut *connection).await?;
                sqlx::raw_sql(put_back).execute(connection).await?;
                Ok(first)
            }
        );
        first?.context("the pool was restored or pruned meanwhile")
    }
}

/// Checks an archive of one pool, and returns its first version, its last, and the digest of that.
fn read_back(archive: &Path, pool: &PoolName) -> Result<(Version, Version, String)> {
    let mut extent: Option<(Version, Version, String)> = None;
    for line in Line::read_all(BufReader::new(File::open(archive)?)) {
        let entry = line?.record.entry;
        let (first, before) = (entry.parent_version() + 1, extent.as_ref().map(|it| &it.2));
        if entry.pool != pool.as_str() || before.is_some() && before != entry.parent_digest.as_ref()
        {
            bail!("it has more than one run of this pool's generations");
        }
        extent = Some((extent.map_or(first, |it| it.0), entry.version, entry.digest));
    }
    extent.context("it is empty")
}
