//! A database that stops, or hangs.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::{Database, Proxy, Server, allot, eventually, pool, read_answer};
use crate::{TABLE, TSDB};

/// `toggle` takes the database away, and brings it back.
fn rides_out(server: &Server, mut toggle: impl FnMut()) {
    server.put(TSDB, pool(10, 4)).ok();
    server.put(TSDB, pool(10, 5)).ok();
    let web = format!("{TABLE}/web-1");
    let before = server.get(&web).ok();
    assert_eq!(before.header("allot-stale"), None);

    toggle();
    let began = Instant::now();
    let writes = (0..20).map(|n| match n % 2 {
        0 => format!("PUT {TSDB}/producers/guest-{n}"),
        _ => format!("POST {TSDB}/rollback?to=1"),
    });
    for write in writes.map(|write| server.begin(&write, &[])).collect::<Vec<_>>() {
        read_answer(&write).problem(503, "database_unavailable");
    }
    assert!(began.elapsed() < Duration::from_secs(5), "the promised deadline for a write");

    let stale = server.get(&web).ok();
    assert_eq!((stale.header("allot-stale"), &stale.body), (Some("true"), &before.body));
    assert_eq!(server.get(&format!("{web}?version=2")).ok().header("allot-stale"), None);
    assert_eq!(server.with("if-none-match", &before.etag()).get(&web).status, 304);
    assert_eq!(server.put(&format!("{TSDB}/producers/web-1"), "").ok().body, before.body);
    server.get("/readyz").ok();
    assert_eq!(server.metric("allot_database_up"), Some(0.0));
    let unanswerable = [
        "/v1/pools/none",
        &format!("{TABLE}/nobody"),
        &format!("{web}?version=1"),
        &format!("{web}?version=3"),
    ];
    for read in unanswerable.map(|path| server.begin(&format!("GET {path}"), &[])) {
        read_answer(&read).problem(503, "database_unavailable");
    }

    toggle();
    eventually("writes work again", || server.patch(TSDB, json!({"fanout": 2})).status == 200);
    eventually("reads are fresh again", || server.get(&web).header("allot-stale").is_none());
    assert_eq!(server.get(&web).version(), 3);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_that_stops() {
    let (database, mut is_up) = (Database::postgres(), true);
    rides_out(&Server::on(&database), || {
        if is_up {
            drop(database.crash().ok())
        } else {
            database.start()
        }
        is_up = !is_up;
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_that_hangs() {
    let database = Database::postgres();
    let proxy = Proxy::to(database.port.unwrap());
    let url = format!("postgres://allot:hunter2@127.0.0.1:{}/postgres?passwd=hunter2", proxy.port);
    let server =
        Server::launch(&mut allot(&["serve", "--database", &url, "--log", "trace"])).unwrap();
    rides_out(&server, || proxy.toggle());
    assert!(!server.log().contains("hunter2"));
}
