//! PostgreSQL: finding the primary, and transactions that cannot hold others up for long.
//!
//! Nothing is set on a session, so that a pooler may hand each transaction to another backend.

use std::convert::Infallible;
use std::fmt::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::select_ok;
use sqlx::postgres::{PgConnectOptions, PgListener, PgPoolOptions};
use sqlx::{AssertSqlSafe, ConnectOptions, PgConnection, Row};
use tokio::time::{sleep, timeout};

use super::TransactionMode;
use crate::store::Error;

/// Every host has been tried within this time.
const FAN_OUT: Duration = Duration::from_secs(1);
/// This is shorter than a write's deadline, because a backend that waits for a lock never sees its
/// client leave.
const LOCK_WAIT: Duration = Duration::from_secs(3);
/// A replica that froze or vanished in mid-commit keeps its locks for at most this long.
const LONGEST_SILENCE: Duration = Duration::from_secs(10);

const LISTENER_PATIENCE: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub struct Postgres {
    /// The hosts, in order of preference.
    pub(super) hosts: Vec<PgConnectOptions>,
    pub(super) root_certificates: Option<PathBuf>,
    /// The index of the host that last took a connection.
    pub(super) primary: Arc<AtomicUsize>,
}

impl Postgres {
    /// Each host has a head start on the next, so that one which hangs holds nothing up.
    pub(super) async fn connect(&self, mode: TransactionMode) -> Result<PgConnection, Error> {
        let attempts = self.hosts.iter().zip(0..).map(|(host, index)| {
            Box::pin(async move {
                if index > 0 {
                    sleep(FAN_OUT * index / self.hosts.len() as u32).await;
                }
                let mut connection = host.connect().await.map_err(Error::of_connecting)?;
                begin(&mut connection, mode).await?;
                self.primary.store(index as usize, Relaxed);
                Ok(connection)
            })
        });
        select_ok(attempts).await.map(|(connection, _)| connection)
    }

    pub(super) async fn listen(&self, hint: impl Fn(&str)) -> Infallible {
        /// A connection that hangs would never say so; a quiet one is replaced.
        const QUIET: Duration = Duration::from_secs(60);
        /// A pooler seldom goes away, and logs each attempt.
        const BEHIND_A_POOLER: Duration = Duration::from_secs(600);
        loop {
            match timeout(LISTENER_PATIENCE, Box::pin(self.listener())).await {
                Ok(Ok(Some(mut listener))) => {
                    while let Ok(Ok(Some(notice))) = timeout(QUIET, listener.try_recv()).await {
                        hint(notice.payload());
                    }
                }
                Ok(Ok(None)) => sleep(BEHIND_A_POOLER).await,
                Ok(Err(_)) | Err(_) => {}
            }
            sleep(Duration::from_secs(1)).await;
        }
    }

    /// Returns `None` behind a pooler, where `LISTEN` would stay on a backend that others get.
    ///
    /// A setting that is sent at start-up tells the two apart: a pooler refuses it or drops it.
    async fn listener(&self) -> sqlx::Result<Option<PgListener>> {
        const PROTOCOL_VIOLATION: &str = "08P01";
        let host = self.hosts[self.primary.load(Relaxed)].clone().options([("allot.direct", "on")]);
        let pool = PgPoolOptions::new().max_connections(1).connect_lazy_with(host);
        let mut listener = match PgListener::connect_with(&pool).await {
            Err(sqlx::Error::Database(refusal))
                if refusal.code().is_some_and(|code| code == PROTOCOL_VIOLATION) =>
            {
                return Ok(None);
            }
            listener => listener?,
        };
        let is_direct =
            sqlx::raw_sql("SELECT 1 WHERE current_setting('allot.direct', TRUE) = 'on'");
        if is_direct.fetch_all(&mut listener).await?.is_empty() {
            return Ok(None);
        }
        listener.listen("allot").await?;
        listener.eager_reconnect(false);
        Ok(Some(listener))
    }
}

/// Begins a transaction. That fails on a read-only server, because what a standby says may be old.
/// Only a read without a deadline is let through.
pub(super) async fn begin(
    connection: &mut PgConnection,
    mode: TransactionMode,
) -> Result<(), Error> {
    let reads_whole_history = !mode.writes && mode.limit.is_none();
    let isolation = if reads_whole_history { "REPEATABLE READ" } else { "READ COMMITTED" };
    let mut sql = format!("BEGIN ISOLATION LEVEL {isolation};");
    if let Some(limit) = mode.limit {
        let silence = (limit + Duration::from_secs(1)).min(LONGEST_SILENCE);
        for (name, time) in [
            ("statement_timeout", limit),
            ("lock_timeout", LOCK_WAIT),
            ("idle_in_transaction_session_timeout", silence),
        ] {
            let _ = write!(sql, "SET LOCAL {name} = {};", time.as_millis());
        }
    }
    if mode.writes {
        // Any other value is at least as durable on the primary, and is the operator's choice.
        sql += "SELECT set_config('synchronous_commit', 'on', TRUE)
                WHERE current_setting('synchronous_commit') = 'off';";
    }
    sql += "SHOW transaction_read_only";
    let rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(connection).await?;
    let is_read_only =
        rows.last().is_some_and(|row| row.try_get(0).is_ok_and(|on: &str| on == "on"));
    if is_read_only && !reads_whole_history {
        return Err(Error::Unavailable(
            "it is read-only, as a standby or a demoted primary is".into(),
        ));
    }
    Ok(())
}
