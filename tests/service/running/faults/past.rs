//! Every version that a pool ever had, those that restores have lost included.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Answer, Database, Server};

pub struct Past {
    pub survivor: Server,
    /// The rows of the history that survived.
    pub rows: Vec<Value>,
    /// By version, its digest, and the index of a history that has it if it was lost.
    versions: BTreeMap<u64, (Value, Option<usize>)>,
    lost_histories: Vec<(Server, Database)>,
}

fn rows_of(export: &str) -> Vec<Value> {
    export.lines().map(|row| serde_json::from_str(row).unwrap()).collect()
}

impl Past {
    /// It fails if any two of the histories use one version for different generations.
    pub fn of(survivor: Server, export: &str, lost_exports: &[String]) -> Self {
        let (rows, mut versions) = (rows_of(export), BTreeMap::new());
        let lost =
            lost_exports.iter().zip(0..).map(|(export, index)| (rows_of(export), Some(index)));
        for (rows, history) in [(rows.clone(), None)].into_iter().chain(lost) {
            for row in rows {
                let (version, digest) = (row["version"].as_u64().unwrap(), &row["digest"]);
                let (first, _) = versions.entry(version).or_insert((digest.clone(), history));
                assert_eq!(first, digest, "version {version} names two generations");
            }
        }
        let serve = |export: &String| {
            let database = Database::sqlite();
            database.import(export).ok();
            (Server::on(&database), database)
        };
        Self { survivor, rows, versions, lost_histories: lost_exports.iter().map(serve).collect() }
    }

    pub fn versions(&self) -> impl Iterator<Item = u64> {
        self.versions.keys().copied()
    }

    pub fn is_lost(&self, version: u64) -> bool {
        self.versions[&version].1.is_some()
    }

    /// Returns what a version answered while it existed.
    pub fn get(&self, path: &str, version: u64) -> Answer {
        let path = format!("{path}?version={version}");
        let Some(history) = self.versions[&version].1 else { return self.survivor.get(&path) };
        self.survivor.get(&path).problem(410, "version_lost");
        self.lost_histories[history].0.get(&path)
    }
}
