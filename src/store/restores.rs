//! Notices that the database has been restored, and flags its pools. The server that next loads a
//! flagged pool makes the generation `restore`, and until then nothing can be written to it.
//!
//! Each head names the database in which it was written, so a head in any other is flagged by that
//! alone. A SQLite file has no identity that a copy of it would lack. So a mark beside the file
//! names the last commit, and a file that lacks that commit has been put back.

use sqlx::AssertSqlSafe;

use super::connection::{Database, Mark, Marked, TransactionMode, transact};
use super::{Entry, Error, Lane, Store};

/// No database has this id.
pub(super) const FLAGGED: &str = "restored";

impl Database {
    /// Returns an SQL condition on a `head` from before format 3, which names no database. It tells
    /// an upgrade from the restore of an older dump.
    ///
    /// In PostgreSQL, a write stores a generation and its head in one transaction. A restore loads
    /// either each table in a transaction of its own, or all generations and heads in one.
    fn was_written_here(&self) -> &'static str {
        match self {
            Self::Sqlite(_) => "TRUE",
            Self::Postgres(_) => {
                "(SELECT bool_and((g.xmin = head.xmin) = (g.version = head.version)) FROM pool_generations g
                  WHERE g.pool = head.pool AND g.version IN (1, head.version))"
            }
        }
    }
}

impl Store {
    /// Prepares a database that is opened for writing.
    pub(super) async fn notice_restore(&self) -> Result<(), Error> {
        if let Database::Sqlite(sqlite) = &self.database {
            self.compare_with(sqlite.mark()).await?;
        }
        let name_heads = format!(
            "UPDATE pool_heads AS head SET database_id = CASE WHEN {} THEN {} ELSE '{FLAGGED}' END
             WHERE database_id IS NULL",
            self.database.was_written_here(),
            self.database.id()
        );
        transact!(self, Lane::Write, TransactionMode::WRITE, |connection| async {
            Ok(sqlx::query(AssertSqlSafe(&*name_heads)).execute(connection).await.map(drop)?)
        })
    }

    /// A mark that shows a restore stays until the next commit, in case the backup is put back
    /// again.
    async fn compare_with(&self, mark: Mark) -> Result<(), Error> {
        // The heads are read first, because another server that starts makes the mark before it
        // names the database in any of them.
        let was_marked = self.has_named_heads().await?;
        let is_restored = match mark.read().await? {
            Marked::Missing if !was_marked => return mark.create().await,
            Marked::Missing | Marked::Untrusted => true,
            Marked::NoCommit => false,
            Marked::Commit { pool, version, digest } => !self.has(&pool, version, &digest).await?,
        };
        if is_restored {
            self.flag_all_as_restored().await?;
        }
        Ok(())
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
        // SQLite uses the index `pool_breaks` only if the query repeats its condition. A restore may
        // have been pruned, but nothing else leads to such high versions.
        let sql = format!(
            "SELECT EXISTS (SELECT 1 FROM pool_heads WHERE database_id <> {} OR first_kept > 1e15) OR EXISTS (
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
