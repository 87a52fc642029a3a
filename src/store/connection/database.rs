//! Either database, and a connection to it.

use std::path::Path;
use std::str::FromStr;

use anyhow::bail;
use sqlx::{PgConnection, SqliteConnection};

use super::mode::TransactionMode;
use super::postgres::{self, Postgres};
use super::sqlite::{self, Sqlite};
use crate::store::Error;

/// Where the generations are. It has no `Debug` or `Display`, because it may hold a password.
#[derive(Clone)]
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
    /// Returns the file with the only authorities that may vouch for the server, if the URL names
    /// one.
    pub fn root_certificates(&self) -> Option<&Path> {
        match self {
            Self::Sqlite(_) => None,
            Self::Postgres(postgres) => postgres.root_certificates.as_deref(),
        }
    }

    /// Opens a new connection, and begins a transaction on it.
    pub(in crate::store) async fn connect(
        &self,
        mode: TransactionMode,
    ) -> Result<Connection, Error> {
        Ok(match self {
            Self::Sqlite(sqlite) => Connection::Sqlite(sqlite.connect(mode).await?),
            Self::Postgres(postgres) => Connection::Postgres(postgres.connect(mode).await?),
        })
    }

    /// Returns an SQL expression for a text that a copy of this database would not share.
    ///
    /// In PostgreSQL, a restored dump is in another cluster, database or table, and a promoted
    /// standby is on another timeline. The control file has a new timeline as that of its recovery
    /// until the next checkpoint, so the two are read in that order.
    pub(in crate::store) fn id(&self) -> &'static str {
        match self {
            Self::Sqlite(_) => "'sqlite'",
            Self::Postgres(_) => {
                "(SELECT concat_ws('/',
                     (SELECT system_identifier FROM pg_control_system()),
                     GREATEST((SELECT min_recovery_end_timeline FROM pg_control_recovery()),
                         (SELECT timeline_id FROM pg_control_checkpoint())),
                     (SELECT oid FROM pg_database WHERE datname = current_database()),
                     CAST(to_regclass('pool_heads') AS oid)))"
            }
        }
    }

    /// Returns an SQL expression for the database's clock, in milliseconds since 1970.
    pub(in crate::store) fn clock(&self) -> &'static str {
        match self {
            Self::Sqlite(_) => "CAST(unixepoch('subsec') * 1000 AS BIGINT)",
            Self::Postgres(_) => "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)",
        }
    }
}

pub(in crate::store) enum Connection {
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

pub(in crate::store) use either;

impl Connection {
    pub(super) async fn begin(&mut self, mode: TransactionMode) -> Result<(), Error> {
        match self {
            Self::Sqlite(connection) => sqlite::begin(connection, mode).await,
            Self::Postgres(connection) => postgres::begin(connection, mode).await,
        }
    }

    pub async fn commit(&mut self) -> Result<(), Error> {
        Ok(either!(self, |connection| sqlx::raw_sql("COMMIT").execute(connection).await.map(drop))?)
    }

    pub async fn close(self) {
        let _ = either!(self, |connection| sqlx::Connection::close(connection).await);
    }
}
