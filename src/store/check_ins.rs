//! Check-ins and leases, in tables outside the audit chain.

use std::sync::Arc;

use hashbrown::HashMap;
use sqlx::AssertSqlSafe;

use super::connection::{Database, TransactionMode, transact};
use super::{Error, Lane, Store};
use crate::plan::pacing::{CheckIn, Heard, ListeningWindow, Sighting};
use crate::plan::{Millis, Moment};
use crate::pool::{Id, Period, PoolName};

/// The number of a flush of a pool's check-ins. It rises with the clock, so it never goes back,
/// even with a restore.
pub type Flush = i64;

/// For the deadline, each row counts as this many bytes.
const PER_ROW: usize = 200;

/// The later check-in counts, as in [`Heard::add`].
const MERGE: &str = "ON CONFLICT (pool, producer) DO UPDATE SET flush = excluded.flush,
    heard = CASE WHEN excluded.heard > old.heard THEN excluded.heard ELSE old.heard END,
    reported = CASE WHEN {later} THEN excluded.reported ELSE old.reported END,
    version = CASE WHEN {later} THEN excluded.version ELSE old.version END,
    error = CASE WHEN {later} THEN excluded.error ELSE old.error END,
    confirmed = CASE WHEN {later} THEN COALESCE(excluded.confirmed, old.confirmed)
        ELSE COALESCE(old.confirmed, excluded.confirmed) END,
    confirmed_at = CASE WHEN {later} THEN COALESCE(excluded.confirmed_at, old.confirmed_at)
        ELSE COALESCE(old.confirmed_at, excluded.confirmed_at) END,
    repeat_after = COALESCE(excluded.repeat_after, old.repeat_after),
    sighting = COALESCE(excluded.sighting, old.sighting)";
const LATER: &str = "excluded.reported >= COALESCE(old.reported, 0)";

const COLUMNS: &str =
    "producer, heard, reported, version, error, confirmed, confirmed_at, repeat_after, sighting";

type Number = Option<i64>;
type Row = (String, Millis, Number, Number, Option<String>, Number, Number, Number, Option<String>);

/// Spells a flush as JSON. Each sighting takes in the stored one, which may be another replica's.
fn rows_of(heard: &[(Id, Heard)], stored_sightings: Vec<(String, String)>) -> String {
    let stored = HashMap::<_, _>::from_iter(stored_sightings);
    let stored = |id: &Id| read_sighting(stored.get(id.as_str())?);
    let rows =
        Vec::from_iter(heard.iter().map(|(id, heard)| to_row(id, heard, stored(id).as_ref())));
    serde_json::to_string(&rows).expect("a row has only numbers and text")
}

fn to_row(producer: &Id, heard: &Heard, stored: Option<&Sighting>) -> Row {
    let Heard { at, repeat, check_in, confirmed, sighting } = heard;
    let (reported, version) = check_in.as_ref().map(|said| (said.at, said.version)).unzip();
    let error = check_in.as_ref().and_then(|said| said.error.clone());
    let (confirmed, confirmed_at) = confirmed.map(|it| (it.version, it.at)).unzip();
    let sighting = sighting.as_ref().map(|sighting| {
        let Sighting { machine, started, at, rival } = sighting.merged(stored);
        serde_json::json!([machine, started, at, rival]).to_string()
    });
    (
        producer.to_string(),
        *at,
        reported,
        version,
        error,
        confirmed,
        confirmed_at,
        *repeat,
        sighting,
    )
}

fn from_row(row: Row) -> Option<(Id, Heard)> {
    let (producer, at, reported, version, error, confirmed, confirmed_at, repeat, sighting) = row;
    let check_in = reported.zip(version).map(|(at, version)| CheckIn { at, version, error });
    let confirmed = confirmed.map(|version| Moment { version, at: confirmed_at.unwrap_or(0) });
    let sighting = sighting.as_deref().and_then(read_sighting).map(Arc::new);
    Some((producer.parse().ok()?, Heard { at, repeat, check_in, confirmed, sighting }))
}

fn read_sighting(json: &str) -> Option<Sighting> {
    let (machine, started, at, rival) = serde_json::from_str(json).ok()?;
    Some(Sighting { machine, started, at, rival })
}

/// Spells ids for [`Database::items`].
fn id_items<'a>(ids: impl Iterator<Item = &'a Id>) -> String {
    serde_json::Value::from_iter(ids.map(|id| vec![id.as_str()])).to_string()
}

impl Database {
    /// Returns the SQL for a table that has a `value` for each item of the JSON array in the second
    /// parameter.
    fn items(&self) -> &'static str {
        match self {
            Self::Sqlite(_) => "json_each($2)",
            Self::Postgres(_) => "jsonb_array_elements(CAST($2 AS JSONB))",
        }
    }
}

impl Store {
    pub async fn now(&self) -> Result<Millis, Error> {
        let sql = format!("SELECT {}", self.database.clock());
        transact!(self, Lane::Follow, TransactionMode::READ, |connection| async {
            Ok(sqlx::query_scalar(AssertSqlSafe(&*sql)).fetch_one(connection).await?)
        })
    }

    /// Returns the pools that have had a check-in or a report after a time, with a number that rises
    /// with each. A pool may be there twice.
    pub async fn pools_heard_after(&self, time: Millis) -> Result<Vec<(PoolName, Flush)>, Error> {
        let sql = "SELECT pool, flush FROM pool_vigils WHERE flush > $1
             UNION ALL SELECT pool, MAX(heard) FROM pool_probes WHERE heard > $1 GROUP BY pool";
        let rows: Vec<(String, Flush)> =
            transact!(self, Lane::Read, TransactionMode::READ, |connection| async {
                Ok(sqlx::query_as(sql).bind(time).fetch_all(connection).await?)
            })?;
        Ok(rows.iter().filter_map(|(name, last)| Some((name.parse().ok()?, *last))).collect())
    }

    /// Stores what has been heard. The lock on the pool's row in `pool_vigils` puts the flushes of
    /// all replicas in one order.
    pub async fn flush(
        &self,
        pool: &PoolName,
        lease: Option<Period>,
        heard: &[(Id, Heard)],
    ) -> Result<(), Error> {
        let Some(latest) = heard.iter().map(|(_, one)| one.at).max() else { return Ok(()) };
        let number = "INSERT INTO pool_vigils AS old (pool, flush, heard_since, heard_until) VALUES ($1, $2, $2, $2)
             ON CONFLICT (pool) DO UPDATE SET
                 flush = CASE WHEN $2 > old.flush THEN $2 ELSE old.flush + 1 END,
                 heard_since = CASE WHEN $2 - old.heard_until > $3 THEN $2 ELSE old.heard_since END,
                 heard_until = CASE WHEN $2 > old.heard_until THEN $2 ELSE old.heard_until END
             RETURNING flush";
        let insert = format!(
            "INSERT INTO pool_check_ins AS old (pool, flush, {COLUMNS})
             SELECT $1, $3, value ->> 0, CAST(value ->> 1 AS BIGINT), CAST(value ->> 2 AS BIGINT),
                 CAST(value ->> 3 AS BIGINT), value ->> 4, CAST(value ->> 5 AS BIGINT),
                 CAST(value ->> 6 AS BIGINT), CAST(value ->> 7 AS BIGINT), value ->> 8
             FROM {} WHERE TRUE {}",
            self.database.items(),
            MERGE.replace("{later}", LATER),
        );
        let sightings = format!(
            "SELECT producer, sighting FROM pool_check_ins
             WHERE pool = $1 AND sighting IS NOT NULL AND producer IN (SELECT value ->> 0 FROM {})",
            self.database.items()
        );
        let sighted =
            id_items(heard.iter().filter(|(_, it)| it.sighting.is_some()).map(|(id, _)| id));
        transact!(
            self,
            Lane::Write,
            TransactionMode::WRITE.moving(heard.len() * PER_ROW),
            |connection| async {
                let number = sqlx::query_scalar(number).bind(pool.as_str()).bind(latest);
                let number = number.bind(lease.map_or(0, Period::millis) / 2);
                let flush: Flush = number.fetch_one(&mut *connection).await?;
                let query = sqlx::query_as(AssertSqlSafe(&*sightings)).bind(pool.as_str());
                let stored = query.bind(&sighted).fetch_all(&mut *connection).await?;
                let rows = rows_of(heard, stored);
                let insert = sqlx::query(AssertSqlSafe(&*insert)).bind(pool.as_str()).bind(rows);
                Ok(insert.bind(flush).execute(connection).await.map(drop)?)
            }
        )
    }

    /// Records that a server is listening, and returns since when servers have without a longer
    /// break than this.
    pub async fn keep_listening(&self, longest_break: Millis) -> Result<Millis, Error> {
        let now = self.database.clock();
        let sql = format!(
            "INSERT INTO pool_listening AS old (longest_break, kept_since, kept_until) VALUES ($1, {now}, {now})
             ON CONFLICT (longest_break) DO UPDATE SET kept_until = {now}, kept_since =
                 CASE WHEN {now} - old.kept_until <= $1 THEN old.kept_since ELSE {now} END
             RETURNING kept_since"
        );
        transact!(self, Lane::Write, TransactionMode::WRITE, |connection| async {
            let query = sqlx::query_scalar(AssertSqlSafe(&*sql)).bind(longest_break);
            Ok(query.fetch_one(connection).await?)
        })
    }

    /// Returns the listening window of a pool with this lease, and the number of its last flush.
    pub async fn listening_window(
        &self,
        pool: &PoolName,
        lease: Option<Period>,
    ) -> Result<(ListeningWindow, Flush), Error> {
        let sql = "SELECT COALESCE(l.kept_since, 0), COALESCE(l.kept_until, 0),
                 COALESCE(heard_since, 0), COALESCE(heard_until, 0), COALESCE(flush, 0)
             FROM (SELECT 1) one LEFT JOIN pool_vigils ON pool = $1
             LEFT JOIN pool_listening l ON longest_break = $2";
        let longest_break = lease.map_or(0, ListeningWindow::longest_break);
        let (listened_since, listened_until, heard_since, heard_until, flush) =
            transact!(self, Lane::Read, TransactionMode::READ, |connection| async {
                let query = sqlx::query_as(sql).bind(pool.as_str()).bind(longest_break);
                Ok(query.fetch_one(connection).await?)
            })?;
        Ok((ListeningWindow { listened_since, listened_until, heard_since, heard_until }, flush))
    }

    /// Returns what the flushes after this one have written.
    pub async fn heard_after(
        &self,
        pool: &PoolName,
        flush: Flush,
    ) -> Result<Vec<(Id, Heard)>, Error> {
        let sql = format!("SELECT {COLUMNS} FROM pool_check_ins WHERE pool = $1 AND flush > $2");
        let mode = TransactionMode::LONG_READ.moving(if flush == 0 { 64 << 20 } else { 0 });
        let rows: Vec<Row> = transact!(self, Lane::Read, mode, |connection| async {
            Ok(sqlx::query_as(AssertSqlSafe(&*sql))
                .bind(pool.as_str())
                .bind(flush)
                .fetch_all(connection)
                .await?)
        })?;
        Ok(rows.into_iter().filter_map(from_row).collect())
    }

    /// Drops the rows of these producers, unless they have been heard after `silent_since`.
    pub async fn forget(
        &self,
        pool: &PoolName,
        producers: &[Id],
        silent_since: Millis,
    ) -> Result<(), Error> {
        let sql = format!(
            "DELETE FROM pool_check_ins WHERE pool = $1 AND heard <= $3 AND producer IN (SELECT value ->> 0 FROM {})",
            self.database.items()
        );
        let rows = id_items(producers.iter());
        transact!(
            self,
            Lane::Write,
            TransactionMode::WRITE.moving(producers.len() * PER_ROW),
            |connection| async {
                // This takes the lock that a flush takes, because the two could otherwise deadlock.
                let lock = sqlx::query("UPDATE pool_vigils SET flush = flush WHERE pool = $1");
                lock.bind(pool.as_str()).execute(&mut *connection).await?;
                let query = sqlx::query(AssertSqlSafe(&*sql)).bind(pool.as_str()).bind(&rows);
                Ok(query.bind(silent_since).execute(connection).await.map(drop)?)
            }
        )
    }
}
