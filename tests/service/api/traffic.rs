//! Measured traffic, and how it meets every other kind of write.

use serde_json::{Value, json};

use crate::support::{Database, Server, names, pool, run};
use crate::{TABLE, TSDB};

const TRAFFIC: &str = "/v1/pools/tsdb/traffic";

on_both_databases!(it_outlasts_other_writes_a_restart_and_a_restore);

/// Gives each of 70 producers the figure `usual`, but `web-1` some multiple of that.
fn figures(usual: f64, multiple: f64) -> Value {
    let figure = |number| if number == 1 { usual * multiple } else { usual };
    (1..=70).map(|number| (format!("web-{number}"), figure(number))).collect()
}

fn with_70_producers() -> Server {
    let server = Server::new(&[]);
    server.put(TSDB, pool(70, 10)).ok();
    server
}

/// Counts the other producers that have the same primary as this one.
fn neighbours_of(server: &Server, producer: &str) -> u64 {
    let list = server.get(&format!("{TABLE}/{producer}")).json();
    let primary = list["consumers"][0].as_str().unwrap();
    server.get(&format!("{TSDB}/consumers/{primary}")).json()["primaries"].as_u64().unwrap() - 1
}

#[test]
fn a_host_that_grows_has_its_primary_cleared_and_only_proportions_count() {
    let server = with_70_producers();
    let (document, even) = (server.get(TSDB).body, server.get(TABLE).body);
    assert_eq!(server.get(TRAFFIC).json(), json!({}));
    let planned = server.put(&format!("{TRAFFIC}?dry_run=true"), figures(5.0, 20.0)).json();
    server.put(&format!("{TRAFFIC}?max_changed=2"), figures(5.0, 20.0)).problem(409, "max_changed");
    assert_eq!(server.get(TABLE).ok().body, even);

    let written = server.put(TRAFFIC, figures(5.0, 20.0)).json();
    assert_eq!((&written["version"], &written["reweighed"]), (&json!(2), &json!(1)));
    assert_eq!(server.get(TABLE).json()["assignments"], planned["assignments"]);
    assert!(server.get(TSDB).body == document && neighbours_of(&server, "web-1") <= 1);
    let in_force = server.get(TRAFFIC).json();
    assert_eq!((&in_force["web-1"], &in_force["web-2"]), (&json!(20), &json!(1)));
    assert_eq!(server.get(&format!("{TSDB}/producers/web-1")).json()["measured_weight"], 20);
    let status = server.status();
    assert_eq!(
        (&status["healthy"], &status["notes"][0]["code"]),
        (&json!(true), &json!("heavy_producer"))
    );

    for same in [figures(15.0, 20.0), figures(1e-9, 23.0), figures(5.0, 17.0), in_force] {
        assert_eq!(server.put(TRAFFIC, same).json()["changed"], false);
    }
    assert_eq!(server.put(TRAFFIC, figures(0.0, 1.0)).json()["warnings"][0]["code"], "no_traffic");
    assert_eq!(server.delete(TRAFFIC).json()["version"], 3);
    assert_eq!((server.get(TRAFFIC).json(), neighbours_of(&server, "web-1")), (json!({}), 6));
    assert_eq!(server.delete(TRAFFIC).json()["changed"], false);
    assert_eq!(server.get(&format!("{TRAFFIC}?version=2")).json()["web-1"], 20);
}

#[test]
fn bad_figures_are_refused_and_strangers_are_left_out() {
    let server = with_70_producers();
    for bad in ["-1", ".nan", "NaN", "inf", "1e999", "lots", "[1]", "true"] {
        let body = figures(1.0, 2.0).to_string().replace(":2.0", &format!(": {bad}"));
        let problem = server.put(TRAFFIC, body).problem(422, "invalid_value");
        assert_eq!(problem["field"], "web-1", "{bad}");
    }
    server.put(TRAFFIC, "").problem(422, "invalid_value");
    let first = |count| Value::from_iter((1..=count).map(|n| (format!("web-{n}"), n)));
    assert!(
        server.put(TRAFFIC, first(55)).detail(422, "too_few_measured").contains("55 of the 70")
    );
    assert_eq!(server.get(TSDB).version(), 1);

    let mut some = first(56);
    some["no such host"] = json!(1e300);
    let warning = &server.put(TRAFFIC, some).json()["warnings"][0];
    assert!(warning["code"] == "unknown_producers" && warning.to_string().contains("no such host"));
    assert_eq!(names(&server.get(TRAFFIC).json()).len(), 56);
    let refusal = server.patch(TSDB, json!({"strategy": "hash"})).detail(422, "invalid_value");
    assert!(refusal.contains("measured traffic"), "{refusal}");
    server.delete(TRAFFIC).ok();
    server.patch(TSDB, json!({"strategy": "hash"})).ok();
    server.put(TRAFFIC, figures(1.0, 2.0)).problem(422, "invalid_value");
}

#[test]
fn a_paused_rollout_holds_its_lists_back_and_never_means_never() {
    let server = with_70_producers();
    server.patch(TSDB, json!({"rollout": {"batch": 2, "interval": "1h"}})).ok();
    let written = server.put(TRAFFIC, figures(1.0, 20.0)).json();
    assert_eq!(names(&written["changes"]["producers_changed"]).len(), 2);
    server.post(&format!("{TSDB}/rollout/pause"), "").ok();
    let held = server.put(TRAFFIC, figures(1.0, 40.0)).json();
    assert_eq!(held["changes"]["producers_changed"], json!([]));
    assert_eq!(held["warnings"][0]["code"], "rollout_paused");
    server.post(&format!("{TSDB}/rollout/finish"), "").ok();
    assert!(neighbours_of(&server, "web-1") <= 1);

    server.patch(TSDB, json!({"rebalance": "never"})).ok();
    let recorded = server.put(TRAFFIC, figures(1.0, 1.0)).json();
    assert_eq!((&recorded["changed"], &recorded["remaining"]), (&json!(true), &json!(0)));
    assert!(neighbours_of(&server, "web-1") <= 1 && server.status()["healthy"] == false);
}

fn it_outlasts_other_writes_a_restart_and_a_restore(database: Database) {
    let (server, follower) = (Server::on(&database), Server::on(&database));
    let mut document = pool(69, 10);
    server.put(TSDB, &document).ok();
    server.put(&format!("{TSDB}/producers/web-70"), "{labels: {rack: r1}}").ok();
    let mut sent = figures(2.0, 5.0);
    sent["web-70"] = json!(6);
    server.put(TRAFFIC, sent).ok();
    let (in_force, lists) = (server.get(TRAFFIC).json(), server.get(TABLE).body);
    assert_eq!(in_force["web-70"], 3);

    let drain = format!("{TSDB}/consumers/db-1/drain");
    server.put(&drain, "").ok();
    server.delete(&drain).ok();
    assert_eq!(server.get(TABLE).body, lists);
    document["producers"][0] = json!({"id": "web-1", "weight": 0.1, "pin": "db-2"});
    document["producers"].as_array_mut().unwrap().push(json!("new"));
    document["self"] = json!("avoid");
    server.put(&format!("{TSDB}?writer=sync"), &document).ok();
    let pinned = server.get(TSDB).version();
    server.put(&format!("{TSDB}/producers/web-70"), "{weight: 9}").ok();
    server.post(&format!("{TSDB}/rollback?to=1"), "").ok();
    server.post(&format!("{TSDB}/rollback?to={pinned}"), "").ok();
    assert_eq!(server.get(TRAFFIC).json(), in_force);
    server.delete(&format!("{TSDB}/producers/web-70")).ok();
    server.put(&format!("{TSDB}/producers/web-70"), "{labels: {rack: r2}}").ok();
    assert_eq!(server.get(TRAFFIC).json().get("web-70"), None);

    run(&mut database.command("verify")).ok();
    let copy = Database::sqlite();
    copy.import(&database.export()).ok();
    for other in [follower, Server::on(&database), Server::on(&copy)] {
        for path in ["", "/traffic", "/producers", "/assignments", "/report"] {
            let read =
                |it: &Server| it.with("cache-control", "no-cache").get(&format!("{TSDB}{path}"));
            assert_eq!(read(&other).json(), read(&server).json(), "{path}");
        }
    }
}
