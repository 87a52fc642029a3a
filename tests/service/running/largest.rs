//! What is just within the limits works, in 4 GiB.

use std::fmt::Write as _;
use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::{Database, EXAMPLE, Server, eventually, pool, resealed};
use crate::{BODY_LIMIT, TABLE, TSDB};

const BIG: &str = "/v1/pools/big";

fn capped(database: &Database, gib: u64) -> Server {
    let mut serve = database.serve_under(&format!("ulimit -v {}", gib << 20));
    Server::launch(serve.args(["--pool", EXAMPLE])).unwrap()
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
    let database = Database::sqlite();
    let server = capped(&database, 4);
    std::thread::scope(|scope| {
        let publishing = scope.spawn(|| server.put(BIG, largest_yaml()).ok());
        let lookups = (0..)
            .take_while(|_| !publishing.is_finished())
            .map(|_| server.get(&format!("{TABLE}/web-01")).ok());
        assert!(lookups.count() > 1000, "look-ups waited for the plan");
    });
    let json = server.get(BIG).ok().text();
    assert!(json.len() > BODY_LIMIT / 10 * 9);
    assert_eq!(server.put(BIG, json).json()["changed"], false);

    assert!(
        server
            .put(&format!("{BIG}/producers/one-more"), "")
            .detail(422, "limit_exceeded")
            .contains("1000000")
    );
    let padding = (0..40_000).map(|n| (format!("db-{n}"), json!({"address": format!("{n:0250}")})));
    let patch = json!({"consumers": serde_json::Value::from_iter(padding)});
    assert!(server.patch(BIG, patch).detail(422, "limit_exceeded").contains("canonical document"));
}

#[test]
#[ignore = "slow without --release"]
fn a_flood_under_a_memory_cap_leaves_lookups_working() {
    let database = Database::sqlite();
    let mut server = capped(&database, 3);
    rlimit::increase_nofile_limit(4096).unwrap();

    let filled = |start: &str, filler: &str, end: &str| {
        format!(
            "{start}{}{end}",
            filler.repeat((BODY_LIMIT - start.len() - end.len()) / filler.len())
        )
    };
    let valid = filled(&largest_yaml(), "#\n", "");
    let roster = (0..1_000_000).map(|n| format!(r#""web-{n:07}.{}":{{}}"#, "x".repeat(44)));
    let nested = format!(
        r#"{{"consumers":"a b","producers":{}{{{}}}{}}}"#,
        r#"{"<<":"#.repeat(29),
        Vec::from_iter(roster).join(","),
        "}".repeat(29)
    );
    let bodies = [
        (valid, 200),
        (filled(r#"{"consumers":"a b c","producers":["#, "1,", "1]}"), 200),
        (filled("[", "a,", "a]"), 422),
        // It is read whole before it is found to lack a consumer.
        (nested, 422),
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

#[test]
#[ignore = "slow without --release"]
fn readers_share_one_copy_of_a_large_table_and_copies_have_a_budget() {
    let database = Database::sqlite();
    let mut server = capped(&database, 4);
    let ids =
        |kind, count| Vec::from_iter((0..count).map(|n| format!("{kind}-{n:07}.rack.example.org")));
    server.put(BIG, json!({"producers": ids("web", 1_000_000), "consumers": ids("db", 1000)})).ok();
    let start_reading = |version: u32| -> (BufReader<TcpStream>, String) {
        let request = format!("GET {BIG}/assignments?version={version}");
        let mut answer = BufReader::new(server.begin(&request, &["Connection: close"]));
        let status = (&mut answer).lines().next().unwrap().unwrap();
        (answer, status)
    };
    let read_all = |version| {
        let (mut answer, _) = start_reading(version);
        io::copy(&mut answer, &mut io::sink()).unwrap()
    };
    std::thread::scope(|scope| {
        for _ in 0..9 {
            scope.spawn(|| (0..4).for_each(|_| assert!(read_all(1) > 273_000_000)));
        }
    });

    for n in 2..=5 {
        server
            .patch(BIG, json!({"consumers": {"db-0000000.rack.example.org": {"address": n}}}))
            .ok();
    }
    let held: Vec<_> = (1..=5).map(start_reading).collect();
    assert!(held[2].1.contains("200") && held[4].1.contains("503"));
    drop(held);
    eventually("the budget is given back", || read_all(5) > 273_000_000);
    assert!(!server.process.has_ended());
}

fn twenty_thousand_pools_start(database: &Database) {
    const POOLS: usize = 20_000;
    let source = Database::sqlite();
    Server::on(&source).put(TSDB, pool(70, 10)).ok();
    let row: Value = serde_json::from_str(&source.export()).unwrap();
    let copy = |n: usize| {
        let mut row = row.clone();
        (row["pool"], row["remaining"]) = (format!("p{n:05}").into(), (POOLS - n).into());
        resealed(row) + "\n"
    };
    database.import(&(1..=POOLS).map(copy).collect::<String>()).ok();
    let server = capped(database, 4);
    assert_eq!(server.get("/v1/pools").json()["pools"].as_object().unwrap().len(), POOLS + 1);
    server.put("/v1/pools/p20000/producers/guest", "").ok();
    eventually("it is fresh", || server.get(TABLE).ok().header("allot-stale").is_none());
}

#[test]
#[ignore = "slow without --release"]
fn twenty_thousand_pools_start_on_sqlite() {
    twenty_thousand_pools_start(&Database::sqlite());
}

#[test]
#[ignore = "needs PostgreSQL, and is slow without --release"]
fn twenty_thousand_pools_start_on_postgres() {
    twenty_thousand_pools_start(&Database::postgres());
}
