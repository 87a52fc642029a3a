//! Clients that are too many, too slow or too quiet.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use rustls::crypto::aws_lc_rs::default_provider;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::json;

use crate::support::{Database, EXAMPLE, Server, eventually, pool, read_answer};
use crate::{TABLE, TSDB};

#[test]
fn slow_headers_and_bodies_are_cut_off() {
    let server = Server::new(&[]);
    let mut headless = server.connect();
    headless.write_all(b"GET /healthz HTTP/1.1\r\n").unwrap();
    let bodiless = server.begin("PUT /v1/pools/x", &["Content-Length: 10"]);
    read_answer(&bodiless).problem(408, "body_timeout");
    headless.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    assert_eq!(headless.read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_head_has_64_kib_and_100_headers() {
    let server = Server::new(&[]);
    let status = |count: usize, bytes: usize| {
        let header = format!("X-Filler: {}", "x".repeat(bytes));
        read_answer(&server.begin("GET /healthz", &vec![&*header; count])).status
    };
    assert_eq!([status(1, 65_000), status(99, 1)], [200; 2]);
    assert_eq!([status(1, 66_000), status(10, 10_000), status(100, 1)], [431; 3]);
}

#[test]
fn watchers_leave_descriptors_for_the_database_and_the_probes() {
    let database = Database::sqlite();
    let mut serve = database.serve_under("ulimit -n 256");
    let server = Server::launch(serve.args(["--pool", EXAMPLE])).unwrap();
    let web = format!("{TABLE}/web-01");
    let known =
        format!("If-None-Match: {}", read_answer(&server.begin(&format!("GET {web}"), &[])).etag());
    let watchers: Vec<_> =
        (0..400).map(|_| server.begin(&format!("GET {web}?wait=300"), &[&known])).collect();
    read_answer(&watchers[399]).problem(503, "busy");
    server.get("/healthz").ok();
    eventually("those within the limit wait", || server.metric("allot_watchers") >= Some(159.0));
    server.get(&format!("{TSDB}/generations")).ok();
    server.patch(TSDB, json!({"fanout": 2})).ok();
    assert_eq!(read_answer(&watchers[0]).ok().version(), 2);
    assert!(server.log().contains("at the limit of connections"));
}

#[test]
fn a_request_that_waits_leaves_its_connection_as_any_other_does() {
    let server = Server::new(&["--no-auth"]);
    server.put(TSDB, pool(100_000, 10)).ok();
    let web = format!("{TABLE}/web-1");
    let (list, table) = (server.get(&web).ok(), server.get(TABLE).ok().text());
    let watch = |method: &str, version: &str, header: &str| {
        format!("{method} {web}?wait=1 HTTP/{version}\r\nHost: localhost\r\n{header}\r\n\r\n")
    };
    let (known, close) = (format!("If-None-Match: {}", list.etag()), "Connection: close");
    let (waits, last) = (watch("GET", "1.1", &known), watch("GET", "1.1", close));
    // All that the server sends until it closes. Each part is sent a little after the one before.
    let exchange = |parts: &[&str]| {
        let (mut connection, mut received) = (server.connect(), String::new());
        for part in parts {
            connection.write_all(part.as_bytes()).unwrap();
            sleep(Duration::from_millis(200));
        }
        connection.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        connection.read_to_string(&mut received).unwrap();
        let statuses = received.split("HTTP/1.").skip(1).map(|answer| &answer[2..5]);
        (Vec::from_iter(statuses).join(" "), received)
    };
    for parts in [&[&*format!("{waits}{waits}{last}")][..], &[&waits, &waits, &last]] {
        let (statuses, received) = exchange(parts);
        assert!(statuses == "304 304 200" && received.ends_with(&list.text()), "{received}");
    }
    assert_eq!(exchange(&[&watch("GET", "1.0", &known)]).0, "304");
    assert_eq!(exchange(&[&watch("GET", "1.0", "Connection: keep-alive"), &last]).0, "200 200");
    assert!(exchange(&[&watch("HEAD", "1.1", close)]).1.ends_with("\r\n\r\n"));
    // The answer before it is larger than the socket's buffers.
    let (statuses, received) = exchange(&[&format!("GET {TABLE} HTTP/1.1\r\n\r\n{waits}{last}")]);
    assert!(statuses == "200 304 200" && received.contains(&table), "{statuses}");
}

#[test]
#[ignore = "waits for a minute"]
fn an_idle_connection_outlasts_a_balancers_minute_and_a_stalled_one_does_not() {
    let server = Server::new(&[]);
    server.put(TSDB, pool(300_000, 10)).ok();
    let size = server.get(TABLE).ok().body.len();
    let mut stalled = server.begin(&format!("GET {TABLE}"), &[]);
    let mut idle = server.begin("GET /healthz", &[]);
    read_answer(&idle).ok();
    sleep(Duration::from_secs(65));

    idle.write_all(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    read_answer(&idle).ok();
    let mut received = Vec::new();
    let _ = stalled.read_to_end(&mut received);
    assert!(received.len() < size);
}

#[test]
fn a_client_that_closes_its_sending_side_gets_its_answer() {
    let server = Server::example();
    let half_closed = |stream: TcpStream| {
        stream.shutdown(Shutdown::Write).unwrap();
        stream
    };
    let whole_answer = |mut stream: TcpStream| {
        let mut text = String::new();
        stream.read_to_string(&mut text).unwrap();
        assert!(text.starts_with("HTTP/1.1 ") && text.ends_with("}\n"), "{text}");
        text
    };
    let list = format!("{TABLE}/web-01");
    for n in 0..20 {
        let streams = [
            server.begin(&format!("GET {list}"), &[]),
            server.begin(&format!("GET {TSDB}/status"), &[]),
            server.begin_with(&format!("PUT {TSDB}/producers/guest-{n}"), "{}"),
        ];
        for stream in streams.map(half_closed) {
            assert!(whole_answer(stream).starts_with("HTTP/1.1 200"));
        }
    }
    let mut cut_short = server.begin("PUT /v1/pools/x", &["Content-Length: 99"]);
    cut_short.write_all(b"consumers: a b c").unwrap();
    assert!(whole_answer(half_closed(cut_short)).starts_with("HTTP/1.1 400"));

    // Of two watchers that look the same at first, only the one that has left is dropped.
    let condition = format!("If-None-Match: {}", server.get(&list).etag());
    let watch = || server.begin(&format!("GET {list}?wait=300"), &[&condition]);
    let (stays, leaves) = (half_closed(watch()), watch());
    eventually("both wait", || server.metric("allot_watchers") == Some(2.0));
    drop(leaves);
    eventually("one is left", || server.metric("allot_watchers") == Some(1.0));
    server.patch(TSDB, json!({"fanout": 1})).ok();
    assert!(whole_answer(stays).starts_with("HTTP/1.1 200"));
}

#[test]
fn a_client_that_closes_its_sending_side_gets_its_answer_over_tls() {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let pem = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&pem, identity.cert.pem() + &identity.signing_key.serialize_pem()).unwrap();
    let pem = pem.path().to_str().unwrap();
    let server = Server::new(&["--pool", EXAMPLE, "--tls-cert", pem, "--tls-key", pem]);
    let mut roots = RootCertStore::empty();
    roots.add(identity.cert.der().clone()).unwrap();
    let config = ClientConfig::builder_with_provider(default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap();
    let config = Arc::new(config.with_root_certificates(roots).with_no_client_auth());

    for n in 0..20 {
        let session = ClientConnection::new(config.clone(), "127.0.0.1".try_into().unwrap());
        let mut stream = StreamOwned::new(session.unwrap(), server.connect());
        let request = match n < 10 {
            true => format!("GET {TABLE}/web-01"),
            false => format!("PUT {TSDB}/producers/guest-{n}"),
        };
        write!(stream, "{request} HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
        // Many clients leave out TLS's own notice.
        if n % 2 == 0 {
            stream.conn.send_close_notify();
        }
        stream.flush().unwrap();
        stream.sock.shutdown(Shutdown::Write).unwrap();
        let mut text = String::new();
        stream.read_to_string(&mut text).unwrap();
        assert!(text.starts_with("HTTP/1.1 200") && text.ends_with("}\n"), "{request}: {text}");
    }
}
