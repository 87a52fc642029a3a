//! Reports that come by plain HTTP, and what the servers make of them.

use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use super::{assert_only_left, generations, lists, out, problems};
use crate::support::{Answer, Api, Database, Server, allot, eventually, pool, run};
use crate::{TABLE, TSDB};

on_both_databases!(a_consumer_goes_and_comes_back_on_the_word_of_most_reporters);

fn report(api: &Api, reporter: &str, body: Value) -> Answer {
    api.put(&format!("{TSDB}/probes/{reporter}"), body)
}

/// Reports about the newest version until something has happened.
fn report_until(api: &Api, down: Value, has_happened: impl Fn() -> bool) {
    eventually(&format!("reports of {down} take effect"), || {
        report(api, "one", json!({"version": api.get(TSDB).version(), "down": down})).ok();
        sleep(Duration::from_millis(50));
        has_happened()
    });
}

fn with_health(server: Server) -> Server {
    server.patch(TSDB, json!({"health": {"after": "100ms", "back": "100ms"}})).ok();
    server
}

fn a_consumer_goes_and_comes_back_on_the_word_of_most_reporters(database: Database) {
    let [first, second] = [(); 2].map(|()| Server::on(&database));
    let mut document = pool(30, 6);
    document["health"] = json!({"after": "200ms", "back": "300ms", "reporters": 2});
    first.put(TSDB, document).ok();
    let before = lists(&second);
    assert_eq!(problems(&second), ["probes_silent"]);

    let down = |symptom| json!({"version": 1, "down": {"db-2": symptom}});
    report(&first, "a", down("refused")).ok();
    report(&second, "b", json!({"version": 1})).ok();
    assert_eq!(problems(&first), [""; 0]);
    report(&second, "c", down("Zeitüberschreitung ⏱")).ok();
    eventually("it is out", || [&first, &second].iter().all(|api| out(api) == ["db-2"]));
    assert_only_left(&["db-2"], &before, &lists(&first));
    let [generation] = &generations(&first, "down")[..] else { panic!("not one generation") };
    assert_eq!(
        [
            &generation["actor"],
            &generation["reason"],
            &generation["consumers"]["db-2"]["down"]["to"]
        ],
        [
            &json!("allot"),
            &json!("db-2: Zeitüberschreitung ⏱ (c), refused (a), may return once up for 300ms"),
            &json!(true)
        ]
    );

    report(&first, "a", json!({"version": 1})).ok();
    eventually("it is back", || lists(&second) == before);
    assert_eq!((second.status()["version"].as_u64(), problems(&second).len()), (Some(3), 0));
    run(&mut database.command("verify")).ok();
}

#[test]
fn without_the_setting_reports_only_show() {
    let server = Server::example();
    let plain = server.status();
    assert!(plain.get("down").or(plain.get("reporters")).is_none());
    let body = "version: '1'\ndown: [tsdb-03]";
    assert_eq!(server.put(&format!("{TSDB}/probes/nagios"), body).version(), 1);
    assert_eq!(problems(&server), ["consumers_down"]);
    assert_eq!(server.get("/v1/pools").json()["pools"]["tsdb"]["healthy"], false);
    assert_eq!(server.metric(r#"allot_pool_consumers_down{pool="tsdb"}"#), Some(1.0));
    let shown = run(&mut server.command(&["status", "tsdb"])).exits(3).stdout;
    assert!(
        shown.contains("tsdb-03 is reported down since") && shown.contains("Reporters: nagios.")
    );

    // A consumer under repair may well be switched off.
    server.put(&format!("{TSDB}/consumers/tsdb-03/drain"), "").ok();
    assert_eq!(problems(&server), [""; 0]);
}

#[test]
fn a_report_from_long_ago_or_from_before_the_clock_was_set_back_is_forgotten() {
    let database = Database::sqlite();
    let server = Server::on(&database);
    server.put(TSDB, pool(3, 3)).ok();
    for shift in ["- 301000", "+ 60000"] {
        report(&server, "gone", json!({"version": 1})).ok();
        database.sql(&format!("UPDATE pool_probes SET heard = heard {shift}")).unwrap();
        report(&server, "present", json!({"version": 1})).ok();
        assert_eq!(database.sql("SELECT COUNT(*) FROM pool_probes").unwrap(), [1]);
    }
    for n in 1..256 {
        report(&server, &n.to_string(), json!({"version": 1})).ok();
    }
    report(&server, "one-too-many", json!({"version": 1})).problem(422, "limit_exceeded");
    report(&server, "present", json!({"version": 1})).ok();
}

#[test]
fn a_bad_report_is_refused_with_its_cause() {
    let server = Server::example();
    report(&server, "a", json!({"down": {}})).problem(422, "invalid_value");
    report(&server, "a", json!({"version": 1, "dwon": {}})).problem(422, "unknown_field");
    report(&server, "a", json!({"version": 2})).problem(404, "version_not_found");
    let misspelt = report(&server, "a", json!({"version": 1, "down": {"TSDB-03": "x"}}));
    assert_eq!(misspelt.problem(404, "consumer_not_found")["suggestion"], "tsdb-03");
    assert!(server.status().get("reporters").is_none());

    for health in [json!("maybe"), json!({"after": ""}), json!({"max_down": 35}), json!([1])] {
        server.patch(TSDB, json!({"health": health})).problem(422, "invalid_value");
    }
    let canonical = |health: Value| {
        server.patch(TSDB, json!({"health": health})).ok();
        server.get(TSDB).json()["health"].clone()
    };
    let mut expected = json!({"after": "10s", "back": "1m", "reporters": 1, "max_down": "35%"});
    assert_eq!(
        [canonical("True".into()), canonical(json!({}))],
        [expected.clone(), expected.clone()]
    );
    expected["reporters"] = 2.into();
    assert_eq!(canonical(json!({"reporters": "2"})), expected);
    assert_eq!(canonical(false.into()), Value::Null);
}

#[test]
fn a_report_says_nothing_of_a_consumer_that_came_or_moved_after_its_version() {
    let server = with_health(Server::example());
    let changes = json!({"tsdb-01": null, "tsdb-02": {"address": "new"}, "tsdb-11": {}});
    server.patch(TSDB, json!({"consumers": changes})).ok();
    for stale in ["two", "three"] {
        let receipt = report(&server, stale, json!({"version": 1, "down": ["tsdb-01", "tsdb-02"]}));
        assert_eq!(receipt.json(), json!({"outdated": true, "cut_off": false}));
    }
    report_until(&server, json!(["tsdb-11"]), || !out(&server).is_empty());
    assert_eq!(out(&server), ["tsdb-11"]);
}

#[test]
fn no_write_but_removing_the_setting_brings_back_what_is_down() {
    let server = with_health(Server::example());
    server.patch(TSDB, json!({"unlisted": "hash"})).ok();
    let (before, document) = (lists(&server), server.get(TSDB).ok());
    report_until(&server, json!({"tsdb-03": "<b>refused"}), || out(&server) == ["tsdb-03"]);
    assert_eq!(server.get(TSDB).etag(), document.etag());
    assert_eq!(server.get(&format!("{TSDB}/consumers/tsdb-03")).json()["down"], true);
    for arguments in [&["status", "tsdb"][..], &["show", "tsdb", "tsdb-03"]] {
        let shown = run(&mut server.command(arguments)).stdout;
        let expected = ["out since 2", "once it has been up for 100ms", "one: <b>refused"];
        assert!(expected.iter().all(|words| shown.contains(words)), "{shown}");
    }
    for page in ["/pools/tsdb", "/pools/tsdb/consumers/tsdb-03"] {
        let html = server.get(page).ok().text();
        assert!(html.contains("Out since 2") && html.contains("&lt;b&gt;refused"), "{html}");
    }

    let drain = format!("{TSDB}/consumers/tsdb-03/drain");
    assert_eq!(server.put(TSDB, document.text()).json()["changed"], false);
    assert_eq!(server.post(&format!("{TSDB}/rollback?to=3"), "").json()["changed"], false);
    assert_eq!(server.delete(&drain).json()["warnings"][0]["code"], "still_down");
    let to_before_health = server.post(&format!("{TSDB}/rollback?to=1"), "").json();
    assert_eq!(to_before_health["warnings"][0]["code"], "health_kept");
    server.patch(TSDB, json!({"unlisted": "hash"})).ok();
    server.put(&drain, "").ok();
    assert_eq!(server.delete(&drain).json()["warnings"][0]["code"], "still_down");
    assert_only_left(&["tsdb-03"], &before, &lists(&server));
    for n in 0..30 {
        assert!(!server.get(&format!("{TABLE}/stranger-{n}")).ok().text().contains("tsdb-03"));
    }

    let written = server.patch(TSDB, json!({"health": null})).json();
    assert_eq!(
        (&written["warnings"][0]["code"], lists(&server)),
        (&json!("health_removed"), before)
    );
}

#[test]
fn the_page_marks_what_is_down_beside_its_weight_or_its_drain() {
    let server = with_health(Server::example());
    let weights =
        json!({"tsdb-01": {"weight": 2}, "tsdb-02": {"weight": 3}, "tsdb-03": {"weight": 0}});
    server.patch(TSDB, json!({"consumers": weights})).ok();
    server.put(&format!("{TSDB}/consumers/tsdb-02/drain"), "").ok();
    report_until(&server, json!(["tsdb-01"]), || out(&server) == ["tsdb-01"]);
    let html = server.get("/pools/tsdb").ok().text();
    assert!(html.contains("<small>×2</small> <small>down</small>"), "{html}");
    assert!(!html.contains("×3") && !html.contains("×0"), "{html}");
}

#[test]
fn a_recovery_is_paced_and_ends_no_drain() {
    let server = with_health(Server::example());
    server.patch(TSDB, json!({"rollout": {"batch": 5, "interval": "1h"}})).ok();
    let before = lists(&server);
    report_until(&server, json!(["tsdb-03", "tsdb-04"]), || out(&server).len() == 2);
    let taken_out = lists(&server);
    assert_only_left(&["tsdb-03", "tsdb-04"], &before, &taken_out);
    server.put(&format!("{TSDB}/consumers/tsdb-04/drain"), "").ok();

    report_until(&server, json!([]), || out(&server).is_empty());
    let load = |id| server.get(&format!("{TSDB}/consumers/{id}")).json()["load"].clone();
    assert_eq!([load("tsdb-03"), load("tsdb-04")], [5, 0]);

    // A relapse disturbs only those that the rollout has reached, and leaves it nothing to do.
    report_until(&server, json!(["tsdb-03"]), || out(&server) == ["tsdb-03"]);
    assert_eq!(generations(&server, "down")[1]["changes"]["moves"], 5);
    assert_eq!(server.status()["rollout"], Value::Null);
    assert_eq!(server.status()["down"][0]["wait"], "200ms");
    let (relapsed, other) = (lists(&server), format!("{TSDB}/consumers/tsdb-05/drain"));
    server.put(&format!("{other}?urgent=true"), "").ok();
    server.delete(&format!("{other}?rollout=now")).ok();
    assert_eq!(lists(&server), relapsed);

    report_until(&server, json!([]), || out(&server).is_empty());
    server.delete(&format!("{TSDB}/consumers/tsdb-04/drain?rollout=now")).ok();
    assert_eq!(lists(&server), before);
}

#[test]
fn what_is_down_stays_out_through_a_restore_and_no_enrolment_gets_it() {
    let [database, restored] = [(); 2].map(|()| Database::sqlite());
    let server = Server::on(&database);
    server.put(TSDB, pool(30, 6)).ok();
    let server = with_health(server);
    report_until(&server, json!(["db-1"]), || out(&server) == ["db-1"]);
    restored.import(&database.export()).ok();

    let server = Server::on(&restored);
    assert_eq!(problems(&server), ["consumers_down", "probes_silent"]);
    report(&server, "one", json!({"version": 4})).problem(410, "version_lost");
    for n in 0..10 {
        assert!(
            !server.put(&format!("{TSDB}/producers/guest-{n}"), "").ok().text().contains("db-1")
        );
    }
    report_until(&server, json!([]), || out(&server).is_empty());
    assert_eq!(problems(&server), [""; 0]);
}

#[test]
fn the_role_probe_may_read_and_report_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("tokens").display().to_string();
    let [probe, enroll, read, write] = ["probe", "enroll", "read", "write"].map(|role| {
        run(&mut allot(&["token", role, "--role", role, "--tokens", &file])).ok().trim().to_owned()
    });
    let server = Server::new(&["--tokens", &file]);
    server.bearing(&write).put(TSDB, pool(3, 3)).ok();
    let statuses = [&probe, &enroll, &read, &write]
        .map(|token| report(&server.bearing(token), "a", json!({"version": 1})).status);
    assert_eq!(statuses, [200, 403, 403, 200]);
    assert_eq!(report(&server.bearing(&read), "a?dry_run=true", json!({"version": 1})).status, 400);

    let prober = server.bearing(&probe);
    prober.get(TSDB).ok();
    for path in ["producers/new", "producers/web-1/status", "consumers/db-1/drain?urgent=true"] {
        prober.put(&format!("{TSDB}/{path}"), "").problem(403, "forbidden");
    }
    run(&mut server.command(&["probe", "tsdb", "--token", &read])).exits(1).says("`probe`");
}
