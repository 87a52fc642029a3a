//! The files under `deploy/` and the docs' commands, run by the real tools against the real binary.
//!
//! Every test here needs another program, and is ignored unless asked for. `.ci/run` installs them.

mod ansible;
mod browser;
mod conformance;
mod manifests;
mod page;
mod puppet;
mod shell;
#[path = "../support/mod.rs"]
mod support;
mod terraform;

use std::process::Command;

use support::{PROJECT, Server, allot, run};
use tempfile::TempDir;

const TSDB: &str = "/v1/pools/tsdb";
const TABLE: &str = "/v1/pools/tsdb/assignments";

fn shipped(path: &str) -> String {
    format!("{PROJECT}/deploy/{path}")
}

/// A folder to work in, and a server that asks for a token.
struct Site {
    folder: TempDir,
    server: Server,
    token: String,
}

impl Site {
    fn new(arguments: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let tokens = format!("{}/tokens", folder.path().display());
        let token =
            run(&mut allot(&["token", "test", "--role", "write", "--tokens", &tokens])).ok();
        let server = Server::new(&[&["--tokens", &tokens], arguments].concat());
        Self { folder, server, token: token.trim().to_owned() }
    }

    fn api(&self) -> support::Api {
        self.server.bearing(&self.token)
    }

    fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.folder.path().display())
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// The producer's list as the server has it.
    fn env_of(&self, producer: &str) -> String {
        self.api().get(&format!("{TABLE}/{producer}?format=env")).ok().text()
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).env("HOME", self.folder.path()).env("LC_ALL", "C.UTF-8");
        command
            .env("ALLOT_URL", &self.server.url)
            .env("ALLOT_TOKEN", &self.token)
            .env("NO_PROXY", "*")
            .env("no_proxy", "*");
        command.stdin(std::process::Stdio::null());
        command
    }
}
