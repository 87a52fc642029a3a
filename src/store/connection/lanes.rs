//! A few connections for each kind of work, so that no kind can starve another.
//!
//! A driver's pool gives up on a long queue as it does on a dead database. Here the wait for a
//! connection has no deadline: only the database's own slowness counts as an outage.

use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout_at};

use super::{Connection, Database, Terms};
use crate::store::Error;
use crate::sync::lock;

#[derive(Clone, Copy)]
pub enum Lane {
    Poll,
    /// Loads new generations.
    Follow,
    /// Old versions and history.
    Read,
    Write,
}

pub(in crate::store) struct Lanes {
    lanes: [Connections; 4],
    /// A connection from before an outage may lead nowhere, or to a server that was demoted.
    last_outage: Mutex<Option<Instant>>,
}

struct Connections {
    turns: Semaphore,
    /// Each with the time at which it was last taken.
    idle: Mutex<Vec<(Connection, Instant)>>,
    last_outage: Mutex<Option<(Instant, Error)>>,
}

/// A connection in a transaction. Dropping it closes the connection, which rolls back.
pub(in crate::store) struct Lease<'a> {
    pub connection: Connection,
    pub deadline: Instant,
    turn: Turn<'a>,
}

struct Turn<'a> {
    lanes: &'a Lanes,
    lane: &'a Connections,
    began: Instant,
    _permit: Option<SemaphorePermit<'a>>,
}

impl Lanes {
    /// With the one that listens, these are the nine connections that the manual promises.
    pub(super) fn new(database: &Database) -> Self {
        // SQLite takes one writer at a time, and its own queue is not fair.
        let writers = if matches!(database, Database::Sqlite(_)) { 1 } else { 3 };
        let lanes = [1, 2, 2, writers].map(|size| Connections {
            turns: Semaphore::new(size),
            idle: Mutex::default(),
            last_outage: Mutex::default(),
        });
        Self { lanes, last_outage: Mutex::default() }
    }

    pub async fn begin(
        &self,
        database: &Database,
        lane: Lane,
        terms: Terms,
    ) -> Result<Lease<'_>, Error> {
        let (lane, arrived) = (&self.lanes[lane as usize], Instant::now());
        let permit = lane.turns.acquire().await.ok();
        // Otherwise each in the queue would sit through a time-out of its own.
        if let Some((_, outage)) = lock(&lane.last_outage).as_ref().filter(|(at, _)| *at > arrived)
        {
            return Err(outage.clone());
        }
        let turn = Turn { lanes: self, lane, began: Instant::now(), _permit: permit };
        let deadline = turn.began + terms.limit.unwrap_or(Duration::from_secs(3600));
        let connect = async {
            if let Some(mut connection) = turn.take_idle()
                && connection.begin(terms).await.is_ok()
            {
                return Ok(connection);
            }
            Box::pin(database.connect(terms)).await
        };
        match timeout_at(deadline, connect).await.unwrap_or_else(|_| Err(Error::timed_out())) {
            Ok(connection) => Ok(Lease { connection, deadline, turn }),
            Err(error) => Err(turn.fail(error)),
        }
    }

    pub(super) async fn close(&self) {
        for lane in &self.lanes {
            let idle = std::mem::take(&mut *lock(&lane.idle));
            for (connection, _) in idle {
                connection.close().await;
            }
        }
    }
}

impl Turn<'_> {
    fn take_idle(&self) -> Option<Connection> {
        let last_outage = *lock(&self.lanes.last_outage);
        let mut idle = lock(&self.lane.idle);
        idle.retain(|&(_, used)| Some(used) > last_outage);
        idle.pop().map(|(connection, _)| connection)
    }

    fn fail(self, error: Error) -> Error {
        if matches!(error, Error::Unavailable(_)) {
            *lock(&self.lanes.last_outage) = Some(Instant::now());
            *lock(&self.lane.last_outage) = Some((Instant::now(), error.clone()));
        }
        error
    }
}

impl Lease<'_> {
    /// Keeps the connection if its transaction was committed.
    pub fn end<T>(self, result: Result<T, Error>) -> Result<T, Error> {
        let Self { connection, turn, .. } = self;
        match result {
            Ok(value) => {
                lock(&turn.lane.idle).push((connection, turn.began));
                Ok(value)
            }
            Err(error) => {
                drop(connection);
                Err(turn.fail(error))
            }
        }
    }
}
