//! A database of the test's own: a SQLite file, or a PostgreSQL cluster on loopback.

use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use sqlx::{AssertSqlSafe, Connection, PgConnection, Row, SqliteConnection};
use tempfile::TempDir;

use super::{Ran, allot, free_port, run};

pub struct Database {
    pub folder: TempDir,
    pub url: String,
    /// PostgreSQL's.
    pub port: Option<u16>,
}

impl Database {
    pub fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        Self { url: format!("sqlite://{}/allot.db", folder.path().display()), folder, port: None }
    }

    pub fn postgres() -> Self {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        // PostgreSQL refuses to run as root, and runs as whoever owns the folder.
        if folder.path().metadata().unwrap().uid() == 0 {
            const NOBODY: u32 = 65534;
            chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let database = Self {
            url: format!("postgres://allot@127.0.0.1:{port}/postgres"),
            folder,
            port: Some(port),
        };
        run(database.tool("initdb").args([
            "--username=allot",
            "--auth=trust",
            "--encoding=UTF8",
            "--no-locale",
            "--no-sync",
        ]))
        .ok();
        database.start();
        database
    }

    pub fn start(&self) {
        let options = format!("-h 127.0.0.1 -p {} -k ''", self.port.unwrap());
        run(self.tool("pg_ctl").args(["start", "--log=log", "-o", &options])).ok();
    }

    /// Stops PostgreSQL as a crash would, with no checkpoint.
    pub fn crash(&self) -> Ran {
        run(self.tool("pg_ctl").args(["stop", "--mode=immediate"]))
    }

    /// Debian keeps the server's programs off the path, in a folder for each version.
    fn tool(&self, name: &str) -> Command {
        let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let program = versions.map(|version| version.path().join("bin").join(name)).max();
        let owner = self.folder.path().metadata().unwrap();
        let mut command = Command::new(program.unwrap_or(name.into()));
        command
            .uid(owner.uid())
            .gid(owner.gid())
            .current_dir(&self.folder)
            .env("PGDATA", self.path("data"));
        command
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// One of allot's commands that take `--database`.
    pub fn command(&self, name: &str) -> Command {
        allot(&[name, "--database", &self.url])
    }

    /// Runs statements, and gives the first column of the rows, which must be a BIGINT.
    pub fn sql(&self, statements: &str) -> sqlx::Result<Vec<i64>> {
        let sql = sqlx::raw_sql(AssertSqlSafe(statements));
        tokio::runtime::Runtime::new()?.block_on(async {
            Ok(if self.port.is_some() {
                sql.fetch_all(&mut PgConnection::connect(&self.url).await?)
                    .await?
                    .iter()
                    .map(|row| row.get(0))
                    .collect()
            } else {
                let mut connection = SqliteConnection::connect(&self.url).await?;
                let rows = sql.fetch_all(&mut connection).await?;
                connection.close().await?;
                rows.iter().map(|row| row.get(0)).collect()
            })
        })
    }

    /// Runs statements behind the triggers, as someone with the owner's rights could.
    pub fn tamper(&self, statements: &str) {
        let unguard = match self.port {
            Some(_) => "SET session_replication_role = replica",
            None => {
                "DROP TRIGGER IF EXISTS pool_generations_no_update; DROP TRIGGER IF EXISTS pool_generations_no_delete"
            }
        };
        self.sql(&format!("{unguard}; {statements}")).unwrap();
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if self.port.is_some() {
            self.crash();
        }
    }
}
