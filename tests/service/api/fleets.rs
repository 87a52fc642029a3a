//! Producers with zones and weights, drains and rebalancing, over HTTP.

use serde_json::{Value, json};

use crate::support::{Database, Server, pool, read_answer, run};
use crate::{TABLE, TSDB};

on_both_databases!(a_drain_outlives_every_other_write_and_gives_the_places_back);

fn zoned() -> Value {
    json!({
        "consumers": [{"id": "a[1:3]", "zone": "a"}, {"id": "b[1:3]", "zone": "b"}, {"id": "c[1:3]", "zone": "c c"}],
        "producers": [{"id": "web-[1:20]", "zone": "a"}, {"id": "web-[21:40]", "zone": "b"}],
    })
}

fn a_drain_outlives_every_other_write_and_gives_the_places_back(database: Database) {
    let server = Server::on(&database);
    server.put(TSDB, zoned()).ok();
    let (document, table) = (server.get(TSDB).ok().body, server.get(TABLE).ok().body);
    let (one, zone) = (format!("{TSDB}/consumers/a1/drain"), format!("{TSDB}/zones/c%20c/drain"));
    assert_eq!(server.put(&one, "").json()["changes"]["consumers_changed"], json!(["a1"]));
    assert_eq!(server.put(&one, "").json()["changed"], false);
    assert_eq!(server.put(&zone, "").version(), 3);
    server.put(&format!("{TSDB}/zones/b/drain"), "").problem(422, "too_few_consumers");
    server.put(&format!("{TSDB}/zones/cc/drain"), "").problem(404, "zone_not_found");
    server.put(&format!("{TSDB}/consumers/a9/drain"), "").problem(404, "consumer_not_found");

    assert_eq!(server.get(TSDB).body, document);
    assert_eq!(server.put(TSDB, zoned()).json()["changed"], false);
    server.patch(TSDB, json!({"consumers": {"a1": {"address": "x"}}})).ok();
    server.patch(TSDB, json!({"consumers": {"a1": {"address": null}}})).ok();
    let restarted = Server::on(&database);
    let a1 = restarted.get(&format!("{TSDB}/consumers/a1")).json();
    assert_eq!([&a1["drained"], &a1["load"], &a1["weight"]], [&json!(true), &json!(0), &json!(1)]);

    restarted.delete(&one).ok();
    restarted.delete(&zone).ok();
    assert_eq!(restarted.get(TABLE).body, table);

    restarted.put(&one, "").ok();
    restarted.post(&format!("{TSDB}/rollback?to=1"), "").ok();
    assert_eq!(restarted.get(&format!("{TSDB}/consumers/a1")).json()["drained"], true);
    restarted.patch(TSDB, json!({"consumers": {"a1": null}})).ok();
    restarted.put(TSDB, zoned()).ok();
    assert_eq!(restarted.get(&format!("{TSDB}/consumers/a1")).json()["drained"], true);
    run(&mut database.command("verify")).ok();
}

#[test]
fn a_drain_of_most_consumers_needs_permission() {
    let server = Server::new(&[]);
    let consumers = json!([{"id": "a[1:3]", "zone": "a"}, {"id": "b", "zone": "b"}]);
    server.put(TSDB, json!({"fanout": 1, "consumers": consumers})).ok();
    server.put(&format!("{TSDB}/zones/a/drain"), "").problem(409, "mass_removal");
    server.put(&format!("{TSDB}/zones/a/drain?allow=mass_removal&if_version=1"), "").ok();
}

#[test]
fn an_enrolment_says_where_it_is_and_changes_only_its_own_list() {
    let database = Database::sqlite();
    let server = Server::on(&database);
    server.put(TSDB, zoned()).ok();
    server.patch(TSDB, json!({"overload": "100%"})).ok();
    let guest = format!("{TSDB}/producers/guest");
    let entry = || server.get(&format!("{TSDB}/producers")).json()["producers"]["guest"].clone();
    let fetch = "fetch tsdb guest --enroll --format csv --weight 0.5 --address guest:9100 --zone";
    let list = run(server.command(&Vec::from_iter(fetch.split(' '))).arg("c c")).ok();
    assert!(list.starts_with('c'), "{list}");
    let described =
        json!({"source": "enrolled", "zone": "c c", "weight": 0.5, "address": "guest:9100"});
    assert_eq!(entry(), described);
    assert_eq!((server.put(&guest, json!({"zone": ""})).version(), entry()), (3, described));
    run(&mut server.command(&["fetch", "tsdb", "guest", "--zone", "a"])).exits(2).says("--enroll");

    server.put(&guest, json!({"zone": "b", "weight": null})).ok();
    assert_eq!(entry(), json!({"source": "enrolled", "zone": "b", "address": "guest:9100"}));
    let changes = &server.get(&format!("{TSDB}/diff")).json()["changes"];
    assert_eq!(changes["producers_changed"], json!(["guest"]));
    server.put(&guest, json!({"weight": 0})).problem(422, "invalid_value");
    let hashed = json!({"strategy": "hash", "producers": null});
    let refusal = server.patch(&format!("{TSDB}?allow=mass_removal"), hashed);
    assert!(refusal.detail(422, "invalid_value").starts_with("producers.guest.zone"));

    let listed = server.put(&format!("{TSDB}/producers/web-1"), json!({"zone": "b"})).ok();
    assert!(listed.header("allot-warning").unwrap().contains("producer_listed"));

    // Updates that share a commit each keep their own reason.
    for zone in ["a", "c c"] {
        let begin =
            |n| server.begin_with(&format!("PUT {guest}-{n}?reason={n}"), json!({"zone": zone}));
        Vec::from_iter((0..30).map(begin))
            .iter()
            .for_each(|request| drop(read_answer(request).ok()));
    }
    let report = Server::on(&database).get(&format!("{TSDB}/report")).json();
    assert_eq!(report["zones"]["c c"]["producers"], 30);
    run(&mut database.command("verify")).ok();
}

#[test]
fn a_dry_run_shows_the_remote_primaries_before_and_after() {
    let server = Server::new(&[]);
    server.put(TSDB, zoned()).ok();
    // Each consumer may lead 6, so 18 of a zone's 20 are local.
    let report = server.get(&format!("{TSDB}/report")).json();
    assert_eq!(
        (&report["cross_zone"], &report["zones"]["a"]["cross_zone"]),
        (&json!(4), &json!(2))
    );
    let dry = server.patch(&format!("{TSDB}?dry_run=true"), json!({"overload": "50%"})).json();
    assert_eq!(dry["cross_zone"], json!({"before": 4, "after": 0}));
}

#[test]
fn a_rebalance_evens_a_pool_out_once() {
    let server = Server::new(&[]);
    let mut frozen = pool(20, 4);
    frozen["rebalance"] = "never".into();
    server.put(TSDB, frozen).ok();
    let grown = server.patch(TSDB, json!({"consumers": {"db-5": {}}, "overload": "20%"})).json();
    assert_eq!(grown["warnings"][0]["code"], "uneven");
    let rebalance = || server.post(&format!("{TSDB}/rebalance"), "").json();
    assert_eq!(
        (&rebalance()["changes"]["moves"], &rebalance()["changed"]),
        (&json!(12), &json!(false))
    );
}
