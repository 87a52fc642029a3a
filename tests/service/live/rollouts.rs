//! Changes that go out in steps.

use serde_json::{Value, json};

use crate::support::{Api, Database, Server, eventually, names, pool, run};
use crate::{TABLE, TSDB};

on_both_databases!(three_replicas_take_each_step_once_and_go_on_after_a_crash);

fn paced(batch: u32, interval: &str) -> Value {
    let mut document = pool(70, 10);
    document["rollout"] = json!({"batch": batch, "interval": interval});
    document
}

fn growth() -> Value {
    json!({"consumers": {"db-11": {}}})
}

/// Oldest first, without the pool's creation.
fn generations(api: &Api) -> Vec<Value> {
    let page = api.get(&format!("{TSDB}/generations")).json();
    page["generations"].as_array().unwrap().iter().rev().skip(1).cloned().collect()
}

fn three_replicas_take_each_step_once_and_go_on_after_a_crash(database: Database) {
    let servers = [(); 3].map(|()| Server::on(&database));
    servers[0].put(TSDB, paced(3, "300ms")).ok();
    let dry = servers[1].patch(&format!("{TSDB}?dry_run=true"), growth()).json();
    assert_eq!([&dry["changes"]["moves"], &dry["remaining"], &dry["steps"]], [19, 16, 6]);
    assert_eq!(servers[2].patch(TSDB, growth()).json()["remaining"], 16);
    eventually("steps are taken", || servers[0].get(TSDB).version() >= 4);
    drop(servers);

    let servers = [(); 3].map(|()| Server::on(&database));
    eventually("it ends", || servers[0].status()["rollout"].is_null());
    assert_eq!(servers[0].get(TABLE).json()["assignments"], dry["assignments"]);
    let steps = generations(&servers[0]);
    let moves = steps.iter().map(|step| &step["changes"]["moves"]);
    assert!(moves.eq(&[3, 3, 3, 3, 3, 3, 1]), "{steps:?}");
    assert!(steps[1..].iter().all(|step| step["action"] == "step" && step["actor"] == "allot"));
    let time = |step: &Value| {
        step["created_at"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_millisecond()
    };
    assert!(steps.array_windows().all(|[a, b]| time(b) - time(a) >= 300), "{steps:?}");
    run(&mut database.command("verify")).ok();
}

#[test]
fn a_bad_list_reaches_one_batch() {
    let server = Server::new(&[]);
    server.put(TSDB, paced(2, "0s")).ok();
    (1..=70).for_each(|n| server.check_in(&format!("web-{n}"), json!({"version": 1})));
    let batch = names(&server.patch(TSDB, growth()).json()["changes"]["producers_changed"]);
    let rollout = |state, remaining, waiting_for: &[String]| json!([state, remaining, waiting_for]);
    let status = || {
        json!(
            ["state", "remaining", "waiting_for"]
                .map(|field| server.status()["rollout"][field].take())
        )
    };
    assert_eq!(status(), rollout("running", 17, &batch));
    server.check_in(&batch[0], json!({"version": 2, "error": "refused"}));
    server.check_in(&batch[1], json!({"version": 2}));
    std::thread::sleep(std::time::Duration::from_millis(500));
    assert_eq!(status(), rollout("halted", 17, &batch[..1]));
    assert_eq!(server.metric(r#"allot_pool_rollout_state{pool="tsdb",state="halted"}"#), Some(1.0));

    server.post(&format!("{TSDB}/rollout/resume?reason=known"), "").ok();
    eventually("it goes on", || server.status()["rollout"]["remaining"] == 15);
    server.post(&format!("{TSDB}/rollout/pause"), "").ok();
    assert_eq!(server.status()["rollout"]["state"], "paused");
    assert_eq!(server.post(&format!("{TSDB}/rollout/finish"), "").json()["changes"]["moves"], 15);
    let again = server.post(&format!("{TSDB}/rollout/finish"), "").json();
    assert_eq!(
        (&again["changed"], &again["warnings"][0]["code"]),
        (&json!(false), &json!("no_rollout"))
    );
    let steps = generations(&server);
    assert!(
        steps
            .iter()
            .map(|step| &step["action"])
            .eq(&["patch", "resume", "step", "pause", "finish"])
    );
    assert_eq!(steps[1]["reason"], "known");
}

#[test]
fn other_writes_in_mid_rollout() {
    let database = Database::sqlite();
    let server = Server::on(&database);
    server.put(TSDB, paced(4, "1h")).ok();
    server.patch(&format!("{TSDB}?max_changed=18"), growth()).problem(409, "max_changed");
    server.patch(&format!("{TSDB}?max_changed=19"), growth()).ok();
    let (document, halfway) = (server.get(TSDB).ok().text(), server.get(TABLE).ok().body);
    assert!(document.contains(r#""rollout":{"batch":4,"interval":"1h"}"#));
    let same = server.put(TSDB, &document).json();
    assert_eq!((&same["changed"], &same["remaining"]), (&json!(false), &json!(15)));

    let guest = server.put(&format!("{TSDB}/producers/guest?rollout=now"), "").ok().body;
    assert_eq!(server.status()["rollout"]["remaining"], 15);
    assert_eq!(
        server.put(&format!("{TSDB}?rollout=now"), &document).json()["changes"]["moves"],
        15
    );
    assert_eq!(server.get(&format!("{TABLE}/guest")).body, guest);
    server.delete(&format!("{TSDB}/producers/guest")).ok();

    let back = server.post(&format!("{TSDB}/rollback?to=2"), "").json();
    assert_eq!(back["warnings"][0]["code"], "over_batch");
    assert_eq!(
        (server.get(TABLE).body, &server.status()["rollout"]["state"]),
        (halfway, &json!("paused"))
    );
    assert_eq!(server.post(&format!("{TSDB}/rollback?to=2"), "").json()["changed"], false);
    let aborted = server.post(&format!("{TSDB}/rollback?to=1"), "").json();
    assert_eq!([&aborted["changes"]["moves"], &aborted["remaining"]], [4, 0]);
    assert_eq!(server.post(&format!("{TSDB}/rollback?to=1"), "").json()["changed"], false);

    let drain = format!("{TSDB}/consumers/db-1/drain");
    assert_eq!(server.put(&drain, "").json()["remaining"], 17);
    assert_eq!(server.delete(&drain).json()["remaining"], 4);
    server.patch(TSDB, json!({"rollout": null})).ok();
    assert_eq!(server.get(TABLE).body, server.get(&format!("{TABLE}?version=1")).body);
    run(&mut database.command("verify")).ok();
}

#[test]
fn the_settings_are_read_in_every_spelling() {
    let server = Server::example();
    let set = |patch: Value| {
        server.patch(TSDB, patch).ok();
        let document = server.get(TSDB).json();
        json!([document["rollout"], document["lease"]])
    };
    assert_eq!(
        set(json!({"rollout": {"batch": "5%", "interval": 30}, "lease": "1 day"})),
        json!([{"batch": "5%"}, "24h"])
    );
    assert_eq!(
        set(json!({"rollout": {"interval": "1m 30s"}, "lease": "900"})),
        json!([{"batch": "5%", "interval": "90s"}, "15m"])
    );
    assert_eq!(
        set(json!({"rollout": {"batch": "2"}, "lease": null})),
        json!([{"batch": 2, "interval": "90s"}, null])
    );
    for wrong in [
        json!({"lease": "4s"}),
        json!({"rollout": {"batch": 0}}),
        json!({"rollout": {"batch": ""}}),
        json!({"rollout": 5}),
    ] {
        server.patch(TSDB, wrong).problem(422, "invalid_value");
    }
    let lacking = server.put(TSDB, json!({"consumers": "a b c", "rollout": {"interval": "1s"}}));
    assert!(lacking.detail(422, "invalid_value").starts_with("rollout.batch"));
}

#[test]
fn after_a_long_outage_no_step_passes_over_producers_that_could_not_be_heard() {
    let database = Database::sqlite();
    let mut server = Server::on(&database);
    server.put(TSDB, paced(2, "0s")).ok();
    let check_in_all = |server: &Server, version| {
        (1..=70).for_each(|n| server.check_in(&format!("web-{n}"), json!({"version": version})))
    };
    check_in_all(&server, 1);
    server.patch(TSDB, growth()).ok();
    assert_eq!(server.process.terminate(), Some(0));
    // The first batch confirmed, and then nobody could check in for ten minutes.
    database.sql("UPDATE pool_check_ins SET version = 2, reported = reported - 600000").unwrap();

    let server = Server::on(&database);
    std::thread::sleep(std::time::Duration::from_millis(500));
    assert_eq!(server.get(TSDB).version(), 2);
    check_in_all(&server, 2);
    eventually("the next batch is waited for", || {
        names(&server.status()["rollout"]["waiting_for"]).len() == 2
    });
}
