//! The real binary, real databases and a small HTTP client, for the tests and the benchmarks.

#![allow(dead_code, unused_imports, reason = "each suite uses a part")]

mod consumer;
mod database;
mod http;
mod meter;
mod ports;
mod postgres;
mod process;
mod proxy;
mod server;
mod tokens;

use std::time::{Duration, Instant};

pub use consumer::{BlackHole, Consumer};
pub use database::{Database, Session};
pub use http::{Answer, Api, read_answer};
pub use meter::{Meter, median};
pub use ports::free_port;
pub use process::{Background, Ran, allot, binary, run};
pub use proxy::{Proxy, impostor};
use serde_json::{Value, json};
pub use server::Server;
use sha2::{Digest, Sha256};
pub use tokens::TokensFile;

pub const PROJECT: &str = env!("CARGO_MANIFEST_DIR");
pub const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/example/tsdb.yaml");

/// A pool of `web-1`, `web-2`, … and `db-1`, `db-2`, …
pub fn pool(producers: usize, consumers: usize) -> Value {
    let ids = |prefix, count| (1..=count).map(|n| format!("{prefix}-{n}")).collect::<Vec<_>>();
    json!({"producers": ids("web", producers), "consumers": ids("db", consumers)})
}

/// Waits for something that is bound to happen. The limit only keeps a failure from hanging, so it
/// leaves room for the slowest wait, the start of 20,000 pools, on cores that other tests share.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(240), "never happened: {what}");
        // A long wait asks less often, to leave the cores to what it waits for.
        let pause = began.elapsed() / 20;
        std::thread::sleep(pause.clamp(Duration::from_millis(2), Duration::from_millis(50)));
    }
}

#[track_caller]
pub fn assert_in_order(text: &str, pieces: &[&str]) {
    let mut rest = text;
    for piece in pieces {
        let Some((_, after)) = rest.split_once(piece) else {
            panic!("no {piece:?} in its place in {text}")
        };
        rest = after;
    }
}

/// The strings in a JSON array, or the keys of an object.
pub fn names(value: &Value) -> Vec<String> {
    match value {
        Value::Object(map) => map.keys().cloned().collect(),
        list => serde_json::from_value(list.clone()).unwrap(),
    }
}

/// Gives the rows of one pool's export these times, and leaves out the rows that get none.
pub fn retimed(export: &str, times: &[String]) -> String {
    let mut parent = Value::Null;
    let rows =
        export.lines().zip(times).zip((0..times.len()).rev()).map(|((row, time), remaining)| {
            let mut row: Value = serde_json::from_str(row).unwrap();
            (row["created_at"], row["remaining"]) = (time.as_str().into(), remaining.into());
            row["parent_digest"] = parent.take();
            let row = resealed(row);
            parent = serde_json::from_str::<Value>(&row).unwrap()["digest"].take();
            row
        });
    rows.collect()
}

/// An exported row with a digest made as `docs/storage.md` says.
pub fn resealed(mut row: Value) -> String {
    let columns = "pool version format created_at actor reason action planner mass_removal checkpoint parent_digest changes content";
    let mut hasher = Sha256::new();
    for value in columns.split(' ').map(|column| &row[column]) {
        let text =
            value.as_str().map_or_else(|| value.to_string().replace("null", ""), str::to_owned);
        hasher.update((text.len() as u64).to_be_bytes());
        hasher.update(text);
    }
    row["digest"] = hex::encode(hasher.finalize()).into();
    row.to_string()
}
