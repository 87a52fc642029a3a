//! Who holds a consumer when producers confirm nothing, and that a long history is read only once
//! to find out.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Deserializer, Value, json};

use crate::support::{Database, Server, eventually, names, pool, retimed, run};
use crate::{TABLE, TSDB};

on_both_databases!(a_stored_summary_answers_as_the_whole_history_would);

/// The producers whose lists have ever had each consumer.
type EverHeld = BTreeMap<String, BTreeSet<String>>;

/// Long ids make a history of several megabytes in a few dozen writes.
fn producer(n: usize) -> String {
    format!("web-{n}-{}", "x".repeat(200))
}

fn write_at_random(server: &Server, rng: &mut Rng) {
    let (consumer, guest) = (format!("db-{}", rng.u8(1..40)), producer(rng.usize(1000..1004)));
    let either = rng.choice(["PUT", "DELETE"]).unwrap();
    let zone = format!("z{}", rng.u8(..4));
    let answer = match rng.u8(..8) {
        0 => server.patch(TSDB, json!({"consumers": {consumer: null}})),
        1 => server.patch(TSDB, json!({"consumers": {consumer: {"zone": zone, "weight": 3}}})),
        2 => server.send(either, &format!("{TSDB}/producers/{guest}"), ""),
        3 => server.send(either, &format!("{TSDB}/consumers/{consumer}/drain?urgent=true"), ""),
        4 => server.patch(TSDB, json!({"rollout": {"batch": 50, "interval": "1h"}})),
        _ => server.send(either, &format!("{TSDB}/zones/{zone}/drain?rollout=now"), ""),
    };
    assert!(answer.status < 500, "{}", answer.text());
}

/// Writes until a summary has been stored, and then a little more.
fn make_a_long_history(database: &Database, seed: u64) -> EverHeld {
    let (server, mut rng, mut held) = (Server::on(database), Rng::with_seed(seed), EverHeld::new());
    let consumers = (1..40).map(|n| (format!("db-{n}"), json!({"zone": format!("z{}", n % 4)})));
    let producers = Vec::from_iter((0..300).map(producer));
    server
        .put(TSDB, json!({"consumers": BTreeMap::from_iter(consumers), "producers": producers}))
        .ok();
    note_lists(&server, &mut held);
    let mut write = || {
        write_at_random(&server, &mut rng);
        note_lists(&server, &mut held);
    };
    eventually("a summary is stored unasked", || {
        write();
        summaries(database) == 1
    });
    (0..8).for_each(|_| write());
    // Those that left by themselves hold nothing.
    let roster = server.get(&format!("{TSDB}/producers")).json()["producers"].take();
    held.values_mut().for_each(|producers| producers.retain(|id| roster.get(id).is_some()));
    held
}

fn note_lists(server: &Server, held: &mut EverHeld) {
    for (producer, list) in server.get(TABLE).json()["assignments"].as_object().unwrap() {
        for consumer in names(&list["consumers"]) {
            held.entry(consumer).or_default().insert(producer.clone());
        }
    }
}

fn summaries(database: &Database) -> i64 {
    database.sql("SELECT COUNT(*) FROM pool_list_summaries").unwrap()[0]
}

fn holders(server: &Server, consumer: &str) -> Vec<String> {
    names(&server.get(&format!("{TSDB}/consumers/{consumer}/holders")).ok().json()["holders"])
}

fn assert_a_new_replica_knows(database: &Database, held: &EverHeld) {
    let server = Server::on(database);
    for (consumer, producers) in held {
        let found = BTreeSet::from_iter(holders(&server, consumer));
        assert_eq!(found.symmetric_difference(producers).next(), None, "{consumer}");
    }
}

fn a_stored_summary_answers_as_the_whole_history_would(database: Database) {
    let held = make_a_long_history(&database, 1);
    assert!(held.values().filter(|producers| producers.len() < 150).count() > 20);
    assert_a_new_replica_knows(&database, &held);

    // A summary that is lost, garbled or of another history is made again by the first question.
    let foreign = r#"replace(replace(summary, 'digest":"', 'digest":"0'), 'db-', 'other-')"#;
    let ahead = format!(r#"replace({foreign}, '"last":', '"last":999')"#);
    let updates = ["substr(summary, 1, 999)", foreign, &ahead]
        .map(|summary| format!("UPDATE pool_list_summaries SET summary = {summary}"));
    for mishap in updates.iter().map(String::as_str).chain(["DELETE FROM pool_list_summaries"]) {
        database.sql(mishap).unwrap();
        assert_a_new_replica_knows(&database, &held);
    }

    // A replica that read the first row now would fail.
    database.tamper("UPDATE pool_generations SET content = '{}' WHERE version = 1");
    assert_a_new_replica_knows(&database, &held);
}

#[test]
fn a_prune_takes_the_summary_of_what_it_removes() {
    let database = Database::sqlite();
    make_a_long_history(&database, 2);
    let server = Server::on(&database);
    server.put(&format!("{TSDB}?rollout=now&allow=mass_removal"), pool(30, 6)).ok();
    (0..5).for_each(|n| drop(server.patch(TSDB, json!({"fanout": 2 + n % 2})).ok()));
    assert!(holders(&server, "db-1").len() < 30);

    let mut prune = database.command("prune");
    run(prune.args(["tsdb", "--before", "2100-01-01", "--archive"]).arg(database.path("old"))).ok();
    assert_eq!(summaries(&database), 0);
    // Nothing tells any more whether a newcomer has been here before.
    server.put(&format!("{TSDB}/producers/{}", producer(0)), "").ok();
    assert!((1..=6).all(|n| holders(&server, &format!("db-{n}")).contains(&producer(0))));
    assert_eq!(holders(&server, "db-1"), holders(&Server::on(&database), "db-1"));
}

#[test]
fn a_producer_that_returns_after_a_week_may_hold_anything() {
    let database = Database::sqlite();
    let server = Server::on(&database);
    let put = |producers: &[&str], consumer: &str| {
        let document = json!({"fanout": 1, "producers": producers, "consumers": [consumer]});
        server.put(&format!("{TSDB}?allow=mass_removal"), document).ok();
    };
    put(&["stays", "returns"], "old");
    put(&["stays"], "between");
    server.delete(&format!("{TSDB}?allow=mass_removal")).ok();
    // A pool that is made again starts with a checkpoint, which is when producers are forgotten.
    put(&["stays", "returns", "joins"], "new");
    assert_eq!(summaries(&database), 0, "a short history needs none");

    let export = database.export();
    // An import would count as a restore, after which anybody may hold anything. So would a change
    // to the database's last commit.
    server.put("/v1/pools/last", pool(3, 3)).ok();
    drop(server);
    for (day_of_return, expected) in [("08", &["stays"][..]), ("10", &["returns", "stays"])] {
        let times =
            ["01", "02", "07", day_of_return].map(|day| format!("2020-01-{day}T00:00:00.000Z"));
        for row in Deserializer::from_str(&retimed(&export, &times)).into_iter::<Value>() {
            let row = row.unwrap();
            let [time, digest, parent] = ["created_at", "digest", "parent_digest"]
                .map(|column| row[column].to_string().replace('"', "'"));
            database.tamper(&format!(
                "UPDATE pool_generations SET created_at = {time}, digest = {digest}, parent_digest = {parent}
                 WHERE pool = 'tsdb' AND version = {};
                 UPDATE pool_heads SET digest = {digest} WHERE pool = 'tsdb'",
                row["version"]
            ));
        }
        let server = Server::on(&database);
        assert_eq!(holders(&server, "old"), ["returns", "stays"]);
        assert_eq!(holders(&server, "between"), expected);
    }
}
