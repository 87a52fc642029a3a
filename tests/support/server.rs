//! A running `allot serve`.

use std::ops::Deref;
use std::process::Command;

use serde_json::Value;
use tempfile::NamedTempFile;

use super::{Api, Background, Database, EXAMPLE, allot, eventually};

pub struct Server {
    pub process: Background,
    api: Api,
    log: NamedTempFile,
    own_database: Option<Database>,
}

impl Server {
    /// On a new SQLite database that holds the example pool, `tsdb`.
    pub fn example() -> Self {
        Self::new(&["--pool", EXAMPLE])
    }

    /// On a new SQLite database.
    pub fn new(arguments: &[&str]) -> Self {
        let database = Database::sqlite();
        let mut server = Self::launch(database.command("serve").args(arguments)).unwrap();
        server.own_database = Some(database);
        server
    }

    pub fn on(database: &Database) -> Self {
        Self::launch(&mut database.command("serve")).unwrap()
    }

    /// Runs a `serve` command on a free port. The error is the log of one that gave up.
    pub fn launch(command: &mut Command) -> Result<Self, String> {
        let log = NamedTempFile::new().unwrap();
        command
            .env("ALLOT_LISTEN", "127.0.0.1:0")
            .env("ALLOT_LOG_FORMAT", "json")
            .stderr(log.reopen().unwrap());
        let mut server = Self {
            process: Background::start(command),
            api: Api::new(""),
            log,
            own_database: None,
        };
        let url = |log: String| {
            let mut events =
                log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            // On a busy machine, a server may listen before it has opened its database.
            let is_waiting =
                log.contains("waiting for the database") && !log.contains(r#""ready""#);
            events.find_map(|event| event["url"].as_str().filter(|_| !is_waiting).map(Api::new))
        };
        eventually("the server listens", || {
            server.process.has_ended() || url(server.log()).is_some()
        });
        server.api = url(server.log()).ok_or_else(|| server.log())?;
        Ok(server)
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    /// One of allot's commands that take `--url`.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = allot(arguments);
        command.env("ALLOT_URL", &self.url);
        command
    }

    /// How many writes it has planned, each attempt counted.
    pub fn plans(&self) -> usize {
        self.metric("allot_planning_duration_seconds_count").unwrap() as usize
    }

    pub fn metric(&self, name: &str) -> Option<f64> {
        let metrics = self.get("/metrics").ok().text();
        metrics.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
    }
}

impl Deref for Server {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}
