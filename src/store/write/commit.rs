//! Appending generations, and claiming the next turn to do so.

use std::time::Duration;

use sqlx::AssertSqlSafe;

use crate::pool::PoolName;
use crate::store::connection::{Database, TransactionMode, transact};
use crate::store::{Action, Error, Lane, Record, Store};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Commit {
    Stored,
    /// The parent is not the pool's newest generation, or the database has been restored.
    Overtaken,
    /// Another replica has claimed the next turn.
    Claimed,
}

/// Appends a record to its pool's chain, inside a transaction. It yields false if the record's
/// parent is not the pool's newest generation, and the transaction must then be rolled back.
///
/// Only an import may fill a gap below the head, because a write that did would cover the loss of an
/// acknowledged one. With a `parent` of 0, the record needs none.
macro_rules! append {
    ($connection:expr, $record:expr, parent: $parent:expr, fills_gaps: $fills_gaps:expr) => {{
        let $crate::store::Record { entry, content } = $record;
        // The conditions come after the insertion. As its `WHERE`, they would make SQLite copy the row
        // three more times.
        let follows: Option<bool> = sqlx::query_scalar(
            "INSERT INTO pool_generations (pool, version, format, created_at, actor, reason, action,
                 planner, mass_removal, checkpoint, digest, parent_digest, changes, content)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)
             ON CONFLICT DO NOTHING
             RETURNING ($16 = 0 OR EXISTS (
                 SELECT 1 FROM pool_generations g WHERE g.pool = $1 AND g.version = $16 AND g.digest = $12))
             AND ($15 OR NOT EXISTS (SELECT 1 FROM pool_heads h WHERE h.pool = $1 AND h.version > $16)
                 AND NOT EXISTS (
                     SELECT 1 FROM pool_generations g WHERE g.pool = $1 AND g.version > $16 AND g.version <> $2))",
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
        .bind(content.clone())
        .bind($fills_gaps)
        .bind($parent)
        .fetch_optional(&mut *$connection)
        .await?;
        follows == Some(true)
    }};
}

pub(in crate::store) use append;

/// Appends a run of one pool's records and moves its head to the last, inside a transaction. If
/// they do not follow the head, it undoes the whole transaction and yields false. Only a restore
/// moves a head that was written in another database.
///
/// A restore and a write with the same parent have different versions, so their rows do not
/// collide. Only one of them can move the head.
macro_rules! extend_chain {
    ($store:expr, $connection:expr, $records:expr) => {{
        let (records, mut follows): (&[Record], _) = ($records, true);
        for record in records {
            follows = follows && append!($connection, record, parent: record.entry.parent_version(), fills_gaps: false);
        }
        if follows && let Some((first, last)) = records.first().zip(records.last()) {
            let (first, last) = (&first.entry, &last.entry);
            let move_head = format!(
                "INSERT INTO pool_heads AS old (pool, version, digest, database_id) VALUES ($1, $2, $3, {})
                 ON CONFLICT (pool) DO UPDATE SET version = $2, digest = $3, database_id = excluded.database_id
                 WHERE old.digest = $4 AND ($5 OR old.database_id IS NULL OR old.database_id = excluded.database_id)",
                $store.database.id()
            );
            let query = sqlx::query(AssertSqlSafe(move_head)).bind(&last.pool).bind(last.version);
            let query = query.bind(&last.digest).bind(&first.parent_digest);
            let moved = query.bind(last.is(Action::Restore)).execute(&mut *$connection).await?;
            follows = moved.rows_affected() == 1;
        }
        if !follows {
            // What the caller commits is then an empty transaction.
            sqlx::raw_sql("ROLLBACK; BEGIN").execute(&mut *$connection).await?;
        }
        follows
    }};
}

/// For the deadline, each row counts as this many more bytes.
const PER_ROW: usize = 10_000;

/// Neither database takes a larger row. PostgreSQL would only close the connection.
const LARGEST_ROW: usize = 999_000_000;

impl Store {
    /// Stores a run of one pool's generations durably, all or none, and ends our claim on it.
    pub async fn commit(&self, records: &[Record]) -> Result<Commit, Error> {
        let Some(Record { entry: last, .. }) = records.last() else { return Ok(Commit::Stored) };
        if let Some(size) = records.iter().map(Record::size).find(|&size| size > LARGEST_ROW) {
            return Err(Error::TooLarge(format!("its row would take {size} bytes").into()));
        }
        let mode = TransactionMode::WRITE
            .moving(records.iter().map(|record| record.size() + PER_ROW).sum());
        let claimant = format!(
            "SELECT holder FROM pool_claims WHERE pool = $1 AND expires > {}",
            self.database.clock()
        );
        let commit = transact!(self, Lane::Write, mode, |connection| async {
            let claimant = sqlx::query_scalar::<_, i64>(AssertSqlSafe(&*claimant)).bind(&last.pool);
            let claimant = claimant.fetch_optional(&mut *connection).await?;
            if claimant.is_some_and(|holder| holder != self.identity) {
                return Ok(Commit::Claimed);
            }
            if !extend_chain!(self, connection, records) {
                return Ok(Commit::Overtaken);
            }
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
        })?;
        if commit == Commit::Stored {
            self.mark_commit(last).await;
        }
        Ok(commit)
    }

    /// Stores the restores of some pools, all or none. They must be sorted by pool, so that two
    /// replicas cannot deadlock. They wait for no claim, since no other write can succeed first.
    pub async fn commit_restores(&self, restores: &[Record]) -> Result<Commit, Error> {
        let Some(last) = restores.last() else { return Ok(Commit::Stored) };
        let mode = TransactionMode::WRITE.moving(restores.len() * PER_ROW);
        let commit = transact!(self, Lane::Write, mode, |connection| async {
            for restore in restores {
                if !extend_chain!(self, connection, std::slice::from_ref(restore)) {
                    return Ok(Commit::Overtaken);
                }
            }
            Ok(Commit::Stored)
        })?;
        if commit == Commit::Stored {
            self.mark_commit(&last.entry).await;
        }
        Ok(commit)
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
