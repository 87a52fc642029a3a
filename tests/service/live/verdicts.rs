//! One verdict, in the status, the index, the page, the metrics and the command line.

use serde_json::{Value, json};

use crate::TSDB;
use crate::support::{Database, Server, eventually, names, pool, run};

/// Checks that every face agrees, and gives the codes.
#[track_caller]
fn problems(server: &Server) -> Vec<String> {
    let status = server.status();
    let problems = status["problems"].as_array().unwrap();
    let codes: Vec<_> = problems.iter().map(|it| it["code"].as_str().unwrap().to_owned()).collect();
    let is_healthy = codes.is_empty();
    assert_eq!(status["healthy"], is_healthy);
    assert!(problems.iter().all(|it| it["detail"] != "" && it["cure"] != ""));
    assert_eq!(server.get("/v1/pools").json()["pools"]["tsdb"]["problems"], status["problems"]);
    assert_eq!(server.metric(r#"allot_pool_healthy{pool="tsdb"}"#), Some(is_healthy.into()));
    assert_eq!(server.get("/pools/tsdb").text().contains("This pool is healthy"), is_healthy);
    assert_eq!(server.get("/").text().contains(">healthy<"), is_healthy);
    let said = run(&mut server.command(&["status", "tsdb"])).exits(if is_healthy { 0 } else { 3 });
    let listed = run(&mut server.command(&["pools"])).ok();
    for code in &codes {
        assert!(said.stdout.contains(code) && listed.contains(code));
        assert!(
            server.metric(&format!(r#"allot_pool_problem{{pool="tsdb",code="{code}"}}"#)).is_some()
        );
    }
    codes
}

const NONE: [&str; 0] = [];

#[test]
fn a_consumer_that_leads_every_list_is_a_problem_and_the_cure_works() {
    let (server, mut document) = (Server::new(&[]), pool(9, 3));
    document["rebalance"] = "never".into();
    document["adopt"] = Value::from_iter((1..=9).map(|n| (format!("web-{n}"), "db-1 db-2 db-3")));
    server.put(TSDB, document).ok();
    assert_eq!(problems(&server), ["uneven_primaries"]);
    let problem = &server.status()["problems"][0];
    assert!(problem["detail"].as_str().unwrap().ends_with("`db-1`, with 9 for a share of 3"));
    assert!(problem["cure"].as_str().unwrap().contains("`allot rebalance tsdb`"));
    run(&mut server.command(&["rebalance", "tsdb"])).ok();
    assert_eq!(problems(&server), NONE);
}

#[test]
fn a_drift_of_one_list_or_within_the_tolerance_is_no_problem() {
    let server = Server::example();
    let holders = server.get(&format!("{TSDB}/consumers/tsdb-01")).json()["producers"].clone();
    let remove = |n: usize| {
        server.patch(TSDB, json!({"producers": {holders[n].as_str().unwrap(): null}})).ok()
    };
    (0..2).for_each(|n| drop(remove(n)));
    assert_eq!(problems(&server), NONE);
    (2..4).for_each(|n| drop(remove(n)));
    assert_eq!(problems(&server)[0], "uneven_load");
    assert_eq!(server.patch(TSDB, json!({"tolerance": "70%"})).json()["changes"]["moves"], 0);
    assert_eq!(problems(&server), NONE);
}

#[test]
fn a_capped_zone_is_only_a_note() {
    let server = Server::new(&[]);
    let consumers = "{a: {zone: x}, b: {zone: x}, c: {zone: x}, d: {zone: y}}";
    server.put(TSDB, format!("{{fanout: 2, consumers: {consumers}, producers: 'p[1:24]'}}")).ok();
    assert_eq!(problems(&server), NONE);
    assert_eq!(server.status()["notes"][0]["code"], "zone_capped");
    assert!(
        run(&mut server.command(&["status", "tsdb"])).ok().contains("note zone_capped: zone `x`")
    );
    assert!(run(&mut server.command(&["pools"])).ok().contains("healthy (zone_capped)"));
    assert!(server.get("/pools/tsdb").ok().text().contains("is held to 1 of each list"));
}

#[test]
fn a_rollout_is_healthy_until_a_producer_fails() {
    let server = Server::example();
    let growth = json!({"rollout": {"batch": 2, "interval": "1h"}, "consumers": {"tsdb-11": {}}});
    let changed = &names(&server.patch(TSDB, growth).json()["changes"]["producers_changed"])[0];
    assert_eq!(problems(&server), NONE);
    server.check_in(
        "web-19",
        json!({"version": 2, "error": "it has nothing to do with the rollout"}),
    );
    assert_eq!(problems(&server), ["producers_failed"]);
    server.check_in("web-19", json!({"version": 2}));
    server.check_in(changed, json!({"version": 2, "error": "disk\u{1b} full"}));
    assert_eq!(problems(&server), ["rollout_halted", "producers_failed"]);
    assert!(
        run(&mut server.command(&["status", "tsdb"]))
            .stdout
            .contains(&format!("    {changed}: disk  full\n"))
    );
    server.check_in(changed, json!({"version": 2}));
    assert_eq!(problems(&server), NONE);
}

#[test]
fn a_pool_of_which_nothing_can_be_read_is_listed() {
    let database = Database::sqlite();
    Server::on(&database).put(TSDB, pool(3, 3)).ok();
    database.tamper("UPDATE pool_generations SET content = '{}'");
    let server = Server::on(&database);
    eventually("it is marked", || server.get("/").text().contains("pool unreadable"));
    assert!(run(&mut server.command(&["pools"])).ok().contains("pool_unreadable"));
    assert!(
        run(&mut server.command(&["status", "tsdb"])).exits(3).stdout.contains("`allot verify`")
    );
    assert_eq!(server.metric(r#"allot_pool_healthy{pool="tsdb"}"#), Some(0.0));
}
