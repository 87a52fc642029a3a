//! What a running server reads.

use futures_util::TryStreamExt;
use sqlx::{AssertSqlSafe, Row};

use crate::pool::PoolName;
use crate::store::connection::{TransactionMode, transact};
use crate::store::{Action, Error, Format, Lane, Record, Store, Version};

/// A page of whole rows ends once they pass this size.
pub(super) const PAGE_BYTES: usize = 4 << 20;

/// Where a pool's history ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Head {
    /// The newest generation, as `pool_heads` has it.
    pub version: Version,
    pub digest: String,
    /// The version of the newest row. It differs from `version` only if someone has tampered with
    /// the tables.
    pub last_row: Version,
    /// The database has been restored since this head was written, and may have lost later ones.
    pub is_restored: bool,
    /// The versions before this one have been pruned.
    pub first_kept: Version,
}

/// The rows that lead to a version.
pub struct RowSpan {
    first: Version,
    pub(in crate::store) last: Version,
    pub bytes: usize,
}

impl Store {
    /// Reads the heads of some pools, or of all.
    pub async fn heads(&self, only: Option<&[PoolName]>) -> Result<Vec<(PoolName, Head)>, Error> {
        let sql = format!(
            "SELECT pool, version, digest,
                 COALESCE((SELECT MAX(version) FROM pool_generations g WHERE g.pool = h.pool), 0),
                 COALESCE(database_id <> {}, FALSE), first_kept
             FROM pool_heads h {}",
            self.database.id(),
            if only.is_some() { "WHERE pool = $1" } else { "" }
        );
        transact!(self, Lane::Poll, TransactionMode::READ, |connection| async {
            let mut rows = Vec::new();
            if only.is_none() {
                rows = sqlx::query(AssertSqlSafe(&*sql)).fetch_all(&mut *connection).await?;
            }
            for pool in only.unwrap_or_default() {
                let query = sqlx::query(AssertSqlSafe(&*sql)).bind(pool.as_str());
                rows.extend(query.fetch_optional(&mut *connection).await?);
            }
            // The columns are read without checks, so that a damaged row troubles its own pool
            // alone.
            let heads = rows.iter().filter_map(|row| {
                let text = |column| {
                    String::from_utf8_lossy(row.try_get_unchecked(column).unwrap_or_default())
                };
                let number = |column| row.try_get_unchecked(column).unwrap_or_default();
                let is_restored = row.try_get_unchecked(4).unwrap_or_default();
                let head = Head {
                    version: number(1),
                    digest: text(2).into(),
                    last_row: number(3),
                    is_restored,
                    first_kept: number(5),
                };
                Some((text(0).parse().ok()?, head))
            });
            Ok(heads.collect())
        })
    }

    /// Returns the pools that have generations and no head.
    pub async fn orphans(&self) -> Result<Vec<PoolName>, Error> {
        let sql = "SELECT DISTINCT pool FROM pool_generations g
             WHERE checkpoint AND NOT EXISTS (SELECT 1 FROM pool_heads h WHERE h.pool = g.pool)";
        transact!(self, Lane::Follow, TransactionMode::READ.moving(64 << 20), |connection| async {
            let rows = sqlx::query(sql).fetch_all(connection).await?;
            Ok(rows.iter().filter_map(|row| row.try_get::<&str, _>(0).ok()?.parse().ok()).collect())
        })
    }

    /// Returns the version of a pool's newest row, or 0 if it has none.
    pub async fn last_row(&self, pool: &PoolName) -> Result<Version, Error> {
        let sql = "SELECT COALESCE(MAX(version), 0) FROM pool_generations WHERE pool = $1";
        transact!(self, Lane::Follow, TransactionMode::READ, |connection| async {
            Ok(sqlx::query_scalar(sql).bind(pool.as_str()).fetch_one(connection).await?)
        })
    }

    /// Tells whether this generation is still part of its pool's history. A pruned one is.
    pub async fn has(
        &self,
        pool: &PoolName,
        version: Version,
        digest: &str,
    ) -> Result<bool, Error> {
        let sql = "SELECT 1 FROM pool_generations WHERE pool = $1 AND version = $2 AND digest = $3
             UNION ALL SELECT 1 FROM pool_heads WHERE pool = $1 AND first_kept > $2";
        transact!(self, Lane::Follow, TransactionMode::READ, |connection| async {
            let query = sqlx::query(sql).bind(pool.as_str()).bind(version).bind(digest);
            Ok(query.fetch_optional(connection).await?.is_some())
        })
    }

    /// Finds the first version that is in a newer format than this build reads.
    pub async fn first_too_new(&self, pool: &PoolName) -> Result<Option<Version>, Error> {
        let sql = "SELECT MIN(version) FROM pool_generations WHERE pool = $1 AND format > $2";
        transact!(self, Lane::Follow, TransactionMode::LONG_READ, |connection| async {
            let query = sqlx::query_scalar(sql).bind(pool.as_str());
            Ok(query.bind(Format::NEWEST.number()).fetch_one(connection).await?)
        })
    }

    /// Finds the newest checkpoint up to a version.
    pub async fn checkpoint_up_to(
        &self,
        pool: &PoolName,
        version: Version,
    ) -> Result<Option<Version>, Error> {
        let sql = "SELECT MAX(version) FROM pool_generations WHERE pool = $1 AND version <= $2 AND checkpoint";
        transact!(self, Lane::Read, TransactionMode::READ, |connection| async {
            Ok(sqlx::query_scalar(sql)
                .bind(pool.as_str())
                .bind(version)
                .fetch_one(connection)
                .await?)
        })
    }

    /// Finds the fewest rows that lead to `version` from the version `held`, which is 0 if there is
    /// none.
    pub async fn span_to(
        &self,
        lane: Lane,
        pool: &PoolName,
        held: Version,
        version: Version,
    ) -> Result<RowSpan, Error> {
        let sql = "SELECT MIN(version), SUM(octet_length(content) + octet_length(changes))
             FROM pool_generations WHERE pool = $1 AND version <= $3 AND version >= (
                 SELECT COALESCE(MAX(version), $2 + 1) FROM pool_generations
                 WHERE pool = $1 AND version > $2 AND version <= $3 AND checkpoint)";
        let found = transact!(self, lane, TransactionMode::READ, |connection| async {
            Ok(sqlx::query_as(sql)
                .bind(pool.as_str())
                .bind(held)
                .bind(version)
                .fetch_one(connection)
                .await?)
        });
        let (first, bytes): (Option<Version>, Option<i64>) =
            found.map_err(|error| error.at(pool, version))?;
        Ok(RowSpan {
            first: first.unwrap_or(version),
            last: version,
            bytes: bytes.unwrap_or(0) as usize,
        })
    }

    /// Finds the rows from `first` on, as far as one page goes toward `last`.
    pub async fn page(
        &self,
        pool: &PoolName,
        first: Version,
        last: Version,
    ) -> Result<RowSpan, Error> {
        const ROWS: i64 = 2_000;
        let sql = "SELECT MAX(version), SUM(size) FROM (
                 SELECT version, size, SUM(size) OVER (ORDER BY version) - size AS before FROM (
                     SELECT version, octet_length(content) + octet_length(changes) AS size
                     FROM pool_generations WHERE pool = $1 AND version BETWEEN $2 AND $3
                     ORDER BY version LIMIT $5) page) sized
             WHERE before < $4";
        let found = transact!(self, Lane::Read, TransactionMode::LONG_READ, |connection| async {
            let query = sqlx::query_as(sql).bind(pool.as_str()).bind(first).bind(last);
            Ok(query.bind(PAGE_BYTES as i64).bind(ROWS).fetch_one(connection).await?)
        });
        let (last, bytes): (Option<Version>, Option<i64>) =
            found.map_err(|error| error.at(pool, first))?;
        Ok(RowSpan { first, last: last.unwrap_or(first), bytes: bytes.unwrap_or(0) as usize })
    }

    /// Reads one generation.
    pub async fn record(&self, pool: &PoolName, version: Version) -> Result<Record, Error> {
        let span = self.page(pool, version, version).await?;
        self.rows(Lane::Read, pool, span).await?.pop().ok_or_else(|| Error::missing(pool, version))
    }

    pub async fn rows(
        &self,
        lane: Lane,
        pool: &PoolName,
        span: RowSpan,
    ) -> Result<Vec<Record>, Error> {
        let sql = "SELECT * FROM pool_generations WHERE pool = $1 AND version BETWEEN $2 AND $3 ORDER BY version";
        transact!(self, lane, TransactionMode::READ.moving(span.bytes), |connection| async {
            let query = sqlx::query_as::<_, Record>(sql).bind(pool.as_str());
            let mut rows = query.bind(span.first).bind(span.last).fetch(connection);
            let (mut records, mut reached) = (Vec::new(), span.first - 1);
            while reached < span.last {
                let due = reached + 1;
                let row =
                    rows.try_next().await.map_err(|error| Error::from(error).at(pool, due))?;
                // The digests show whether a restore really follows the row before it.
                let row =
                    row.filter(|row| row.entry.version == due || row.entry.is(Action::Restore));
                let row = row.ok_or_else(|| Error::missing(pool, due))?;
                reached = row.entry.version;
                records.push(row);
            }
            Ok(records)
        })
    }
}
