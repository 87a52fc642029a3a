//! What a running server asks of the database.

use std::time::Duration;

use futures_util::TryStreamExt;
use sqlx::Connection;

use super::backend::{READ_DEADLINE, WRITE_DEADLINE, with_connection};
use super::{Entry, Error, FORMAT, Head, Record, Store, Version};
use crate::pool::PoolName;

/// A page of history ends early rather than pass this size.
const PAGE_BYTES: usize = 32 << 20;

/// The extra time that a large row gets.
fn transfer_time(bytes: usize) -> Duration {
    const BYTES_PER_MILLISECOND: usize = 2_000;
    Duration::from_millis((bytes / BYTES_PER_MILLISECOND) as u64)
}

/// Appends a record to its pool's chain, inside a transaction.
/// Gives false if its parent is not the pool's newest generation.
macro_rules! append {
    ($transaction:expr, $record:expr) => {{
        let $crate::store::Record { entry, content } = $record;
        let inserted = sqlx::query(
            "INSERT INTO pool_generations (pool, version, format, created_at, actor, reason, action,
                 planner, mass_removal, checkpoint, digest, parent_digest, changes, content)
             SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14
             WHERE $2 = 1 OR EXISTS (
                 SELECT 1 FROM pool_generations WHERE pool = $1 AND version = $2 - 1 AND digest = $12)
             ON CONFLICT DO NOTHING",
        )
        .bind(&entry.pool)
        .bind(entry.version)
        .bind(entry.format)
        .bind(&entry.created_at)
        .bind(&entry.actor)
        .bind(&entry.reason)
        .bind(&entry.action)
        .bind(&entry.planner)
        .bind(entry.mass_removal)
        .bind(entry.checkpoint)
        .bind(&entry.digest)
        .bind(&entry.parent_digest)
        .bind(&entry.changes)
        .bind(content)
        .execute(&mut *$transaction)
        .await?
        .rows_affected()
            == 1;
        if inserted {
            sqlx::query(
                "INSERT INTO pool_heads (pool, version, digest) VALUES ($1, $2, $3)
                 ON CONFLICT (pool) DO UPDATE SET version = $2, digest = $3",
            )
            .bind(&entry.pool)
            .bind(entry.version)
            .bind(&entry.digest)
            .execute(&mut *$transaction)
            .await?;
        }
        inserted
    }};
}

pub(super) use append;

impl Store {
    /// Stores a record durably. Gives false if another writer came first.
    pub async fn commit(&self, record: &Record) -> Result<bool, Error> {
        with_connection!(self, WRITE_DEADLINE + transfer_time(record.size()), |connection| async {
            let mut transaction = connection.begin_with(self.begin_write()).await?;
            let appended = append!(transaction, record);
            if let Some(notify) = self.notification().filter(|_| appended) {
                sqlx::query(notify).execute(&mut *transaction).await?;
            }
            transaction.commit().await.map(|()| appended)
        })
    }

    /// The newest generation of every pool, or of one.
    ///
    /// If the newest rows are gone, this is still the one that `pool_heads` vouches for. It then
    /// fails to load, and no write can cover the loss.
    pub async fn heads(&self, only: Option<&PoolName>) -> Result<Vec<Head>, Error> {
        let sql = "SELECT h.pool, COALESCE(g.version, h.version) AS version,
                 COALESCE(g.format, 1) AS format, COALESCE(g.digest, h.digest) AS digest
             FROM pool_heads h LEFT JOIN pool_generations g ON g.pool = h.pool AND g.version = (
                 SELECT MAX(version) FROM pool_generations WHERE pool = h.pool AND version >= h.version)
             WHERE $1 IS NULL OR h.pool = $1";
        with_connection!(self, READ_DEADLINE, |connection| {
            sqlx::query_as(sql).bind(only.map(PoolName::as_str)).fetch_all(connection)
        })
    }

    /// Whether this generation is still part of its pool's history.
    pub async fn has(&self, head: &Head) -> Result<bool, Error> {
        let sql = "SELECT 1 FROM pool_generations WHERE pool = $1 AND version = $2 AND digest = $3";
        with_connection!(self, READ_DEADLINE, |connection| async {
            let query = sqlx::query(sql).bind(&head.pool).bind(head.version).bind(&head.digest);
            Ok(query.fetch_optional(connection).await?.is_some())
        })
    }

    /// The last version before a newer format first appears.
    pub async fn last_readable(&self, pool: &PoolName) -> Result<Option<Version>, Error> {
        let sql = "SELECT MIN(version) - 1 FROM pool_generations WHERE pool = $1 AND format > $2";
        with_connection!(self, WRITE_DEADLINE, |connection| {
            sqlx::query_scalar(sql).bind(pool.as_str()).bind(FORMAT).fetch_one(connection)
        })
    }

    /// The fewest rows that lead to `version` for someone who has the version `held`, or 0.
    pub async fn rows_to(
        &self,
        pool: &PoolName,
        held: Version,
        version: Version,
    ) -> Result<Vec<Record>, Error> {
        let extent = "SELECT MIN(version), SUM(octet_length(content) + octet_length(changes))
             FROM pool_generations WHERE pool = $1 AND version <= $3 AND version >= (
                 SELECT COALESCE(MAX(version), $2 + 1) FROM pool_generations
                 WHERE pool = $1 AND version > $2 AND version <= $3 AND checkpoint)";
        let (first, bytes): (Option<Version>, Option<i64>) =
            with_connection!(self, READ_DEADLINE, |connection| {
                sqlx::query_as(extent)
                    .bind(pool.as_str())
                    .bind(held)
                    .bind(version)
                    .fetch_one(connection)
            })?;
        let rows = "SELECT * FROM pool_generations WHERE pool = $1 AND version BETWEEN $2 AND $3 ORDER BY version";
        with_connection!(
            self,
            READ_DEADLINE + transfer_time(bytes.unwrap_or(0) as usize),
            |connection| {
                sqlx::query_as(rows)
                    .bind(pool.as_str())
                    .bind(first)
                    .bind(version)
                    .fetch_all(connection)
            }
        )
    }

    /// Up to `limit` entries, newest first, starting at `newest`.
    pub async fn entries(
        &self,
        pool: &PoolName,
        newest: Version,
        limit: i64,
    ) -> Result<Vec<Entry>, Error> {
        let sql = "SELECT pool, version, format, created_at, actor, reason, action, planner, mass_removal,
                 checkpoint, digest, parent_digest, changes
             FROM pool_generations WHERE pool = $1 AND version <= $2 ORDER BY version DESC LIMIT $3";
        with_connection!(self, WRITE_DEADLINE, |connection| async {
            let mut rows = sqlx::query_as::<_, Entry>(sql)
                .bind(pool.as_str())
                .bind(newest)
                .bind(limit)
                .fetch(connection);
            let (mut entries, mut bytes) = (Vec::new(), 0);
            while bytes < PAGE_BYTES
                && let Some(entry) = rows.try_next().await?
            {
                bytes += entry.changes.len();
                entries.push(entry);
            }
            Ok(entries)
        })
    }
}
