//! Connections to either database, with a deadline on everything that a request waits for.

use std::str::FromStr;
use std::time::Duration;

use sqlx::migrate::{MigrateError, Migrator};
use sqlx::pool::PoolOptions;
use sqlx::postgres::{PgConnectOptions, PgConnection, PgListener, PgPool};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePool, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection};
use tokio::time::{sleep, timeout};

use super::Error;

pub const READ_DEADLINE: Duration = Duration::from_secs(2);
pub const WRITE_DEADLINE: Duration = Duration::from_secs(4);
const CONNECTIONS: u32 = 8;
const OPENING_DEADLINE: Duration = Duration::from_secs(30);
const SQLITE_OPENING_ATTEMPTS: u64 = 10;

/// Where the generations are. It has no `Debug` or `Display`, because it may hold a password.
pub enum Database {
    Sqlite(Box<SqliteConnectOptions>),
    Postgres(Box<PgConnectOptions>),
}

impl FromStr for Database {
    type Err = &'static str;

    fn from_str(url: &str) -> Result<Self, Self::Err> {
        match url.split_once(':') {
            Some(("sqlite", place))
                if place.contains(":memory:") || place.contains("mode=memory") =>
            {
                Err("a database in memory would lose acknowledged writes; name a file")
            }
            Some(("sqlite", place)) if !place.trim_matches('/').is_empty() => {
                (url.parse().map(Box::new))
                    .map(Self::Sqlite)
                    .map_err(|_| "the database URL is malformed; write sqlite://FILE")
            }
            Some(("postgres" | "postgresql", _)) => {
                url.parse().map(Box::new).map(Self::Postgres).map_err(|_| {
                    "the database URL is malformed; write postgres://USER:PASSWORD@HOST/DATABASE, \
                 with special characters percent-encoded"
                })
            }
            _ => Err(
                "the database URL must be sqlite://FILE or postgres://USER:PASSWORD@HOST/DATABASE",
            ),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Opening {
    /// Creates and migrates what is missing.
    ToWrite,
    /// Leaves the database as it is.
    ToRead,
}

#[derive(Clone)]
pub enum Store {
    Sqlite(SqlitePool),
    Postgres(PgPool),
}

/// Evaluates the same code for either database's pool.
macro_rules! with_pool {
    ($store:expr, |$pool:ident| $body:expr) => {
        match $store {
            $crate::store::Store::Sqlite($pool) => $body,
            $crate::store::Store::Postgres($pool) => $body,
        }
    };
}

/// Awaits a future that uses one connection, for no longer than a time limit.
macro_rules! with_connection {
    ($store:expr, $limit:expr, |$connection:ident| $work:expr) => {{
        let deadline = tokio::time::Instant::now() + $limit;
        $crate::store::backend::with_pool!($store, |pool| {
            let mut pooled = pool.acquire().await?;
            let $connection = &mut *pooled;
            match tokio::time::timeout_at(deadline, $work).await {
                Ok(result) => {
                    result.map_err(|error: sqlx::Error| $crate::store::Error::from(error))
                }
                Err(_) => {
                    // Returned to the pool, a hung connection would keep its place there for ever.
                    drop(pooled.detach());
                    Err($crate::store::Error::Unavailable("it did not answer in time".into()))
                }
            }
        })
    }};
}

pub(super) use {with_connection, with_pool};

impl Store {
    pub async fn open(database: Database, opening: Opening) -> Result<Self, Error> {
        let open = async {
            match database {
                Database::Sqlite(options) => open_sqlite(*options, opening).await,
                Database::Postgres(options) => open_postgres(*options, opening).await,
            }
        };
        (timeout(OPENING_DEADLINE, open).await)
            .unwrap_or_else(|_| Err(Error::Unavailable("it did not answer in time".into())))
    }

    /// Leaves a SQLite database as one file.
    pub async fn close(&self) {
        let _ = timeout(READ_DEADLINE, async { with_pool!(self, |pool| pool.close().await) }).await;
    }

    /// Calls `hint` whenever another replica may have written. Hints can be lost: poll as well.
    pub async fn listen(&self, hint: impl Fn()) -> std::convert::Infallible {
        /// A connection that hangs would never say so; a quiet one is replaced.
        const QUIET: Duration = Duration::from_secs(60);
        let Self::Postgres(pool) = self else { return std::future::pending().await };
        let options = pool.connect_options();
        loop {
            let own_pool = pool_options().max_connections(1).connect_lazy_with((*options).clone());
            if let Ok(mut listener) = PgListener::connect_with(&own_pool).await
                && let Ok(Ok(())) = timeout(READ_DEADLINE, listener.listen("allot")).await
            {
                while let Ok(Ok(Some(_))) = timeout(QUIET, listener.try_recv()).await {
                    hint();
                }
            }
            sleep(Duration::from_secs(1)).await;
        }
    }

    /// The statement that sends the hint, where the database has one.
    pub(super) fn notification(&self) -> Option<&'static str> {
        matches!(self, Self::Postgres(_)).then_some("NOTIFY allot")
    }

    pub(super) fn begin_write(&self) -> &'static str {
        match self {
            // A deferred transaction fails at once, instead of waiting, if it must upgrade its lock.
            Self::Sqlite(_) => "BEGIN IMMEDIATE",
            Self::Postgres(_) => "BEGIN ISOLATION LEVEL READ COMMITTED",
        }
    }
}

fn pool_options<DB: sqlx::Database>() -> PoolOptions<DB> {
    PoolOptions::new().max_connections(CONNECTIONS).acquire_timeout(READ_DEADLINE)
}

async fn open_sqlite(options: SqliteConnectOptions, opening: Opening) -> Result<Store, Error> {
    let options = options.busy_timeout(WRITE_DEADLINE).disable_statement_logging();
    if opening == Opening::ToRead {
        if !options.get_filename().exists() {
            return Err(Error::Failed(
                format!("there is no file {}", options.get_filename().display()).into(),
            ));
        }
        return Ok(Store::Sqlite(pool_options().connect_with(options).await?));
    }
    let options = options
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full);
    let pool = pool_options().connect_lazy_with(options);
    let migrator = tolerant(sqlx::migrate!("migrations/sqlite"));
    // SQLite has no lock for migrations: of two processes that start together, one must try again.
    let mut attempt = 1;
    while let Err(error) = migrator.run(&pool).await {
        if attempt == SQLITE_OPENING_ATTEMPTS {
            return Err(error.into());
        }
        sleep(Duration::from_millis(20 * attempt)).await;
        attempt += 1;
    }
    Ok(Store::Sqlite(pool))
}

async fn open_postgres(options: PgConnectOptions, opening: Opening) -> Result<Store, Error> {
    let options = options.disable_statement_logging();
    // A pool would report any failure to connect as a mere time-out.
    let mut connection = PgConnection::connect_with(&options).await?;
    if opening == Opening::ToWrite {
        tolerant(sqlx::migrate!("migrations/postgres")).run(&mut connection).await?;
    }
    connection.close().await?;
    Ok(Store::Postgres(pool_options().connect_lazy_with(options)))
}

/// During an upgrade an older server must still start on a database that a newer one has migrated.
fn tolerant(mut migrator: Migrator) -> Migrator {
    migrator.set_ignore_missing(true);
    migrator
}

impl From<MigrateError> for Error {
    fn from(error: MigrateError) -> Self {
        Self::Failed(error.to_string().into())
    }
}
