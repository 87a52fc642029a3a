//! The API's description, logs, metrics and start-up.

use std::fs;
use std::io::Write;
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::{
    Database, EXAMPLE, PROJECT, Server, allot, eventually, names, pool, read_answer, run,
};
use crate::{TABLE, TSDB};

#[test]
fn the_committed_openapi_document_is_the_served_one() {
    let committed = fs::read_to_string(format!("{PROJECT}/openapi/openapi.json")).unwrap();
    let served = Server::new(&[]).get("/openapi.json").ok().text();
    assert!(served == committed, "run `cargo run -- openapi > openapi/openapi.json`");
    assert!(run(&mut allot(&["openapi"])).ok() == committed);
}

#[test]
fn the_docs_list_every_error_code() {
    let spec: Value = serde_json::from_str(&run(&mut allot(&["openapi"])).ok()).unwrap();
    let page = fs::read_to_string(format!("{PROJECT}/docs/errors.md")).unwrap();
    let codes = names(&spec["components"]["schemas"]["Code"]["enum"]);
    assert!(codes.len() > 20);
    for code in codes {
        assert!(page.contains(&format!("| `{code}` |")), "{code}");
    }
}

#[test]
fn a_request_is_logged_under_its_id() {
    let server = Server::example();
    let answer = server.with("x-request-id", "deploy-42").patch(TSDB, json!({"fanout": 2})).ok();
    assert_eq!(answer.header("x-request-id"), Some("deploy-42"));
    let events: Vec<Value> =
        server.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let messages = events
        .iter()
        .filter(|event| event["span"]["id"] == "deploy-42")
        .map(|event| &event["message"]);
    assert!(messages.eq(["recorded", "answered"]));
    assert_ne!(
        server.get("/healthz").header("x-request-id"),
        server.get("/none").header("x-request-id")
    );
}

#[test]
fn metrics_follow_the_pool_and_name_no_member() {
    let server = Server::example();
    server.patch(TSDB, json!({"consumers": {"tsdb-11": {}}})).ok();
    for path in ["/web-01", "/web-02", "/web-99", "/web-01/more"] {
        server.get(&format!("{TABLE}{path}"));
    }
    let route = r#"route="/v1/pools/{pool}/assignments/{producer}""#;
    for (name, value) in [
        (format!(r#"allot_http_requests_total{{{route},status="200"}}"#), 2.0),
        (format!(r#"allot_http_requests_total{{{route},status="404"}}"#), 1.0),
        (format!("allot_http_request_duration_seconds_count{{{route}}}"), 3.0),
        (r#"allot_http_requests_total{route="unmatched",status="404"}"#.into(), 1.0),
        (r#"allot_moves_total{pool="tsdb"}"#.into(), 19.0),
        (r#"allot_pool_version{pool="tsdb"}"#.into(), 2.0),
        (r#"allot_pool_producers{pool="tsdb"}"#.into(), 70.0),
        (r#"allot_pool_consumers{pool="tsdb"}"#.into(), 11.0),
        (r#"allot_pool_worst_load_ratio{pool="tsdb"}"#.into(), 1.0),
        ("allot_planning_duration_seconds_count".into(), 2.0),
        ("allot_database_up".into(), 1.0),
    ] {
        assert_eq!(server.metric(&name), Some(value), "{name}");
    }
    assert!(!server.get("/metrics").text().contains("web-"));
}

#[test]
fn a_pool_file_only_creates_and_a_stop_leaves_one_file() {
    let database = Database::sqlite();
    let start = || Server::launch(database.command("serve").env("ALLOT_POOL", EXAMPLE)).unwrap();
    let mut server = start();
    server.patch(TSDB, json!({"fanout": 2})).ok();
    assert_eq!(server.process.terminate(), Some(0));
    eventually("the write-ahead log is folded in", || !database.path("allot.db-wal").exists());
    assert_eq!(start().get(TSDB).json()["fanout"], 2);
}

#[test]
fn a_write_in_flight_at_sigterm_is_stored_and_answered() {
    let database = Database::sqlite();
    let (mut server, body) = (Server::on(&database), pool(5, 3).to_string());
    let length = format!("Content-Length: {}", body.len());
    let mut write = server.begin(&format!("PUT {TSDB}"), &[&length, "Expect: 100-continue"]);
    assert_eq!(read_answer(&write).status, 100);
    server.process.signal("TERM");
    eventually("it stops accepting", || TcpStream::connect(write.peer_addr().unwrap()).is_err());
    write.write_all(body.as_bytes()).unwrap();
    assert_eq!(read_answer(&write).ok().version(), 1);
    assert!(server.process.0.wait().unwrap().success());
    assert_eq!(Server::on(&database).get(TABLE).version(), 1);
}

#[test]
fn arguments_that_would_fail_silently_are_refused() {
    run(&mut allot(&["serve", "--log", "warning"])).exits(1).says("--log takes error, warn");
    run(&mut allot(&["serve", "--pool", EXAMPLE, "--pool", EXAMPLE]))
        .exits(1)
        .says("the same pool name");
}
