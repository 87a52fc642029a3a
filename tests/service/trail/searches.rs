//! The audit trail says what changed, and can be searched by member, action and time.

use serde_json::{Value, json};

use crate::support::{Api, Database, Server, eventually, names, pool, run};
use crate::{TABLE, TSDB};

on_both_databases!(every_search_agrees_with_the_diffs, a_time_stands_for_its_version);

fn generations(api: &Api, query: &str) -> Vec<Value> {
    api.get(&format!("{TSDB}/generations?{query}")).json()["generations"]
        .as_array()
        .unwrap()
        .clone()
}

fn versions(api: &Api, query: &str) -> Vec<u64> {
    generations(api, query).iter().map(|row| row["version"].as_u64().unwrap()).collect()
}

#[test]
fn a_dry_run_a_diff_and_a_row_name_each_old_and_new_value() {
    let server = Server::example();
    let patch = json!({
        "spread": "none", "lease": "1h",
        "consumers": {"tsdb-01": {"zone": "a", "weight": 1.5}}, "producers": {"web-01": {"address": "x:1"}},
    });
    for answer in [
        server.patch(&format!("{TSDB}?dry_run=true"), &patch).json(),
        server.patch(TSDB, &patch).json(),
        server.get(&format!("{TSDB}/diff")).json(),
        server.get(&format!("{TSDB}/generations/2")).json(),
    ] {
        let settings = json!({
            "spread": {"from": "zone", "to": "none"}, "lease": {"from": null, "to": "1h"},
        });
        let consumers = json!({"tsdb-01": {"zone": {"from": null, "to": "a"}, "weight": {"from": 1, "to": 1.5}}});
        let producers = json!({"web-01": {"address": {"from": null, "to": "x:1"}}});
        assert_eq!(answer["settings"], settings);
        assert_eq!([&answer["consumers"], &answer["producers"]], [&consumers, &producers]);
    }
    server.post(&format!("{TSDB}/rollback?to=1&reason=oops"), "").ok();
    let row = &generations(&server, "limit=1")[0];
    assert_eq!([&row["rollback_to"], &row["reason"]], [&json!(1), &json!("oops")]);
}

fn write_at_random(server: &Server, rng: &mut fastrand::Rng) {
    let (consumer, listed) = (format!("db-{}", rng.u8(4..9)), format!("web-{}", rng.u8(1..5)));
    let guest = format!("guest-{}", rng.u8(..3));
    let field = match rng.u8(..4) {
        0 => json!({"address": rng.choice([Some("x:1"), Some("y:2"), None])}),
        1 => json!({"weight": rng.u8(1..3)}),
        2 => json!({"zone": rng.choice([Some("a"), Some("b"), None])}),
        _ => Value::Null,
    };
    let either = rng.choice(["PUT", "PUT", "DELETE"]).unwrap();
    let newest = server.get(&format!("{TSDB}/generations/latest")).version();
    let answer = match rng.u8(..25) {
        0..5 => server.patch(TSDB, json!({"consumers": {consumer: field}})),
        5..9 => server.patch(TSDB, json!({"producers": {listed: field}})),
        9..12 => server.patch(TSDB, json!({"producers": {guest: field}})),
        12..14 => server.patch(TSDB, json!({"rebalance": rng.choice(["always", "never"])})),
        14..19 if field.is_null() => server.delete(&format!("{TSDB}/producers/{guest}")),
        14..19 => server.put(&format!("{TSDB}/producers/{guest}"), field),
        19..21 => server.send(either, &format!("{TSDB}/consumers/{consumer}/drain"), ""),
        21 => server.delete(&format!("{TSDB}?allow=mass_removal")),
        _ => server.post(&format!("{TSDB}/rollback?to={}", rng.u64(1..=newest)), ""),
    };
    assert!(answer.status < 500, "{}", answer.text());
    if server.get(TSDB).status == 404 {
        server.post(&format!("{TSDB}/rollback?to=1"), "").ok();
    }
}

/// A row is read from deltas and checkpoints, and a diff from two whole versions.
fn every_search_agrees_with_the_diffs(database: Database) {
    let (server, mut rng) = (Server::on(&database), fastrand::Rng::with_seed(15));
    let mut document = pool(150, 8);
    document["spread"] = "none".into();
    server.put(TSDB, document).ok();
    (0..200).for_each(|_| write_at_random(&server, &mut rng));
    let checkpoints = database.sql("SELECT COUNT(*) FROM pool_generations WHERE checkpoint");
    let all = generations(&server, "limit=1000");
    assert!((10..all.len() / 2).contains(&(checkpoints.unwrap()[0] as usize)));
    for row in &all {
        let diff = server.get(&format!("{TSDB}/diff?to={}", row["version"])).json();
        for part in ["settings", "consumers", "producers"] {
            assert_eq!(row.get(part).unwrap_or(&json!({})), &diff[part], "{row}");
        }
    }
    let those = |is_wanted: &dyn Fn(&Value) -> bool| -> Vec<_> {
        let rows = all.iter().filter(|row| is_wanted(row));
        rows.map(|row| row["version"].as_u64().unwrap()).collect()
    };
    let touches = |row: &Value, role: &str, id: &str| {
        let kinds = ["added", "changed", "removed"].map(|kind| format!("{role}s_{kind}"));
        kinds.iter().any(|kind| names(&row["changes"][kind]).contains(&id.to_owned()))
    };
    for (role, id) in [("producer", "web-2"), ("producer", "guest-1"), ("consumer", "db-5")] {
        let expected = those(&|row| touches(row, role, id));
        assert!(expected.len() > 5);
        assert_eq!(versions(&server, &format!("{role}={id}&limit=1000")), expected);
        let page = server.get(&format!("{TSDB}/generations?{role}={id}&limit=2")).json();
        let next = format!("{role}={id}&limit=2&before={}", page["next_before"]);
        assert_eq!(versions(&server, &next), expected[2..4]);
    }
    assert_eq!(
        versions(&server, "producer=web-2&consumer=db-5&action=patch,rollback"),
        those(&|row| touches(row, "producer", "web-2")
            && touches(row, "consumer", "db-5")
            && ["patch", "rollback"].contains(&row["action"].as_str().unwrap()))
    );
    for row in generations(&server, "producer=guest-1") {
        let answer = server.get(&format!("{TABLE}/guest-1?version={}", row["version"]));
        let mut list = if answer.status == 200 { answer.json() } else { Value::Null };
        list.as_object_mut().map(|list| list.remove("producer"));
        assert_eq!(row["list"]["after"], list);
    }
    assert_eq!(versions(&server, "producer=nobody"), [0; 0]);
    server.get(&format!("{TSDB}/generations?action=enrol")).problem(400, "invalid_parameter");
    run(&mut database.command("verify")).ok();
}

fn a_time_stands_for_its_version(database: Database) {
    let server = Server::on(&database);
    for consumers in 3..10 {
        server.put(TSDB, pool(20, consumers)).ok();
        std::thread::sleep(std::time::Duration::from_millis(3));
    }
    let time = |version: usize, millis: i64| {
        let row = server.get(&format!("{TSDB}/generations/{version}")).json();
        let time: jiff::Timestamp = row["created_at"].as_str().unwrap().parse().unwrap();
        time + jiff::SignedDuration::from_millis(millis)
    };
    for version in 1..=7 {
        assert_eq!(
            server.get(&format!("{TSDB}?at={}", time(version, 0))).version(),
            version as u64
        );
    }
    // The offset's `+` is not percent-encoded, as in a curl typed by hand.
    let local = time(4, -1).display_with_offset(jiff::tz::offset(2));
    for path in [
        "",
        "/assignments",
        "/assignments/web-1",
        "/producers",
        "/consumers/db-1",
        "/consumers/db-1/failover",
        "/report",
        "/generations",
        "/generations/latest",
        "/diff",
    ] {
        let answer = server.get(&format!("{TSDB}{path}?at={local}")).ok();
        assert_eq!(answer.body, server.get(&format!("{TSDB}{path}?version=3")).body, "{path}");
        assert_eq!(answer.header("cache-control"), Some("no-cache"));
    }
    assert_eq!(server.post(&format!("{TSDB}/lookup?at={local}"), "producers: web-1").version(), 3);
    assert_eq!(server.get(&format!("{TSDB}?at=2999-01-01T00:00:00Z")).version(), 7);
    server.get(&format!("{TSDB}?at={}", time(1, -1))).problem(404, "version_not_found");
    server.get(&format!("{TSDB}?at={local}&version=3")).problem(400, "invalid_parameter");
    server.get(&format!("{TSDB}?at=2026-01-31T14:00")).problem(400, "invalid_parameter");
    server.get(&format!("/v1/pools/other?at={local}")).problem(404, "pool_not_found");
    assert_eq!(versions(&server, &format!("since={}&until={}", time(3, 0), time(5, 0))), [5, 4, 3]);
    assert_eq!(versions(&server, &format!("since={}&until={}", time(3, 1), time(5, -1))), [4]);
    assert_eq!(versions(&server, &format!("since={}", time(7, 1))), [0; 0]);
}

#[test]
fn routine_generations_fold_and_a_step_names_its_cause() {
    let server = Server::example();
    (0..30).for_each(|n| drop(server.put(&format!("{TSDB}/producers/guest-{n}"), "").ok()));
    server.delete(&format!("{TSDB}/producers/guest-0")).ok();
    let growth = json!({"rollout": {"batch": 10, "interval": "0s"}, "consumers": {"tsdb-11": {}}});
    server.patch(&format!("{TSDB}?reason=capacity"), growth).ok();
    eventually("the rollout ends", || server.status()["rollout"].is_null());
    let rows = generations(&server, "fold=true");
    assert_eq!(versions(&server, "fold=true")[1..], [33, 32, 1]);
    assert_eq!(rows[2]["run"]["actions"], json!({"enroll": 30, "unenroll": 1}));
    assert_eq!([&rows[2]["run"]["first"], &rows[2]["run"]["changes"]["producers_added"]], [2, 30]);
    assert_eq!(
        server.get(&format!("{TSDB}/generations?fold=true&limit=3")).json()["next_before"],
        2
    );

    let history = |more: &[&str]| run(server.command(&["history", "tsdb"]).args(more)).ok();
    assert_eq!(history(&[]).lines().count(), 5);
    let in_india = run(server.command(&["history", "tsdb"]).env("TZ", "IST-5:30")).ok();
    let shown = in_india.lines().nth(1).unwrap().split_whitespace().nth(1).unwrap();
    let second = |time: &str| time.parse::<jiff::Timestamp>().unwrap().as_second();
    assert!(shown.ends_with("+05:30"), "{shown}");
    assert_eq!(second(shown), second(rows[0]["created_at"].as_str().unwrap()));
    assert!(
        history(&[])
            .contains("30 enrolments, 1 unenrolment  30 producers added, 1 producer removed")
    );
    assert_eq!(
        history(&["--all", "--limit", "100"]).lines().count() as u64,
        1 + server.get(TSDB).version()
    );
    let moved = rows[0]["changes"]["producers_changed"][0].as_str().unwrap();
    let why = history(&["--producer", moved, "--since", "1h ago"]);
    let step = why.lines().nth(1).unwrap();
    assert!(
        step.contains("tsdb-11")
            && step.ends_with("for version 33, a patch by anonymous: capacity"),
        "{why}"
    );
}

#[test]
fn the_sound_rows_of_a_damaged_history_are_still_listed() {
    let database = Database::sqlite();
    let server = Server::on(&database);
    (3..7).for_each(|consumers| drop(server.put(TSDB, pool(3, consumers)).ok()));
    database.tamper("UPDATE pool_generations SET content = '{}' WHERE version = 2");
    assert_eq!(versions(&server, "fold=true"), [4, 3, 2, 1]);
    server.get(&format!("{TSDB}/generations?producer=web-1")).problem(500, "corrupt_generation");
}
