//! Urgent drains, alone and in the middle of a rollout.

use serde_json::json;

use super::{assert_only_left, generations, lists, problems};
use crate::support::{Database, Server, names, pool, run};
use crate::{TABLE, TSDB};

#[test]
fn only_holders_change_and_undoing_it_gives_every_list_back() {
    let database = Database::sqlite();
    let server = Server::on(&database);
    let consumers =
        (1..=9).map(|n| (format!("db-{n}"), json!({"zone": n % 3, "weight": 1 + n % 2})));
    let mut document = pool(70, 0);
    (document["consumers"], document["tolerance"]) = (consumers.collect(), "0%".into());
    server.put(TSDB, document).ok();
    let before = lists(&server);

    for (route, leavers) in [
        ("consumers/db-1/drain?", &["db-1"][..]),
        ("drain?consumers=db-1,db-2&", &["db-1", "db-2"]),
        ("zones/0/drain?", &["db-3", "db-6", "db-9"]),
    ] {
        let path = format!("{TSDB}/{route}");
        server.put(&format!("{path}urgent=true&dry_run=true"), "").ok();
        assert_eq!(lists(&server), before);
        let version = server.put(&format!("{path}urgent=True"), "").version();
        assert_eq!(server.put(&format!("{path}urgent=true"), "").version(), version);
        assert_only_left(leavers, &before, &lists(&server));
        assert_eq!(problems(&server), [""; 0]);

        // Another replica has only the stored rows to go by.
        server.delete(&format!("{path}urgent=true")).problem(400, "unknown_parameter");
        let other = Server::on(&database);
        other.delete(&path).ok();
        assert_eq!(lists(&other), before);
        server.get(&format!("{TABLE}?version={}", version + 1)).ok();
    }
    run(&mut database.command("verify")).ok();
}

#[test]
fn it_leaves_a_paused_rollout_as_it_was() {
    let server = Server::example();
    server.patch(TSDB, json!({"rollout": {"batch": 3, "interval": "1h"}})).ok();
    server.patch(TSDB, json!({"consumers": {"tsdb-11": {}}})).ok();
    server.post(&format!("{TSDB}/rollout/pause"), "").ok();
    let (before, rollout) = (lists(&server), server.status()["rollout"].clone());
    let destination = || {
        server.post(&format!("{TSDB}/rollout/finish?dry_run=true"), "").json()["assignments"]
            .clone()
    };
    let planned = destination();

    let ran = run(&mut server.command(&["drain", "tsdb", "tsdb-03", "--urgent"])).exits(0);
    assert_eq!(ran.stderr, "");
    assert_only_left(&["tsdb-03"], &before, &lists(&server));
    assert_eq!(server.status()["rollout"], rollout);
    assert!(!destination().to_string().contains("tsdb-03"));
    server.delete(&format!("{TSDB}/consumers/tsdb-03/drain")).ok();
    assert_eq!(destination(), planned);

    server.put(&format!("{TSDB}/consumers/tsdb-03/drain?urgent=true"), "").ok();
    server.post(&format!("{TSDB}/rollout/finish"), "").ok();
    assert!(lists(&server).values().flatten().all(|member| member != "tsdb-03"));
    assert_eq!(generations(&server, "finish")[0]["rollout_of"], rollout["writes"][0]);
}

#[test]
fn an_ordinary_drain_moves_primaries_first_and_can_be_made_urgent() {
    let server = Server::example();
    server.patch(TSDB, json!({"rollout": {"batch": 7, "interval": "1h"}})).ok();
    let drain = format!("{TSDB}/consumers/tsdb-03/drain");
    server.put(&drain, "").ok();
    let consumer = server.get(&format!("{TSDB}/consumers/tsdb-03")).json();
    assert_eq!((&consumer["primaries"], names(&consumer["producers"]).len()), (&json!(0), 14));

    let before = lists(&server);
    let written = server.put(&format!("{drain}?urgent=true"), "").json();
    assert_eq!(written["changes"]["producers_changed"], consumer["producers"]);
    assert_only_left(&["tsdb-03"], &before, &lists(&server));
}

#[test]
fn it_works_under_every_strategy() {
    for strategy in ["hash", "rotation"] {
        let server = Server::example();
        let rollout = json!({"batch": 2, "interval": "1h"});
        server.patch(TSDB, json!({"strategy": strategy, "rollout": rollout})).ok();
        for consumer in ["tsdb-03", "tsdb-05"] {
            let before = lists(&server);
            server.put(&format!("{TSDB}/consumers/{consumer}/drain?urgent=true"), "").ok();
            assert_only_left(&[consumer], &before, &lists(&server));
            server.patch(TSDB, json!({"consumers": {"tsdb-11": {}}})).ok();
        }
    }
}

#[test]
fn a_held_rollout_neither_spreads_its_new_consumer_nor_ends_without_it() {
    for (strategy, fanout, consumers) in [("balanced", 3, 6), ("balanced", 1, 2), ("hash", 3, 6)] {
        let server = Server::new(&[]);
        let mut document = pool(60, consumers);
        (document["strategy"], document["fanout"]) = (strategy.into(), fanout.into());
        document["rollout"] = json!({"batch": 2, "interval": "1h"});
        server.put(TSDB, document).ok();
        server.patch(TSDB, json!({"consumers": {"new": {}}})).ok();
        server.post(&format!("{TSDB}/rollout/pause"), "").ok();
        let drain = |id: &str| format!("{TSDB}/consumers/{id}/drain");
        let load = |id: &str| {
            server.get(&format!("{TSDB}/consumers/{id}")).json()["load"].as_u64().unwrap()
        };
        let (rollout, reached) = (server.status()["rollout"].clone(), load("new"));

        server.put(&format!("{}?urgent=true", drain("new")), "").ok();
        server.put(&format!("{TSDB}/producers/guest"), "").ok();
        assert_eq!(server.status()["rollout"], rollout, "{strategy}");
        server.delete(&drain("new")).ok();
        assert_eq!((&server.status()["rollout"]["state"], load("new")), (&json!("paused"), 0));

        let (holders, before) = (load("db-1"), lists(&server));
        let urgent = format!("{}?urgent=true&max_changed={holders}", drain("db-1"));
        let preview = server.put(&format!("{urgent}&dry_run=true"), "").json();
        assert_eq!(preview["changes"], server.put(&urgent, "").json()["changes"]);
        assert_only_left(&["db-1"], &before, &lists(&server));
        assert!(reached > 0 && (strategy == "hash" || load("new") == 0), "{strategy}");
    }
}

#[test]
fn no_consumer_that_is_reported_down_stands_in() {
    let server = Server::example();
    server
        .put(&format!("{TSDB}/probes/one"), json!({"version": 1, "down": ["tsdb-01", "tsdb-02"]}))
        .ok();
    server.put(&format!("{TSDB}/consumers/tsdb-01/drain?urgent=true"), "").ok();
    assert_eq!(server.get(&format!("{TSDB}/consumers/tsdb-02")).json()["load"], 21);
}
