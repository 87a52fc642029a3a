//! What the person on call is told, by the page, the command line and the API alike.

mod chart;
mod history;
mod out;
mod rollouts;
mod troubles;
mod weights;

use std::ops::Deref;

use serde_json::{Value, json};

use crate::TSDB;
use crate::support::{Api, Database, Ran, Server, TokensFile, eventually, names, pool, run};

/// A server on which carol and alice write. Everything else is done in carol's name.
struct Team {
    server: Server,
    carol: Api,
    alice: Api,
    token: String,
    _files: (TokensFile, Database),
}

impl Team {
    fn new(document: impl ToString) -> Self {
        Self::on(Database::sqlite(), document)
    }

    fn on(database: Database, document: impl ToString) -> Self {
        let file = TokensFile::new();
        let [token, alices] = ["carol", "alice"].map(|name| file.issue(name, "write", &[]));
        let server =
            Server::launch(database.command("serve").args(["--tokens", &file.path])).unwrap();
        let (carol, alice) = (server.bearing(&token), server.bearing(&alices));
        carol.put(TSDB, document).ok();
        Self { server, carol, alice, token, _files: (file, database) }
    }

    fn allot(&self, arguments: &str) -> Ran {
        run(self
            .server
            .command(&Vec::from_iter(arguments.split(' ')))
            .env("ALLOT_TOKEN", &self.token))
    }

    /// Returns the words of a page below the pool's own.
    #[track_caller]
    fn page(&self, path: &str) -> String {
        self.get(&format!("/pools/tsdb{path}")).ok().words()
    }

    #[track_caller]
    fn read(&self, path: &str) -> Value {
        self.get(&format!("{TSDB}{path}")).json()
    }

    /// Has every producer confirm the newest version.
    fn confirm_all(&self) {
        let roster = self.get(&format!("{TSDB}/producers"));
        let version = roster.version();
        names(&roster.json()["producers"])
            .iter()
            .for_each(|id| self.check_in(id, json!({"version": version})));
    }

    /// Confirms each batch until the rollout has ended.
    fn roll_out(&self) {
        eventually("the rollout ends", || {
            let status = self.status();
            let Some(rollout) = status["rollout"].as_object() else { return true };
            names(&rollout["waiting_for"])
                .iter()
                .for_each(|id| self.check_in(id, json!({"version": status["version"]})));
            false
        });
    }
}

impl Deref for Team {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.carol
    }
}

/// Once its producers check in, this pool takes a step only when a batch has confirmed.
fn paced(interval: &str) -> Value {
    let mut document = pool(70, 10);
    document["rollout"] = json!({"batch": 5, "interval": interval});
    document
}
