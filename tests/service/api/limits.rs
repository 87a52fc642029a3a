//! Too much and too deep.

use std::fmt::Write as _;

use serde_json::json;

use crate::support::{Database, EXAMPLE, Server, eventually, pool, read_answer};
use crate::{BODY_LIMIT, TABLE, TSDB};

#[test]
fn each_limit_is_named_when_it_is_passed() {
    let server = Server::new(&[]);
    let long = |bytes| "x".repeat(bytes);
    let document = |id, zone| json!({"fanout": 1, "consumers": {long(id): {"zone": long(zone), "weight": 1_000_000}}});
    server.put(&format!("/v1/pools/{}", long(63)), document(253, 128)).ok();
    let mut crowded = pool(39_063, 256);
    crowded["fanout"] = 256.into();
    for (name, document, limit) in [
        (long(64), document(1, 1), "at most 63"),
        (long(1), document(254, 1), "at most 253"),
        (long(1), document(1, 129), "at most 128"),
        (long(1), crowded, "10000000 places"),
        (long(1), pool(0, 200_001), "200000"),
    ] {
        assert!(
            server
                .put(&format!("/v1/pools/{name}"), document)
                .detail(422, "limit_exceeded")
                .contains(limit)
        );
    }
    let too_long = format!("Content-Length: {}", BODY_LIMIT + 1);
    assert!(
        read_answer(&server.begin("PUT /v1/pools/x", &[&too_long]))
            .detail(413, "body_too_large")
            .contains("64 MiB")
    );
    // A client that sends before it listens still gets to hear why.
    server.put(TSDB, long(BODY_LIMIT + 1)).problem(413, "body_too_large");
}

#[test]
fn deep_nesting_and_alias_expansion_are_refused() {
    let server = Server::new(&[]);
    let mut bomb = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n".to_owned();
    for level in 1..12 {
        writeln!(bomb, "a{level}: &a{level} [{}]", format!("*a{},", level - 1).repeat(10)).unwrap();
    }
    assert!(server.put(TSDB, bomb).detail(422, "limit_exceeded").contains("aliases expand"));
    let nest = |open: &str, close: &str| open.repeat(100_000) + "1" + &close.repeat(100_000);
    for document in
        [nest("[", "]"), nest("[", ""), nest("{\"<<\":", "}"), nest("- ", ""), nest("{a: ", "}")]
    {
        let answer = server.put(TSDB, document);
        assert!([400, 422].contains(&answer.status), "{}", answer.text());
    }
    server.get("/healthz").ok();
}

#[test]
fn large_bodies_in_flight_are_bounded_and_small_ones_pass() {
    let server = Server::example();
    let announce = || {
        server.begin(
            "POST /v1/plan",
            &[&format!("Content-Length: {BODY_LIMIT}"), "Expect: 100-continue"],
        )
    };
    let held = announce();
    assert_eq!(read_answer(&held).status, 100);
    read_answer(&announce()).problem(503, "busy");
    server.patch(TSDB, json!({"fanout": 2})).ok();
    drop(held);
    eventually("the room is given back", || read_answer(&announce()).status == 100);
}

#[test]
fn the_257th_job_is_refused() {
    let database = Database::sqlite();
    let server = Server::launch(database.command("serve").args(["--pool", EXAMPLE])).unwrap();
    server.patch(TSDB, json!({"fanout": 2})).ok();
    let blocked = database.block_writes();
    let jobs: Vec<_> =
        (0..260).map(|_| server.begin(&format!("POST {TSDB}/rollback?to=1"), &[])).collect();
    let refused = r#"allot_http_requests_total{route="/v1/pools/{pool}/rollback",status="503"}"#;
    eventually("the excess is refused", || server.metric(refused) >= Some(4.0));
    drop(blocked);
    let mut failures: Vec<_> = jobs.iter().map(read_answer).collect();
    failures.retain(|answer| answer.status != 200);
    assert_eq!(failures.len(), 4);
    failures.into_iter().for_each(|answer| assert!(answer.detail(503, "busy").contains("256")));
}

#[test]
fn old_versions_are_kept_within_the_cache() {
    let database = Database::sqlite();
    let [roomy, tight] = ["512", "1"]
        .map(|mib| Server::launch(database.command("serve").args(["--cache-mib", mib])).unwrap());
    (0..=12).for_each(|n| drop(roomy.put(TSDB, pool(2000, 10 + n)).ok()));
    let served = |server: &Server| {
        let read = |version| server.get(&format!("{TABLE}/web-1?version={version}")).status;
        (1..=12).filter(|&version| read(version) == 200).count()
    };
    assert_eq!([served(&roomy), served(&tight)], [12, 12]);
    // From here on, only what is in memory can be served. Half a MiB holds three versions.
    database.tamper("UPDATE pool_generations SET actor = 'x' WHERE version <= 12");
    eventually("the excess is evicted", || (1..=3).contains(&served(&tight)));
    assert_eq!(served(&roomy), 12);
}

#[test]
fn members_inside_nested_merge_keys_are_the_same_members() {
    let server = Server::new(&[]);
    let nested = |depth| {
        let (open, close) = (r#"{"<<":"#.repeat(depth), "}".repeat(depth));
        format!(r#"{{"consumers": "a b c", "producers": {open}{{"p": {{}}, "q": {{}}}}{close}}}"#)
    };
    assert_eq!(
        server.post("/v1/plan", nested(29)).json(),
        server.post("/v1/plan", nested(0)).json()
    );
    for deep in [nested(40), "[".repeat(100_000)] {
        assert!(server.post("/v1/plan", deep).detail(422, "limit_exceeded").contains("too deeply"));
    }
}
