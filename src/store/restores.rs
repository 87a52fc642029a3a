//! Notices that the database has been restored, and flags its pools. The server that next loads a
//! flagged pool makes the generation `restore`, and until then nothing can be written to it.
//!
//! Each head names the database in which it was written, so a head in any other is flagged by that
//! alone. A SQLite file has no identity that a copy of it would lack. So a mark beside the file
//! names the last commit, and a file that lacks that commit has been put back.

use sqlx::AssertSqlSafe;

use super::connection::{Database, Mark, TransactionMode, transact};
use super::{Entry, Error, Lane, Store};

/// No database has this id.
pub(super) const FLAGGED: &str = "restored";

impl Store {
    /// Prepares a database that is opened for writing.
    pub(super) async fn notice_restore(&self) -> Result<(), Error> {
        if let Database::Sqlite(sqlite) = &self.database {
            self.compare_with(sqlite.mark()).await?;
        }
        // Releases before format 3 named no database, and an upgrade is no restore.
        let adopt = format!(
            "UPDATE pool_heads SET database_id = {} WHERE database_id IS NULL",
            self.database.id()
        );
        transact!(self, Lane::Write, TransactionMode::WRITE, |connection| async {
            Ok(sqlx::query(AssertSqlSafe(&*adopt)).execute(connection).await.map(drop)?)
        })
    }

    async fn compare_with(&self, mark: Mark) -> Result<(), Error> {
        let is_restored = match mark.read().await? {
            Some(commit) if commit.is_empty() => return Ok(()),
            Some(commit) => match Mark::parse(&commit) {
                Some((pool, version, digest)) if self.has(&pool, version, digest).await? => {
                    return Ok(());
                }
                _ => true,
            },
            // Another server may be starting too. It makes the mark before it names the database in
            // any head, so the mark is looked for again after the heads.
            None => self.has_named_heads().await? && mark.read().await?.is_none(),
        };
        if is_restored {
            self.flag_all_as_restored().await?;
            return mark.clear().await;
        }
        mark.create().await
    }

    async fn has_named_heads(&self) -> Result<bool, Error> {
        let sql = "SELECT EXISTS (SELECT 1 FROM pool_heads WHERE database_id IS NOT NULL)";
        transact!(self, Lane::Follow, TransactionMode::READ, |connection| async {
            Ok(sqlx::query_scalar(sql).fetch_one(connection).await?)
        })
    }

    /// Returns the number of pools.
    pub async fn flag_all_as_restored(&self) -> Result<u64, Error> {
        transact!(self, Lane::Write, TransactionMode::WRITE, |connection| async {
            let flag = sqlx::query("UPDATE pool_heads SET database_id = $1").bind(FLAGGED);
            Ok(flag.execute(connection).await?.rows_affected())
        })
    }

    /// Tells whether the database has ever been restored. A pool that it lacks may then be one that
    /// it has lost.
    pub async fn was_restored(&self) -> Result<bool, Error> {
        let sql = format!(
            "SELECT EXISTS (SELECT 1 FROM pool_heads WHERE database_id <> {}) OR EXISTS (
                 SELECT 1 FROM pool_generations WHERE action IN ('restore', 'retire') AND action <> 'retire')",
            self.database.id()
        );
        transact!(self, Lane::Follow, TransactionMode::READ, |connection| async {
            Ok(sqlx::query_scalar(AssertSqlSafe(&*sql)).fetch_one(connection).await?)
        })
    }

    /// Notes a commit in the mark. The commit stands even if that fails.
    pub(super) async fn mark_commit(&self, entry: &Entry) {
        if let Database::Sqlite(sqlite) = &self.database
            && let Err(error) = sqlite.mark().write(&entry.pool, entry.version, &entry.digest).await
        {
            tracing::warn!(%error, "a restore to just before this write would go unnoticed");
        }
    }
}
