//! An open database, and the one way to run a transaction on it.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use super::database::Database;
use super::lanes::Lanes;
use crate::store::Error;

const OPENING_DEADLINE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Opening {
    /// The database is left as it is, and may be read-only.
    Read,
    /// The database is migrated if it lacks something. Otherwise the rights to read and write are
    /// enough.
    Write,
    Migrate,
}

pub struct Store {
    pub(in crate::store) database: Database,
    pub(in crate::store) lanes: Lanes,
    /// This random number tells this process's claims from those of others.
    pub(in crate::store) identity: i64,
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
        if opening != Opening::Read {
            store.notice_restore().await?;
        }
        Ok(store.into())
    }

    /// Closes the connections, which leaves a SQLite database as one file.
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

/// Runs an async block as one transaction, on one of a lane's connections.
///
/// The future is boxed. Otherwise the compiler would prove the drivers' futures `Send` again for
/// every handler that can reach them, which takes a large part of the build.
macro_rules! transact {
    ($store:expr, $lane:expr, $mode:expr, |$name:ident| $work:expr) => {
        futures_util::FutureExt::boxed(async {
            let mut transaction = $store.lanes.begin(&$store.database, $lane, $mode).await?;
            let deadline = transaction.deadline;
            let work = async {
                let result: Result<_, $crate::store::Error> =
                    $crate::store::connection::either!(&mut transaction.connection, |$name| $work
                        .await);
                let value = result?;
                transaction.connection.commit().await.map(|()| value)
            };
            let result = tokio::time::timeout_at(deadline, work).await;
            transaction.end(result.unwrap_or_else(|_| Err($crate::store::Error::timed_out())))
        })
        .await
    };
}

pub(in crate::store) use transact;
