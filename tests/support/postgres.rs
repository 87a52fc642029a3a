//! A PostgreSQL cluster on loopback, and what can befall one.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, chown};
use std::os::unix::process::CommandExt;
use std::process::Command;

use tempfile::TempDir;

use super::{Database, Ran, eventually, free_port, run};

impl Database {
    pub fn postgres() -> Self {
        let database = Self::without_data();
        let options =
            ["--username=allot", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"];
        run(database.tool("initdb").args(options)).ok();
        database.configure("wal_keep_size = 256MB\nwal_retrieve_retry_interval = 50ms");
        database.start();
        database
    }

    fn without_data() -> Self {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        // PostgreSQL refuses to run as root, and runs as whoever owns the folder.
        if folder.path().metadata().unwrap().uid() == 0 {
            const NOBODY: u32 = 65534;
            chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        Self {
            url: format!("postgres://allot@127.0.0.1:{port}/postgres"),
            folder,
            port: Some(port),
        }
    }

    /// Adds settings, which hold from the next start.
    pub fn configure(&self, settings: &str) {
        let mut file = OpenOptions::new().append(true).open(self.path("data/postgresql.conf"));
        writeln!(file.as_mut().unwrap(), "{settings}").unwrap();
    }

    /// Writes a file that only the cluster's owner can read.
    pub fn give(&self, name: &str, contents: &str) {
        let mut options = OpenOptions::new();
        let file = options.write(true).create(true).mode(0o600).open(self.path(name));
        file.unwrap().write_all(contents.as_bytes()).unwrap();
        let owner = self.folder.path().metadata().unwrap();
        chown(self.path(name), Some(owner.uid()), Some(owner.gid())).unwrap();
    }

    pub fn start(&self) {
        let options = format!("-h 127.0.0.1 -p {} -k ''", self.port.unwrap());
        run(self.tool("pg_ctl").args(["start", "--log=log", "-o", &options])).ok();
    }

    pub fn stop(&self) {
        run(self.tool("pg_ctl").args(["stop", "--mode=fast"])).ok();
    }

    /// Stops PostgreSQL as a crash would, with no checkpoint.
    pub fn crash(&self) -> Ran {
        run(self.tool("pg_ctl").args(["stop", "--mode=immediate"]))
    }

    /// Stops every process of the cluster in its tracks, until the result is dropped.
    pub fn freeze(&self) -> Frozen {
        let postmaster = fs::read_to_string(self.path("data/postmaster.pid")).unwrap();
        let postmaster = postmaster.lines().next().unwrap();
        signal("STOP", postmaster);
        let children = fs::read_to_string(format!("/proc/{postmaster}/task/{postmaster}/children"));
        let frozen = Frozen(children.unwrap() + postmaster);
        signal("STOP", &frozen.0);
        frozen
    }

    /// A new cluster that follows this one.
    pub fn standby(&self) -> Self {
        let standby = Self::without_data();
        let copy = ["--checkpoint=fast", "--no-sync", "--pgdata=data", "--dbname", &self.url];
        run(standby.tool("pg_basebackup").args(copy)).ok();
        standby.follow(self);
        standby
    }

    /// Starts this cluster as a standby.
    pub fn follow(&self, primary: &Self) {
        self.configure(&format!("primary_conninfo = '{}'", primary.url));
        self.give("data/standby.signal", "");
        self.start();
    }

    pub fn await_standby(&self) {
        let lag = "SELECT COUNT(*) FROM pg_stat_replication WHERE state = 'streaming'";
        eventually("the standby streams", || self.sql(lag).unwrap() == [1]);
    }

    pub fn promote(&self) {
        run(self.tool("pg_ctl").arg("promote")).ok();
    }

    /// A URL that names this cluster and then another.
    pub fn url_with(&self, other: &Self) -> String {
        let [own, other] = [self, other].map(|database| database.port.unwrap());
        format!("postgres://allot@127.0.0.1:{own},127.0.0.1:{other}/postgres")
    }

    /// A program that runs as the cluster's owner. Debian keeps PostgreSQL's own off the path.
    pub fn tool(&self, name: &str) -> Command {
        let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let programs = versions.map(|version| version.path().join("bin").join(name));
        let program = programs.filter(|program| program.exists()).max();
        let owner = self.folder.path().metadata().unwrap();
        let mut command = Command::new(program.unwrap_or(name.into()));
        command.uid(owner.uid()).gid(owner.gid()).current_dir(&self.folder);
        command.env("PGDATA", self.path("data"));
        command
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if self.port.is_some() {
            self.crash();
        }
    }
}

/// The ids of stopped processes.
pub struct Frozen(String);

impl Drop for Frozen {
    fn drop(&mut self) {
        signal("CONT", &self.0);
    }
}

/// A backend may have ended since it was listed, so failure means nothing.
fn signal(name: &str, processes: &str) {
    run(Command::new("sh").args(["-c", &format!("kill -{name} {processes}")]));
}
