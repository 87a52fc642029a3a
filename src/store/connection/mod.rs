//! Connections to either database. Every statement runs in a transaction with a deadline.

mod lanes;
mod postgres;
mod postgres_url;
mod sqlite;

use std::convert::Infallible;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
pub use lanes::Lane;
use lanes::Lanes;
use postgres::Postgres;
use sqlite::Sqlite;
use sqlx::{PgConnection, SqliteConnection};
use tokio::time::timeout;

use super::Error;

const OPENING_DEADLINE: Duration = Duration::from_secs(30);

/// Where the generations are. It has no `Debug` or `Display`, because it may hold a password.
pub enum Database {
    Sqlite(Box<Sqlite>),
    Postgres(Postgres),
}

impl FromStr for Database {
    type Err = anyhow::Error;

    fn from_str(url: &str) -> anyhow::Result<Self> {
        match url.split_once(':') {
            Some(("sqlite", place)) if !place.trim_matches('/').is_empty() => {
                Ok(Self::Sqlite(Box::new(url.parse()?)))
            }
            Some(("postgres" | "postgresql", _)) => Ok(Self::Postgres(url.parse()?)),
            _ => bail!(
                "the database URL must be sqlite://FILE or postgres://USER:PASSWORD@HOST/DATABASE"
            ),
        }
    }
}

impl Database {
    /// The file with the only authorities that may vouch for the server, if the URL names one.
    pub fn root_certificates(&self) -> Option<&Path> {
        match self {
            Self::Sqlite(_) => None,
            Self::Postgres(postgres) => postgres.root_certificates.as_deref(),
        }
    }

    /// A new connection, in a transaction.
    pub(super) async fn connect(&self, terms: Terms) -> Result<Connection, Error> {
        Ok(match self {
            Self::Sqlite(sqlite) => Connection::Sqlite(sqlite.connect(terms).await?),
            Self::Postgres(postgres) => Connection::Postgres(postgres.connect(terms).await?),
        })
    }

    /// An expression for the database's clock, in milliseconds since 1970.
    pub(super) fn clock(&self) -> &'static str {
        match self {
            Self::Sqlite(_) => "CAST(unixepoch('subsec') * 1000 AS BIGINT)",
            Self::Postgres(_) => "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)",
        }
    }
}

/// What a transaction does, and how long it may take.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    writes: bool,
    /// `None` is for commands that go through the whole history.
    limit: Option<Duration>,
}

impl Terms {
    pub const READ: Self = Self { writes: false, limit: Some(Duration::from_secs(2)) };
    pub const LONG_READ: Self = Self { writes: false, ..Self::WRITE };
    pub const WRITE: Self = Self { writes: true, limit: Some(Duration::from_secs(4)) };

    /// With the extra time that large rows get.
    pub fn moving(self, bytes: usize) -> Self {
        const BYTES_PER_MILLISECOND: usize = 2_000;
        let extra = Duration::from_millis((bytes / BYTES_PER_MILLISECOND) as u64);
        Self { limit: self.limit.map(|limit| limit + extra), ..self }
    }

    pub fn unhurried(self) -> Self {
        Self { limit: None, ..self }
    }
}

pub(super) enum Connection {
    Sqlite(SqliteConnection),
    Postgres(PgConnection),
}

/// Evaluates the same code for either database's connection.
macro_rules! either {
    ($connection:expr, |$name:ident| $body:expr) => {
        match $connection {
            $crate::store::connection::Connection::Sqlite($name) => $body,
            $crate::store::connection::Connection::Postgres($name) => $body,
        }
    };
}

/// Runs an async block as one transaction, on one of a lane's connections.
macro_rules! transact {
    ($store:expr, $lane:expr, $terms:expr, |$name:ident| $work:expr) => {{
        let mut lease = $store.lanes.begin(&$store.database, $lane, $terms).await?;
        let deadline = lease.deadline;
        let work = async {
            let result: Result<_, $crate::store::Error> =
                $crate::store::connection::either!(&mut lease.connection, |$name| $work.await);
            let value = result?;
            lease.connection.commit().await.map(|()| value)
        };
        let result = tokio::time::timeout_at(deadline, work).await;
        lease.end(result.unwrap_or_else(|_| Err($crate::store::Error::timed_out())))
    }};
}

pub(super) use {either, transact};

impl Connection {
    async fn begin(&mut self, terms: Terms) -> Result<(), Error> {
        match self {
            Self::Sqlite(connection) => sqlite::begin(connection, terms).await,
            Self::Postgres(connection) => postgres::begin(connection, terms).await,
        }
    }

    pub async fn commit(&mut self) -> Result<(), Error> {
        Ok(either!(self, |connection| sqlx::raw_sql("COMMIT").execute(connection).await.map(drop))?)
    }

    pub async fn close(self) {
        let _ = either!(self, |connection| sqlx::Connection::close(connection).await);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Opening {
    /// Leaves the database as it is. It may be read-only.
    Read,
    /// Migrates it if a table is missing, and otherwise needs no right but to read and write.
    Write,
    Migrate,
}

pub struct Store {
    pub(super) database: Database,
    pub(super) lanes: Lanes,
    /// Tells this process's claims from those of others.
    pub(super) identity: i64,
}

impl Store {
    pub async fn open(mut database: Database, opening: Opening) -> Result<Arc<Self>, Error> {
        match (&mut database, opening) {
            (Database::Sqlite(sqlite), Opening::Read) => sqlite.only_read()?,
            (Database::Sqlite(sqlite), _) => sqlite.create_if_missing().await?,
            (Database::Postgres(_), _) => {}
        }
        let identity = getrandom::u64().map_err(|error| Error::Failed(error.to_string().into()))?;
        let store =
            Self { lanes: Lanes::new(&database), database, identity: identity.cast_signed() };
        let prepared = timeout(OPENING_DEADLINE, store.prepare_schema(opening)).await;
        prepared.unwrap_or_else(|_| Err(Error::timed_out()))?;
        Ok(store.into())
    }

    /// Leaves a SQLite database as one file.
    pub async fn close(&self) {
        let _ = timeout(Duration::from_secs(2), self.lanes.close()).await;
    }

    /// Calls `hint` whenever a replica may have written, with the pool's name if that is known.
    /// Hints can be lost: poll as well.
    pub async fn listen(&self, hint: impl Fn(&str)) -> Infallible {
        match &self.database {
            Database::Sqlite(_) => std::future::pending().await,
            Database::Postgres(postgres) => postgres.listen(hint).await,
        }
    }
}
