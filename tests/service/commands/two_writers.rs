//! `apply` and `sync` on one pool.

use std::fs;

use serde_json::json;
use tempfile::TempDir;

use crate::TSDB;
use crate::support::{Ran, Server, names, run};

/// Returns a way to run a command line that ends in the name of a file with some content.
fn desk(server: &Server) -> impl Fn(&str, &str) -> Ran {
    let folder = TempDir::new().unwrap();
    move |line, content| {
        fs::write(folder.path().join("file"), content).unwrap();
        run(server.command(&Vec::from_iter(line.split(' '))).current_dir(&folder))
    }
}

const SYNC: &str = "sync tsdb --consumers hosts:file";
const FILE: &str = "{fanout: 2, consumers: 'db[1:4]', producers: 'web[1:9]'}";

#[test]
fn each_warns_when_it_undoes_the_other() {
    let server = Server::new(&[]);
    let allot = desk(&server);
    let is_quiet = |ran: Ran| ran.exits(0).stderr.is_empty();
    assert!(is_quiet(allot("apply tsdb file", FILE)) && is_quiet(allot(SYNC, "db[1:5]")));
    server.patch(TSDB, json!({"consumers": {"db5": {"labels": {"rack": "r1"}}}})).ok();
    allot("apply tsdb file --dry-run", FILE).says("two_writers");
    let undoing =
        allot("apply tsdb file", FILE).says("what `allot sync` wrote as `anonymous` in version 2");
    undoing.says("--keep consumers`. It concerns: `db5` (two_writers)");
    allot(SYNC, "db[1:5]")
        .says("what `allot apply` or another writer wrote as `anonymous` in version 4");
    assert!(is_quiet(allot(SYNC, "db[2:6]")));

    let first = "sync other --producers hosts:file";
    allot("apply other file", FILE).ok();
    allot(first, "web[1:8]").says("in version 1").says("--keep producers");
    assert!(is_quiet(allot(first, "web[1:7]")));
    let moved = "sync other --consumers csv:file";
    assert!(is_quiet(allot(moved, "id,address\ndb1,x:1\ndb2,\ndb3,\ndb4,")));
    allot("apply other file --keep producers", FILE).says("`db1` (two_writers)");

    let labelled = "sync third --consumers csv:file?label=rack";
    allot("apply third file", FILE).ok();
    assert!(is_quiet(allot(labelled, "id,rack\ndb[1:4],r1")));
    assert!(allot(labelled, "id,rack\ndb[1:4],r1").ok().contains("No changes"));
    allot(labelled, "id,rack\ndb[1:3],r1").says("in version 1");
}

#[test]
fn keep_leaves_a_part_as_the_pool_has_it() {
    let server = Server::new(&[]);
    let allot = desk(&server);
    let settings = "{fanout: 2, producers: {web1: {pin: db5, labels: {a: b}}, web2: {}}}";
    allot("apply tsdb file --keep consumers", settings).exits(1).says("no consumers to keep");
    allot("apply seeded file --keep consumers,producers", FILE).ok();
    allot(SYNC, "db[1:5]").ok();
    server.put(&format!("{TSDB}/consumers/db1/drain"), "").ok();
    assert_eq!(allot("apply tsdb file --keep consumers", settings).exits(0).stderr, "");
    assert!(allot(SYNC, "db[1:5]").ok().contains("No changes"));
    assert_eq!(server.get(&format!("{TSDB}/consumers/db1")).json()["drained"], true);

    // A sync keeps labels and pins, and cannot take a pin's consumer away.
    allot("sync tsdb --producers hosts:file", "web[1:3]").ok();
    allot(SYNC, "db[1:4]").exits(1).says("stays until you remove the pin of `web1`");
    allot("apply tsdb file --keep consumers --keep producers", "{rebalance: never, fanout: 2}")
        .ok();
    let document = server.get(TSDB).json();
    assert_eq!((names(&document["consumers"]).len(), &document["rebalance"]), (5, &json!("never")));
    assert_eq!(document["producers"]["web1"], json!({"labels": {"a": "b"}, "pin": "db5"}));
    server.put(&format!("{TSDB}?keep=settings"), FILE).problem(400, "invalid_parameter");
}
