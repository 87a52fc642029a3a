//! Too much, too deep and too slow.

use std::fmt::Write as _;
use std::io::{Read, Write};
use std::process::Command;

use serde_json::json;

use crate::support::{Database, EXAMPLE, Server, eventually, pool, read_answer};
use crate::{TABLE, TSDB};

const BODY_LIMIT: usize = 64 << 20;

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
fn slow_headers_and_bodies_are_cut_off() {
    let server = Server::new(&[]);
    let mut headless = server.connect();
    headless.write_all(b"GET /healthz HTTP/1.1\r\n").unwrap();
    let bodiless = server.begin("PUT /v1/pools/x", &["Content-Length: 10"]);
    read_answer(&bodiless).problem(408, "body_timeout");
    headless.set_read_timeout(bodiless.read_timeout().unwrap()).unwrap();
    assert_eq!(headless.read(&mut [0]).unwrap(), 0);
}

/// A million producers, 200,000 consumers and ten million places, in nearly 64 MiB.
fn largest_yaml() -> String {
    let mut yaml = "fanout: 10\nconsumers:\n".to_owned();
    (0..200_000).for_each(|n| {
        writeln!(yaml, "  db-{n}: {{zone: z{}, weight: {}}}", n % 20, 1 + n % 3).unwrap()
    });
    yaml.push_str("producers:\n");
    (0..1_000_000).for_each(|n| {
        writeln!(yaml, "- web-{n:07}.a-long-name-for-a-rack.dc-1.example.org").unwrap()
    });
    yaml
}

#[test]
#[ignore = "slow without --release"]
fn a_document_at_the_limits_is_accepted_and_lookups_go_on() {
    let server = Server::example();
    let big = "/v1/pools/big";
    std::thread::scope(|scope| {
        let publishing = scope.spawn(|| server.put(big, largest_yaml()).ok());
        let lookups = (0..)
            .take_while(|_| !publishing.is_finished())
            .map(|_| server.get(&format!("{TABLE}/web-01")).ok());
        assert!(lookups.count() > 1000, "look-ups waited for the plan");
    });
    let json = server.get(big).ok().text();
    assert!(json.len() > BODY_LIMIT / 10 * 9);
    assert_eq!(server.put(big, json).json()["changed"], false);

    assert!(
        server
            .put(&format!("{big}/producers/one-more"), "")
            .detail(422, "limit_exceeded")
            .contains("1000000")
    );
    let padding = (0..40_000).map(|n| (format!("db-{n}"), json!({"address": format!("{n:0250}")})));
    let patch = json!({"consumers": serde_json::Value::from_iter(padding)});
    assert!(server.patch(big, patch).detail(422, "limit_exceeded").contains("canonical document"));
}

#[test]
#[ignore = "needs prlimit, and is slow without --release"]
fn a_flood_under_a_memory_cap_leaves_lookups_working() {
    let database = Database::sqlite();
    let mut capped = Command::new("prlimit");
    capped.arg(format!("--as={}", 3_u64 << 30)).arg(env!("CARGO_BIN_EXE_allot"));
    let mut server =
        Server::launch(capped.args(["serve", "--database", &database.url, "--pool", EXAMPLE]))
            .unwrap();
    rlimit::increase_nofile_limit(4096).unwrap();

    let filled = |start: &str, filler: &str, end: &str| {
        format!(
            "{start}{}{end}",
            filler.repeat((BODY_LIMIT - start.len() - end.len()) / filler.len())
        )
    };
    let valid = filled(&largest_yaml(), "#\n", "");
    let bodies = [
        (valid, 200),
        (filled(r#"{"consumers":"a b c","producers":["#, "1,", "1]}"), 200),
        (filled("[", "a,", "a]"), 422),
        (filled("{consumers: a b c, producers: p, adopt: {p: [", "a,", "a]}}"), 200),
    ];
    for (round, (body, expected)) in bodies.into_iter().enumerate() {
        let dawdlers: Vec<_> = (0..1000).map(|_| server.connect()).collect();
        dawdlers
            .iter()
            .for_each(|mut stream| stream.write_all(b"GET /healthz HTTP/1.1\r\nX-Slow: ").unwrap());
        let (api, body) = (&*server, body.as_bytes());
        let statuses: Vec<_> = std::thread::scope(|scope| {
            let send = |n| {
                move || {
                    api.try_send("PUT", &format!("/v1/pools/p{round}-{n}"), body).unwrap().status
                }
            };
            let floods: Vec<_> = (0..20).map(|n| scope.spawn(send(n))).collect();
            while floods.iter().any(|flood| !flood.is_finished()) {
                api.get(&format!("{TABLE}/web-01")).ok();
            }
            floods.into_iter().map(|flood| flood.join().unwrap()).collect()
        });
        assert!(
            statuses.contains(&expected) && statuses.contains(&503),
            "{statuses:?}\n{}",
            server.log()
        );
        assert!(statuses.iter().all(|status| [expected, 503].contains(status)), "{statuses:?}");
    }
    assert!(!server.process.has_ended());
    server.get(&format!("{TABLE}/web-01")).ok();
}
