//! What is said of the present depends neither on how much of the past a replica holds, nor on what
//! came before the versions that are still run.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Database, Server, names, pool};
use crate::{TABLE, TSDB};

fn holders(server: &Server, consumer: &str) -> Value {
    server.get(&format!("{TSDB}/consumers/{consumer}/holders")).json()
}

#[test]
fn the_present_is_told_without_the_generations_that_nobody_runs() {
    let database = Database::sqlite();
    let server = Server::on(&database);
    server.put(TSDB, pool(12, 8)).ok();
    for method in ["PUT", "DELETE"].repeat(6) {
        server.send(method, &format!("{TSDB}/consumers/db-1/drain"), "").ok();
    }
    let version = server.put(&format!("{TSDB}/consumers/db-2/drain?reason=disks"), "").version();
    (1..=12).for_each(|n| server.check_in(&format!("web-{n}"), json!({"version": version})));
    server.patch(TSDB, json!({"consumers": {"db-3": null}})).ok();
    server.patch(TSDB, json!({"rollout": {"batch": 1, "interval": "1h"}})).ok();
    server.patch(TSDB, json!({"consumers": {"db-9": {}}})).ok();
    let answers =
        |server: &Server| [server.status(), holders(server, "db-2"), holders(server, "db-3")];
    let expected = answers(&server);
    assert_eq!(expected[0]["out"][1]["by"]["reason"], "disks");

    database.tamper("UPDATE pool_generations SET content = 'bad' WHERE version < 5");
    let other = Server::on(&database);
    assert_eq!(answers(&other), expected);
    other.get(&format!("{TSDB}/generations?producer=web-1")).problem(500, "corrupt_generation");
}

#[test]
fn every_replica_names_the_holders_that_the_tables_show() {
    for seed in 0..3 {
        let (database, mut rng) = (Database::sqlite(), Rng::with_seed(seed));
        let server = Server::on(&database);
        let forgetful =
            Server::launch(database.command("serve").args(["--cache-mib", "0"])).unwrap();
        server.put(TSDB, pool(6, 8)).ok();
        let (mut tables, mut confirmed) = (BTreeMap::new(), BTreeMap::new());
        for turn in 0..50 {
            let table = server.get(TABLE).ok();
            let version = table.version();
            tables.insert(version, table.json()["assignments"].take());
            // The last producer never checks in under one seed, and any may go back a long way.
            for producer in (1..=6 - seed % 2).map(|n| format!("web-{n}")) {
                let back = if rng.u8(..12) == 0 { rng.u64(..version) } else { 0 };
                if rng.bool() {
                    server.check_in(&producer, json!({"version": version - back}));
                    confirmed.insert(producer, version - back);
                }
            }
            let consumer = format!("db-{}", rng.u8(1..=4));
            let has_had = |producer: &String| {
                let mut since = tables.range(confirmed.get(producer).unwrap_or(&0)..);
                since.any(|(_, table)| names(&table[producer]["consumers"]).contains(&consumer))
            };
            let expected = BTreeSet::from_iter((1..=6).map(|n| format!("web-{n}")).filter(has_had));
            let status = server.status();
            let fresh = (turn % 10 == 9).then(|| Server::on(&database));
            for replica in [&server, &forgetful].into_iter().chain(&fresh) {
                assert_eq!(replica.status(), status, "seed {seed}, turn {turn}");
                let found = BTreeSet::from_iter(names(&holders(replica, &consumer)["holders"]));
                assert_eq!(found, expected, "seed {seed}, turn {turn}");
            }
            let search = format!("{TSDB}/generations?producer=web-{}", rng.u8(1..=6));
            assert_eq!(forgetful.get(&search).json(), server.get(&search).json());

            match rng.u8(..4) {
                0 => server.put(&format!("{TSDB}/consumers/{consumer}/drain"), ""),
                1 => server.delete(&format!("{TSDB}/consumers/{consumer}/drain")),
                _ => server.patch(TSDB, json!({"consumers": {&consumer: {"weight": rng.u8(..3)}}})),
            }
            .ok();
        }
    }
}

#[test]
fn a_producer_that_left_long_ago_is_still_known_to_a_new_replica() {
    let database = Database::sqlite();
    let server = Server::on(&database);
    server.put(TSDB, pool(7, 4)).ok();
    let primary = names(&server.get(&format!("{TABLE}/web-7")).json()["consumers"]).remove(0);
    server.put(TSDB, pool(6, 4)).ok();
    let mut version = 0;
    for method in ["PUT", "DELETE"].repeat(5).into_iter().chain(["PUT"]) {
        version = server.send(method, &format!("{TSDB}/consumers/{primary}/drain"), "").version();
    }
    (1..=6).for_each(|n| server.check_in(&format!("web-{n}"), json!({"version": version})));
    let status = server.status();

    let other = Server::on(&database);
    assert_eq!(other.status(), status);
    assert_eq!(holders(&other, &primary)["silent"], json!(["web-7"]));
    let other = Server::on(&database);
    other.check_in("web-7", json!({"version": 1}));
    assert_eq!(holders(&other, &primary)["holders"], json!(["web-7"]));
    let stranger = other.put(&format!("{TSDB}/producers/web-8/status"), json!({"version": 1}));
    stranger.problem(404, "producer_not_found");
}

#[test]
fn a_missing_row_does_not_make_a_removed_consumer_unknown() {
    let database = Database::sqlite();
    let server = Server::on(&database);
    server.put(TSDB, pool(6, 5)).ok();
    server.put(TSDB, pool(6, 4)).ok();
    server.put(&format!("{TSDB}/producers/guest"), "").ok();
    let (export, drain) = (database.export(), format!("{TSDB}/consumers/db-5/drain"));
    database.tamper("DELETE FROM pool_generations WHERE version = 2");
    server.put(&drain, "").problem(500, "corrupt_generation");
    database.import(&export).ok();
    server.put(&drain, "").ok();
    server.put(&format!("{TSDB}/consumers/db-6/drain"), "").problem(404, "consumer_not_found");
}
