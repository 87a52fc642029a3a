//! A few connections for each kind of work, so that no kind can starve another.
//!
//! A driver's pool gives up on a long queue as it does on a dead database. Here the wait for a
//! connection has no deadline: only the database's own slowness counts as an outage.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout, timeout_at};

use super::{Connection, Database, TransactionMode};
use crate::store::{Error, LastFailure};

/// A firewall drops a quiet connection without a word to either end. So one that has been idle for
/// this long is replaced.
const LONGEST_IDLE: Duration = Duration::from_secs(30);
/// Any other has this long to answer, which leaves time to make a new one.
const PATIENCE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
pub enum Lane {
    Poll,
    /// This lane loads new generations.
    Follow,
    /// This lane reads old versions and the history.
    Read,
    Write,
}

pub(in crate::store) struct Lanes {
    lanes: [Connections; 4],
    /// A connection from before an outage may lead nowhere, or to a server that was demoted.
    last_outage: Mutex<Option<Instant>>,
}

struct Connections {
    permits: Semaphore,
    /// Each idle connection has the time at which it was last taken.
    idle: Mutex<Vec<(Connection, Instant)>>,
    /// Those that queued for this lane before its last outage fail with that.
    last_outage: Mutex<LastFailure<Error>>,
}

/// A connection in a transaction. Dropping it closes the connection, which rolls back.
pub(in crate::store) struct Transaction<'a> {
    pub connection: Connection,
    pub deadline: Instant,
    permit: LanePermit<'a>,
}

struct LanePermit<'a> {
    lanes: &'a Lanes,
    lane: &'a Connections,
    began: Instant,
    _held: Option<SemaphorePermit<'a>>,
}

impl Lanes {
    /// With the one that listens, these are the nine connections that the manual promises.
    pub(super) fn new(database: &Database) -> Self {
        // SQLite takes one writer at a time, and its own queue is not fair.
        let writers = if matches!(database, Database::Sqlite(_)) { 1 } else { 3 };
        let lanes = [1, 2, 2, writers].map(|size| Connections {
            permits: Semaphore::new(size),
            idle: Mutex::default(),
            last_outage: Mutex::default(),
        });
        Self { lanes, last_outage: Mutex::default() }
    }

    pub async fn begin(
        &self,
        database: &Database,
        lane: Lane,
        mode: TransactionMode,
    ) -> Result<Transaction<'_>, Error> {
        let (lane, arrived) = (&self.lanes[lane as usize], std::time::Instant::now());
        let _held = lane.permits.acquire().await.ok();
        lane.last_outage.lock().check(arrived)?;
        let permit = LanePermit { lanes: self, lane, began: Instant::now(), _held };
        let deadline = permit.began + mode.limit.unwrap_or(Duration::from_secs(3600));
        let connect = async {
            if let Some(mut connection) = permit.take_idle()
                && resumes(&mut connection, mode).await
            {
                return Ok(connection);
            }
            // A password that has worked may well work again.
            Box::pin(database.connect(mode)).await.map_err(|error| match error {
                Error::Refused(cause) => Error::Unavailable(cause),
                other => other,
            })
        };
        match timeout_at(deadline, connect).await.unwrap_or_else(|_| Err(Error::timed_out())) {
            Ok(connection) => Ok(Transaction { connection, deadline, permit }),
            Err(error) => Err(permit.fail(error)),
        }
    }

    pub(super) async fn close(&self) {
        for lane in &self.lanes {
            let idle = std::mem::take(&mut *lane.idle.lock());
            for (connection, _) in idle {
                connection.close().await;
            }
        }
    }
}

/// Begins a transaction on a connection that was idle, and tells whether that worked.
async fn resumes(connection: &mut Connection, mode: TransactionMode) -> bool {
    match connection {
        // SQLite waits for its lock here, and a new connection would wait no less.
        Connection::Sqlite(_) => connection.begin(mode).await.is_ok(),
        Connection::Postgres(_) => {
            matches!(timeout(PATIENCE, connection.begin(mode)).await, Ok(Ok(())))
        }
    }
}

impl LanePermit<'_> {
    fn take_idle(&self) -> Option<Connection> {
        let last_outage = *self.lanes.last_outage.lock();
        let mut idle = self.lane.idle.lock();
        idle.retain(|(connection, used)| {
            let is_remote = matches!(connection, Connection::Postgres(_));
            Some(*used) > last_outage && !(is_remote && used.elapsed() > LONGEST_IDLE)
        });
        idle.pop().map(|(connection, _)| connection)
    }

    fn fail(self, error: Error) -> Error {
        if matches!(error, Error::Unavailable(_)) {
            *self.lanes.last_outage.lock() = Some(Instant::now());
            self.lane.last_outage.lock().record(error.clone());
        }
        error
    }
}

impl Transaction<'_> {
    /// Keeps the connection if its transaction was committed.
    pub fn end<T>(self, result: Result<T, Error>) -> Result<T, Error> {
        let Self { connection, permit, .. } = self;
        match result {
            Ok(value) => {
                permit.lane.idle.lock().push((connection, permit.began));
                Ok(value)
            }
            Err(error) => {
                drop(connection);
                Err(permit.fail(error))
            }
        }
    }
}
