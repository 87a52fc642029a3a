//! A SQLite file.

use std::fs::OpenOptions;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use anyhow::{anyhow, ensure};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{ConnectOptions, Connection, SqliteConnection};

use super::{Mark, TransactionMode};
use crate::store::Error;

const CREATION_ATTEMPTS: u64 = 10;

#[derive(Clone)]
pub struct Sqlite(SqliteConnectOptions);

impl FromStr for Sqlite {
    type Err = anyhow::Error;

    fn from_str(url: &str) -> anyhow::Result<Self> {
        ensure!(
            !url.contains(":memory:") && !url.contains("mode=memory"),
            "a database in memory would lose acknowledged writes; name a file"
        );
        let options = SqliteConnectOptions::from_str(url)
            .map_err(|_| anyhow!("the database URL is malformed; write sqlite://FILE"))?;
        let patience = TransactionMode::WRITE.limit.unwrap_or_default();
        let options = options.busy_timeout(patience).synchronous(SqliteSynchronous::Full);
        Ok(Self(options.disable_statement_logging()))
    }
}

impl Sqlite {
    pub(super) async fn create_if_missing(&mut self) -> Result<(), Error> {
        let options = self.0.clone().create_if_missing(true).journal_mode(SqliteJournalMode::Wal);
        // A change of journal mode does not wait for a lock: of two processes, one must try again.
        let mut attempt = 1;
        loop {
            match options.connect().await {
                Ok(connection) => break connection.close().await?,
                Err(error) if attempt == CREATION_ATTEMPTS => {
                    return Err(Error::of_connecting(error));
                }
                Err(_) => tokio::time::sleep(Duration::from_millis(20 * attempt)).await,
            }
            attempt += 1;
        }
        // The mark must be the same file, by whichever link the database is reached.
        if let Ok(file) = self.0.get_filename().canonicalize() {
            self.0 = self.0.clone().filename(file);
        }
        Ok(())
    }

    pub(super) fn only_read(&mut self) -> Result<(), Error> {
        let file = self.0.get_filename();
        let Ok(file) = file.canonicalize() else {
            return Err(Error::Failed(format!("there is no file {}", file.display()).into()));
        };
        // Even a reader makes a write-ahead log beside the file, unless it is told that the file
        // cannot change. A log that is there already holds part of the data, and must be read.
        if !can_write_beside(&file) && !with_suffix(&file, "-wal").exists() {
            self.0 = self.0.clone().read_only(true).immutable(true);
        }
        Ok(())
    }

    pub(in crate::store) fn mark(&self) -> Mark {
        Mark(with_suffix(self.0.get_filename(), "-mark"))
    }

    pub(super) async fn connect(&self, mode: TransactionMode) -> Result<SqliteConnection, Error> {
        let mut connection = self.0.connect().await?;
        begin(&mut connection, mode).await.map(|()| connection)
    }
}

fn can_write_beside(file: &Path) -> bool {
    OpenOptions::new().write(true).open(file).is_ok()
        && file.parent().is_some_and(|folder| tempfile::tempfile_in(folder).is_ok())
}

fn with_suffix(file: &Path, suffix: &str) -> PathBuf {
    let mut name = file.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

pub(super) async fn begin(
    connection: &mut SqliteConnection,
    mode: TransactionMode,
) -> Result<(), Error> {
    // A deferred transaction fails at once, instead of waiting, if it must upgrade its lock.
    let begin = if mode.writes { "BEGIN IMMEDIATE" } else { "BEGIN" };
    sqlx::raw_sql(begin).execute(connection).await?;
    Ok(())
}
