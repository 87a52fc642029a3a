//! A database that stops, hangs or is full, and a log that is.

use std::fs::File;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::json;
use tempfile::NamedTempFile;

use crate::support::{
    Api, Background, Database, EXAMPLE, Proxy, Server, allot, eventually, free_port, pool,
    read_answer,
};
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
    let proxy = Proxy::to(&[database.port.unwrap()]);
    let url =
        format!("postgres://allot:hunter2@127.0.0.1:{}/postgres?password=hunter2", proxy.port);
    let server =
        Server::launch(&mut allot(&["serve", "--database", &url, "--log", "trace"])).unwrap();
    rides_out(&server, || proxy.toggle());
    assert!(!server.log().contains("hunter2"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_that_freezes() {
    let (database, mut frozen) = (Database::postgres(), None);
    rides_out(&Server::on(&database), || {
        frozen = frozen.is_none().then(|| database.freeze());
    });
}

/// Starts a server whose database is away, and `bring_back` ends that.
fn waits_at_start(database: &Database, bring_back: impl FnOnce()) {
    let start = || {
        let (address, log) = (format!("127.0.0.1:{}", free_port()), NamedTempFile::new().unwrap());
        let mut serve = database.command("serve");
        serve.args(["--listen", &address, "--pool", EXAMPLE]).stderr(log.reopen().unwrap());
        let (process, api) =
            (Background::start(&mut serve), Api::new(&format!("http://{address}")));
        eventually("it listens", || api.try_send("GET", "/healthz", b"").is_ok());
        (process, api, log)
    };
    let ((_process, api, log), (mut stopped, ..)) = (start(), start());
    assert_eq!(stopped.terminate(), Some(0));
    api.get("/healthz").ok();
    for (method, path) in [("GET", "/readyz"), ("GET", TABLE), ("PUT", TSDB)] {
        let answer = api.send(method, path, "");
        assert!(answer.header("x-request-id").is_some());
        answer.problem(503, "database_unavailable");
    }
    bring_back();
    eventually("it is ready", || api.get("/readyz").status == 200);
    api.get(TABLE).ok();
    let log = std::fs::read_to_string(log).unwrap();
    assert_eq!(log.matches("ERROR").count(), 1, "{log}");
    assert!(log.contains("waiting for the database"), "{log}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_server_waits_for_its_database_but_not_for_a_wrong_name_or_password() {
    let database = Database::postgres();
    database.sql("CREATE ROLE guarded LOGIN PASSWORD 'right'").unwrap();
    database.stop();
    let rules = "host all guarded 127.0.0.1/32 scram-sha-256\nhost all all 127.0.0.1/32 trust\n";
    std::fs::write(database.path("data/pg_hba.conf"), rules).unwrap();
    waits_at_start(&database, || database.start());

    for (right, wrong, cause) in [
        ("//allot@", "//guarded:wrong@", "password authentication failed"),
        ("//allot@", "//nobody@", "does not exist"),
        ("/postgres", "/misspelt", "does not exist"),
        ("/postgres", "/postgres?sslmode=require", "TLS"),
    ] {
        let url = database.url.replace(right, wrong);
        let log = Server::launch(&mut allot(&["serve", "--database", &url])).err().unwrap();
        assert!(log.contains(cause) && !log.contains("waiting"), "{log}");
    }
}

#[test]
fn a_server_waits_for_a_file_that_is_locked_but_not_for_one_that_cannot_be() {
    let database = Database::sqlite();
    drop(Server::on(&database));
    let blocked = database.block_writes();
    waits_at_start(&database, || drop(blocked));

    std::fs::write(
        database.path("notes"),
        "This is no database, though it is long enough.".repeat(9),
    )
    .unwrap();
    for file in ["no/folder.db", "notes"] {
        let url = format!("sqlite://{}", database.path(file).display());
        let log = Server::launch(&mut allot(&["serve", "--database", &url])).err().unwrap();
        assert!(log.contains("check --database") && !log.contains("waiting"), "{log}");
    }
}

#[test]
fn a_database_at_its_size_limit_refuses_writes_and_says_why() {
    let database = Database::sqlite();
    let server = Server::launch(&mut database.serve_under("ulimit -f 400")).unwrap();
    server.put(TSDB, pool(5, 3)).ok();
    let detail = server.put(TSDB, pool(20_000, 3)).detail(503, "database_unavailable");
    assert!(detail.contains("cannot be written"), "{detail}");
    assert!(server.log().contains("the database cannot be written"));
    assert_eq!(server.metric(r#"allot_writes_total{outcome="failed"}"#), Some(1.0));
    assert_eq!(server.put(TSDB, pool(6, 3)).ok().version(), 2);
}

#[test]
fn a_log_that_cannot_be_written_harms_nothing() {
    let closed = Stdio::from(std::io::pipe().unwrap().1);
    for log in [closed, File::create("/dev/full").unwrap().into()] {
        let (database, address) = (Database::sqlite(), format!("127.0.0.1:{}", free_port()));
        let mut mute =
            Background::start(database.command("serve").args(["--listen", &address]).stderr(log));
        let api = Api::new(&format!("http://{address}"));
        eventually("it listens", || api.try_send("GET", "/healthz", b"").is_ok());
        api.put(TSDB, pool(5, 3)).ok();
        Server::on(&database).put(TSDB, pool(5, 4)).ok();
        eventually("it follows", || api.get(TABLE).version() == 2);
        assert_eq!(mute.terminate(), Some(0));
    }
}
