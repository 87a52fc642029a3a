//! Appending generations, and claiming the next turn to do so.

use std::time::Duration;

use sqlx::AssertSqlSafe;

use crate::pool::PoolName;
use crate::store::connection::{Database, TransactionMode, transact};
use crate::store::{Error, Lane, Record, Store};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Commit {
    Stored,
    /// The parent is not the pool's newest generation.
    Overtaken,
    /// Another replica has claimed the next turn.
    Claimed,
}

/// Appends a record to its pool's chain, inside a transaction. It yields false if the record's
/// parent is not the pool's newest generation. Only an import may fill a gap below the head,
/// because a write that did would cover the loss of an acknowledged one.
macro_rules! append {
    ($connection:expr, $record:expr, fills_gaps: $fills_gaps:expr) => {{
        let $crate::store::Record { entry, content } = $record;
        let inserted = sqlx::query(
            "INSERT INTO pool_generations (pool, version, format, created_at, actor, reason, action,
                 planner, mass_removal, checkpoint, digest, parent_digest, changes, content)
             SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14
             WHERE ($2 = 1 OR EXISTS (
                 SELECT 1 FROM pool_generations WHERE pool = $1 AND version = $2 - 1 AND digest = $12))
             AND ($15 OR NOT EXISTS (SELECT 1 FROM pool_heads WHERE pool = $1 AND version >= $2))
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
        .bind($fills_gaps)
        .execute(&mut *$connection)
        .await?;
        inserted.rows_affected() == 1
    }};
}

/// Makes an entry its pool's head. A head that is further on stays, unless the entry is new.
macro_rules! set_head {
    ($connection:expr, $entry:expr, $is_new:expr) => {
        sqlx::query(
            "INSERT INTO pool_heads (pool, version, digest) VALUES ($1, $2, $3)
             ON CONFLICT (pool) DO UPDATE SET version = $2, digest = $3 WHERE $4 OR pool_heads.version <= $2",
        )
        .bind(&$entry.pool)
        .bind($entry.version)
        .bind(&$entry.digest)
        .bind($is_new)
        .execute(&mut *$connection)
        .await?
    };
}

pub(in crate::store) use {append, set_head};

impl Store {
    /// Stores a run of one pool's generations durably, all or none, and ends our claim on it.
    pub async fn commit(&self, records: &[Record]) -> Result<Commit, Error> {
        /// For the deadline, each row counts as this many more bytes.
        const PER_ROW: usize = 10_000;
        let Some(Record { entry: last, .. }) = records.last() else { return Ok(Commit::Stored) };
        let mode = TransactionMode::WRITE
            .moving(records.iter().map(|record| record.size() + PER_ROW).sum());
        let claimant = format!(
            "SELECT holder FROM pool_claims WHERE pool = $1 AND expires > {}",
            self.database.clock()
        );
        transact!(self, Lane::Write, mode, |connection| async {
            let claimant = sqlx::query_scalar::<_, i64>(AssertSqlSafe(&*claimant)).bind(&last.pool);
            let claimant = claimant.fetch_optional(&mut *connection).await?;
            if claimant.is_some_and(|holder| holder != self.identity) {
                return Ok(Commit::Claimed);
            }
            for (index, record) in records.iter().enumerate() {
                match append!(connection, record, fills_gaps: false) {
                    true => {}
                    false if index == 0 => return Ok(Commit::Overtaken),
                    false => return Err(record.entry.corrupt("it has no parent")),
                }
            }
            set_head!(connection, last, true);
            if claimant.is_some() {
                let release = "UPDATE pool_claims SET expires = 0 WHERE pool = $1 AND holder = $2";
                sqlx::query(release)
                    .bind(&last.pool)
                    .bind(self.identity)
                    .execute(&mut *connection)
                    .await?;
            }
            if matches!(self.database, Database::Postgres(_)) {
                sqlx::query("SELECT pg_notify('allot', $1)")
                    .bind(&last.pool)
                    .execute(connection)
                    .await?;
            }
            Ok(Commit::Stored)
        })
    }

    /// Keeps other replicas from writing a pool for a time. A time of zero lets them write again.
    /// Returns false if one of them has the claim.
    pub async fn claim(&self, pool: &PoolName, time: Duration) -> Result<bool, Error> {
        let now = self.database.clock();
        let sql = format!(
            "INSERT INTO pool_claims (pool, holder, expires) VALUES ($1, $2, {now} + $3)
             ON CONFLICT (pool) DO UPDATE SET holder = $2, expires = excluded.expires
             WHERE pool_claims.holder = $2 OR pool_claims.expires <= {now}"
        );
        transact!(self, Lane::Write, TransactionMode::WRITE, |connection| async {
            let claim = sqlx::query(AssertSqlSafe(&*sql)).bind(pool.as_str()).bind(self.identity);
            Ok(claim.bind(time.as_millis() as i64).execute(connection).await?.rows_affected() == 1)
        })
    }
}
