//! Publishing: what is recorded, what is refused, and what a dry run shows.

use serde_json::{Value, json};

use crate::support::{Database, EXAMPLE, Server, allot, names, pool, run};
use crate::{TABLE, TSDB};

on_both_databases!(every_version_survives_a_kill, concurrent_writes_on_two_replicas_are_all_kept);

fn every_version_survives_a_kill(database: Database) {
    let server = Server::on(&database);
    server.put(TSDB, pool(300, 12)).ok();
    let read = |server: &Server, query: &str| {
        [TSDB, TABLE].map(|path| server.get(&format!("{path}{query}")).ok().body)
    };
    let mut seen = vec![read(&server, "")];
    for n in 1..=30 {
        let answer = match n % 5 {
            0 => server.patch(TSDB, json!({"consumers": {format!("new-{n}"): {"weight": 1.5}, format!("db-{}", n / 5): null}})),
            1 => server.put(&format!("{TSDB}/producers/guest-{n}"), ""),
            2 => server.patch(TSDB, json!({"consumers": {"db-12": {"address": format!("host:{n}")}}})),
            3 => server.patch(TSDB, json!({"producers": {format!("web-{n}"): null, format!("guest-{}", n - 2): {}}})),
            _ => server.patch(TSDB, json!({"fanout": 2 + n % 3 + usize::from(n == 4)})),
        };
        assert_eq!(answer.version(), n as u64 + 1);
        seen.push(read(&server, ""));
    }
    drop(server);

    let server = Server::on(&database);
    for (bytes, version) in seen.iter().zip(1..) {
        assert!(read(&server, &format!("?version={version}")) == *bytes, "version {version}");
    }
    let checkpoints =
        database.sql("SELECT version FROM pool_generations WHERE checkpoint").unwrap();
    assert!((2..15).contains(&checkpoints.len()), "both kinds of row were read: {checkpoints:?}");
    assert_eq!(run(&mut database.command("verify")).ok(), "verified 31 generations of 1 pool\n");
}

fn concurrent_writes_on_two_replicas_are_all_kept(database: Database) {
    let servers = [Server::on(&database), Server::on(&database)];
    servers[0].put(TSDB, pool(0, 5)).ok();
    let mut versions: Vec<_> = std::thread::scope(|scope| {
        let writers = (0..30).zip(servers.iter().cycle()).map(|(n, server)| {
            scope.spawn(move || {
                server.patch(TSDB, json!({"producers": {format!("p{n}"): {}}})).version()
            })
        });
        writers.collect::<Vec<_>>().into_iter().map(|writer| writer.join().unwrap()).collect()
    });
    versions.sort();
    assert!(versions.into_iter().eq(2..=31));
    assert_eq!(names(&servers[1].get(&format!("{TSDB}?version=31")).json()["producers"]).len(), 30);
}

#[test]
fn another_order_records_nothing_and_gives_the_same_bytes_elsewhere() {
    let (first, second) = (Server::new(&[]), Server::new(&[]));
    let mut document = pool(70, 10);
    first.put(TSDB, &document).ok();
    for members in ["producers", "consumers"] {
        document[members].as_array_mut().unwrap().reverse();
    }
    let again = first.put(TSDB, &document).json();
    assert_eq!((&again["changed"], &again["version"]), (&json!(false), &json!(1)));
    second.put("/v1/pools/other", &document).ok();
    assert_eq!(first.get(TABLE).ok().body, second.get("/v1/pools/other/assignments").ok().body);
    assert_eq!(
        first.get(&format!("{TSDB}/generations")).json()["generations"].as_array().unwrap().len(),
        1
    );
}

#[test]
fn a_write_says_exactly_whose_answer_differs() {
    let server = Server::example();
    for (patch, moves) in
        [(json!({"tsdb-11": {}}), 19), (json!({"tsdb-02": {"address": "elsewhere"}}), 0)]
    {
        let before = server.get(TABLE).json();
        let answer = server.patch(TSDB, json!({"consumers": patch})).ok();
        assert_eq!(answer.header("etag"), None);
        let (changes, after) = (&answer.json()["changes"], server.get(TABLE).json());
        let mut differing = names(&before["assignments"]);
        differing.retain(|id| before["assignments"][id] != after["assignments"][id]);
        assert!(differing.len() >= 19);
        assert_eq!(
            (names(&changes["producers_changed"]), &changes["moves"]),
            (differing, &json!(moves))
        );
    }
}

#[test]
fn a_dry_run_stores_nothing_and_shows_the_real_result() {
    let server = Server::new(&[]);
    for (version, document) in [pool(40, 6), pool(45, 8)].iter().enumerate() {
        let dry = server.put(&format!("{TSDB}?dry_run=True"), document).json();
        assert_eq!(
            (&dry["version"], &dry["dry_run"], &dry["changed"]),
            (&json!(version), &json!(true), &json!(true))
        );
        server
            .get(&format!("{TSDB}?version={}", version + 1))
            .problem(404, ["pool_not_found", "version_not_found"][version]);
        assert_eq!(server.put(TSDB, document).json()["changes"], dry["changes"]);
        assert_eq!(server.get(TABLE).json()["assignments"], dry["assignments"]);
        assert_eq!(server.get(&format!("{TSDB}/report")).json(), dry["report"]);
    }
}

#[test]
fn a_refused_write_leaves_the_pool_as_it_was() {
    let server = Server::example();
    let before = server.get(TABLE).ok();
    let add = json!({"consumers": {"x": {}}});
    server.patch(&format!("{TSDB}?dryrun=true"), &add).problem(400, "unknown_parameter");
    server.patch(&format!("{TSDB}?dry_run="), &add).problem(400, "invalid_parameter");
    server.patch(&format!("{TSDB}?if_version=0"), &add).problem(412, "precondition_failed");
    server.with("if-match", &before.etag()).patch(TSDB, &add).problem(412, "precondition_failed");
    server.patch(TSDB, json!({"fanout": 11})).problem(422, "too_few_consumers");
    server.patch(TSDB, "fanout: 2").problem(400, "unreadable_body");
    server.put(TSDB, "").problem(422, "too_few_consumers");
    server.put(TSDB, pool(70, 10)).problem(409, "mass_removal");
    server.delete(TSDB).problem(409, "mass_removal");
    for (slip, field) in [
        (json!({"producers": ["web-99"]}), "producers"),
        (json!({"consumers": "x"}), "consumers"),
        (json!({"fanout": ""}), "fanout"),
        (json!({"consumers": {"tsdb-01": {"zone": " "}}}), "consumers.tsdb-01.zone"),
        (json!({"consumers": {"tsdb-1": {"weight": 0}}}), "consumers.tsdb-1.weight"),
    ] {
        assert_eq!(server.patch(TSDB, slip).problem(422, "invalid_value")["field"], field);
    }
    let after = server.get(TABLE).ok();
    assert_eq!((after.version(), after.body), (1, before.body));

    let etag = server.get(TSDB).etag();
    assert_eq!(
        server.with("if-match", &etag).patch(&format!("{TSDB}?if_version=1"), add).version(),
        2
    );
}

#[test]
fn removing_more_than_half_must_be_allowed_and_is_recorded() {
    let server = Server::new(&[]);
    server.put(TSDB, pool(10, 8)).ok();
    let drain = |count| json!({"consumers": Value::from_iter((1..=count).map(|n| (format!("db-{n}"), json!({"weight": 0}))))});
    let warnings =
        |patch| server.patch(&format!("{TSDB}?dry_run=true"), patch).json()["warnings"].clone();
    assert_eq!(warnings(drain(4)), json!([]));
    assert_eq!(warnings(drain(5))[0]["code"], "mass_removal");
    assert!(
        server
            .put(TSDB, pool(4, 8))
            .detail(409, "mass_removal")
            .contains("6 of the 10 listed producers")
    );
    server.patch(&format!("{TSDB}?allow=mass_removal"), drain(5)).ok();
    assert_eq!(
        server.get(&format!("{TSDB}/generations/2")).json()["allow"],
        json!(["mass_removal"])
    );
}

#[test]
fn a_patch_merges_into_the_canonical_document() {
    let server = Server::new(&[]);
    server.put(TSDB, "{fanout: 1, spread: none, consumers: {a: {weight: 2, zone: x}, b: {}}, producers: p q}").ok();
    let patch = json!({"fanout": "2", "spread": null, "producers": {"q": null, "r": {}},
        "consumers": {"a": {"zone": null, "address": "h:1"}, "c": {"weight": 0.25}, "unknown": null}});
    server.patch(TSDB, &patch).ok();
    let expected = concat!(
        r#"{"fanout":2,"strategy":"balanced","rebalance":"on-consumer-change","spread":"zone","unlisted":"reject","#,
        r#""consumers":{"a":{"address":"h:1","weight":2},"b":{},"c":{"weight":0.25}},"producers":{"p":{},"r":{}}}"#,
        "\n"
    );
    assert_eq!(server.get(TSDB).text(), expected);
    assert_eq!(server.patch(TSDB, patch).json()["changed"], false);
}

#[test]
fn planning_needs_no_pool_and_matches_the_command_line() {
    let server = Server::new(&[]);
    let answer = server.post("/v1/plan", std::fs::read_to_string(EXAMPLE).unwrap());
    assert_eq!(answer.text(), run(&mut allot(&["plan", EXAMPLE, "--json"])).ok());
    assert_eq!(answer.json()["warnings"][0]["code"], "no_history");
    let adopted = server
        .post(
            "/v1/plan",
            "{fanout: 1, consumers: {a: {address: 'h:1'}, b: }, producers: p, adopt: {p: 'h:1'}}",
        )
        .json();
    assert_eq!(
        (&adopted["assignments"]["p"]["consumers"], &adopted["warnings"]),
        (&json!(["a"]), &json!([]))
    );
    assert_eq!(server.get("/v1/pools").json(), json!({"pools": {}}));
}

#[test]
fn a_write_that_does_less_or_more_than_it_seems_to_warns() {
    let server = Server::new(&[]);
    server
        .put(TSDB, "{fanout: 2, unlisted: hash, consumers: a b c, producers: p, adopt: {p: c a}}")
        .ok();
    for (patch, changed, codes) in [
        (json!({"adopt": {"p": "c a"}}), false, &[][..]),
        (
            json!({"adopt": {"p": "a b", "q": "a b"}}),
            false,
            &["adopt_outside_roster", "adopt_ignored"],
        ),
        (json!({"consumers": {"A": null}}), false, &["nothing_to_remove"]),
        (json!({"unlisted": null}), true, &["unlisted_refused"]),
    ] {
        let written = server.patch(TSDB, patch).json();
        assert_eq!(written["changed"], changed);
        assert!(
            written["warnings"]
                .as_array()
                .unwrap()
                .iter()
                .map(|warning| &warning["code"])
                .eq(codes),
            "{written}"
        );
    }
    assert_eq!(
        server.delete(&format!("{TSDB}/producers/P")).json()["warnings"][0]["code"],
        "nothing_to_remove"
    );
    server.with("if-none-match", "*").put(TSDB, pool(1, 3)).problem(412, "precondition_failed");
}

#[test]
fn every_condition_on_a_write_must_hold() {
    let server = Server::new(&[]);
    let creating = server.with("if-none-match", "*");
    creating.put(&format!("{TSDB}?if_version=3"), pool(1, 3)).problem(412, "precondition_failed");
    creating.put(&format!("{TSDB}?if_version=0"), pool(1, 3)).ok();
    creating.put(&format!("{TSDB}?if_version=1"), pool(2, 3)).problem(412, "precondition_failed");
}
