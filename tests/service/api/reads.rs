//! Lists, in every form that they can be asked for.

use std::io::Read;

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::{Server, names, pool, read_answer};
use crate::{TABLE, TSDB};

#[test]
fn the_example_pool_is_served_and_even() {
    let server = Server::example();
    let answer = server.get(&format!("{TABLE}/web-19?version=1&format=csv")).ok();
    assert_eq!(answer.text(), "tsdb-09,tsdb-01,tsdb-06\n");

    let table = server.get(TABLE).json();
    let lists: Vec<_> = table["assignments"]
        .as_object()
        .unwrap()
        .values()
        .map(|entry| names(&entry["consumers"]))
        .collect();
    let report = server.get(&format!("{TSDB}/report")).json();
    for consumer in (1..=10).map(|n| format!("tsdb-{n:02}")) {
        assert_eq!(lists.iter().filter(|list| list.contains(&consumer)).count(), 21);
        assert_eq!(lists.iter().filter(|list| list[0] == consumer).count(), 7);
        let expected =
            json!({"load": 21, "primaries": 7, "share": 21.0, "primary_share": 7.0, "weight": 1});
        assert_eq!(report["consumers"][&consumer], expected);
        let holders =
            names(&server.get(&format!("{TSDB}/consumers/{consumer}")).json()["producers"]);
        assert_eq!(holders.len(), 21);
        assert!(
            holders
                .iter()
                .all(|id| names(&table["assignments"][id]["consumers"]).contains(&consumer))
        );
    }
    assert_eq!((&report["pileup"], &report["warnings"]), (&json!(1), &json!([])));
    assert_eq!(server.get("/v1/pools").json()["pools"]["tsdb"]["version"], 1);
}

#[test]
fn four_formats() {
    let server = Server::new(&[]);
    let document = json!({"fanout": 2, "consumers": {"a": {"address": "[::1]:80"}, "b": {}}, "producers": ["dc/é%1"]});
    server.put(TSDB, document).ok();
    for (format, body) in [
        (
            "json",
            "{\"producer\":\"dc/é%1\",\"consumers\":[\"a\",\"b\"],\"addresses\":[\"[::1]:80\",\"b\"]}\n",
        ),
        ("lines", "[::1]:80\nb\n"),
        ("CSV", "[::1]:80,b\n"),
        ("env", "ALLOT_CONSUMERS=[::1]:80,b\nALLOT_PRIMARY=[::1]:80\n"),
    ] {
        assert_eq!(
            server.get(&format!("{TABLE}/dc%2F%C3%A9%251?format={format}")).ok().text(),
            body
        );
    }
}

#[test]
fn every_read_has_validators_made_from_its_body() {
    let server = Server::example();
    let paths = [
        "",
        "/assignments",
        "/assignments/web-01",
        "/producers",
        "/consumers/tsdb-01",
        "/report",
        "/diff",
        "/generations",
        "/generations/latest",
    ];
    for (path, query, caching) in paths
        .iter()
        .flat_map(|path| [(path, "", "no-cache"), (path, "?version=1", "public, max-age=300")])
    {
        let path = format!("{TSDB}{path}{query}");
        let (answer, head) = (server.get(&path).ok(), server.send("HEAD", &path, "").ok());
        let checksum = hex::encode(Sha256::digest(&answer.body));
        assert_eq!(answer.body.last(), Some(&b'\n'), "{path}");
        for answer in [&answer, &head] {
            assert_eq!(answer.etag(), format!("\"{checksum}\""), "{path}");
            assert_eq!(answer.header("x-checksum-sha256"), Some(&*checksum));
            assert_eq!(
                (answer.header("cache-control"), answer.header("last-modified")),
                (Some(caching), None),
                "{path}"
            );
            assert_eq!(answer.version(), 1);
        }
        assert_eq!(head.header("content-length"), answer.header("content-length"));
        let unchanged =
            server.with("if-none-match", &format!("\"other\", W/{}", answer.etag())).get(&path);
        assert_eq!((unchanged.status, unchanged.etag()), (304, answer.etag()));
        let unchanged = server.with("if-none-match", &answer.etag()).send("HEAD", &path, "");
        assert_eq!((unchanged.status, unchanged.header("content-length")), (304, None), "{path}");
        assert_eq!(server.with("if-none-match", "\"\"").get(&path).ok().body, answer.body);
    }
}

#[test]
fn a_new_producer_changes_no_other_answer() {
    let server = Server::example();
    let read_all = || {
        (1..=70)
            .map(|n| server.get(&format!("{TABLE}/web-{n:02}")).ok())
            .map(|a| (a.etag(), a.body))
    };
    let before: Vec<_> = read_all().collect();
    let written = server.patch(TSDB, json!({"producers": {"web-35b": {}}})).json();
    assert_eq!(
        (&written["version"], &written["changes"]["producers_changed"]),
        (&json!(2), &json!([]))
    );
    assert!(read_all().eq(before));
}

#[test]
fn bulk_answers_hold_the_single_answers() {
    let server = Server::example();
    server.patch(TSDB, json!({"unlisted": "hash"})).ok();
    let table = server.get(TABLE).ok().text();
    let lookup = server
        .post(&format!("{TSDB}/lookup"), json!({"producers": "web-19, stranger,web-19"}))
        .ok();
    let single = |id: &str| {
        format!("\"{id}\":{}", server.get(&format!("{TABLE}/{id}")).ok().text().trim_end())
    };
    assert!((1..=70).all(|n| table.contains(&single(&format!("web-{n:02}")))));
    assert_eq!(
        lookup.text(),
        format!("{{\"assignments\":{{{},{}}}}}\n", single("stranger"), single("web-19"))
    );
    let known = server.with("if-none-match", "*");
    known.post(&format!("{TSDB}/lookup"), json!({"producers": "web-19"})).ok();
    let pinned = server
        .post(&format!("{TSDB}/lookup?version=1"), json!({"producers": ["web-19", "stranger"]}));
    assert!(pinned.detail(404, "producer_not_found").contains("`stranger`"));
}

#[test]
fn the_table_is_compressed_under_an_etag_of_its_own() {
    let server = Server::example();
    let ask = |headers: &[&str]| read_answer(&server.begin(&format!("GET {TABLE}"), headers));
    let (plain, packed) =
        (ask(&["Accept-Encoding: gzip;q=0"]), ask(&["Accept-Encoding: br, gzip;q=0.5"]));
    assert_eq!(
        (plain.header("content-encoding"), packed.header("content-encoding")),
        (None, Some("gzip"))
    );
    let mut unpacked = Vec::new();
    flate2::read::GzDecoder::new(&packed.body[..]).read_to_end(&mut unpacked).unwrap();
    assert_eq!(unpacked, plain.body);
    assert!(packed.body.len() * 4 < plain.body.len());
    assert_ne!(packed.etag(), plain.etag());
    assert_eq!(packed.header("x-checksum-sha256"), plain.header("x-checksum-sha256"));
    let again = ask(&["Accept-Encoding: gzip", &format!("If-None-Match: {}", packed.etag())]);
    assert_eq!(
        (again.status, again.etag(), again.header("vary")),
        (304, packed.etag(), Some("Accept-Encoding"))
    );
}

#[test]
fn a_missing_producer_gets_a_near_match() {
    let server = Server::new(&[]);
    server.put(TSDB, json!({"consumers": "a b c", "producers": "Web-1 db.example.org"})).ok();
    for (asked, meant) in [
        ("web-1", "Web-1"),
        ("web-1.example.org", "Web-1"),
        ("Web-1.", "Web-1"),
        ("DB", "db.example.org"),
    ] {
        let detail = server.get(&format!("{TABLE}/{asked}")).detail(404, "producer_not_found");
        assert!(detail.ends_with(&format!("did you mean `{meant}`?")), "{detail}");
    }
}

#[test]
fn every_error_is_a_problem_document() {
    let server = Server::new(&[]);
    server.put(TSDB, pool(3, 3)).ok();
    for (method, path, status, code) in [
        ("GET", "/v1/pools/none", 404, "pool_not_found"),
        ("PATCH", "/v1/pools/none", 404, "pool_not_found"),
        ("GET", "/v1/pools/tsdb?version=2", 404, "version_not_found"),
        ("GET", "/v1/pools/tsdb/generations/0", 404, "version_not_found"),
        ("GET", "/v1/pools/tsdb/diff?from=9", 404, "version_not_found"),
        ("GET", "/v1/pools/tsdb/consumers/x", 404, "consumer_not_found"),
        ("GET", "/v1/pools/tsdb/assignments/", 404, "route_not_found"),
        ("GET", "/v1/pools/tsdb/", 404, "route_not_found"),
        ("GET", "/docs/index.html", 404, "route_not_found"),
        ("POST", "/v1/pools/tsdb", 405, "method_not_allowed"),
        ("GET", "/v1/pools/tsdb?verison=1", 400, "unknown_parameter"),
        ("GET", "/v1/pools/tsdb?version=", 400, "invalid_parameter"),
        ("GET", "/v1/pools/tsdb?version=1&version=1", 400, "invalid_parameter"),
        ("GET", "/v1/pools/tsdb/assignments/web-1?wait=301", 400, "invalid_parameter"),
        ("GET", "/v1/pools/tsdb/assignments/%FF", 400, "invalid_parameter"),
        ("POST", "/v1/pools/tsdb/rollback", 400, "invalid_parameter"),
        ("PATCH", "/v1/pools/tsdb?reason=%00", 400, "invalid_parameter"),
        ("GET", "/v1/pools/tsdb/assignments/a%0Ab", 422, "invalid_value"),
        ("GET", "/v1/pools/-x", 422, "invalid_value"),
    ] {
        server.send(method, path, if method == "PATCH" { "{}" } else { "" }).problem(status, code);
    }
    assert!(server.post(TSDB, "").header("allow").unwrap().contains("PATCH"));
}

/// An id with a percent sign goes through the router, and the same id without one past it.
#[test]
fn the_fast_path_answers_as_the_router_does() {
    let server = Server::example();
    let etag = server.get(&format!("{TABLE}/web-19")).etag();
    let headers = [
        ("accept", "*/*"),
        ("if-none-match", &etag),
        ("cache-control", "no-cache"),
        ("host", "evil.test"),
    ];
    let queries = ["", "format=env", "version=1", "version=9", "wait=0", "wait=x", "verison=1"];
    let mut statuses = std::collections::BTreeSet::new();
    for (name, value) in headers {
        let client = server.with(name, value).with("x-request-id", "same");
        for (pool, id) in [("tsdb", "web-19"), ("tsdb", "web-99"), ("none", "web-19")] {
            for query in queries {
                let [fast, routed] = [id, &id.replace('-', "%2D")].map(|id| {
                    let mut answer =
                        client.get(&format!("/v1/pools/{pool}/assignments/{id}?{query}"));
                    answer.headers.remove("date");
                    (answer.status, answer.headers, answer.body)
                });
                assert_eq!(fast, routed, "{name} {pool} {id} {query}");
                statuses.insert(fast.0);
            }
        }
    }
    assert_eq!(statuses, [200, 304, 400, 403, 404].into());
}

#[test]
fn a_tag_counts_without_its_quotes() {
    let server = Server::example();
    let bare = server.get("/v1/pools/tsdb").etag().replace('"', "");
    assert_eq!(server.with("if-none-match", &bare).get("/v1/pools/tsdb").status, 304);
    server.with("if-match", &bare).patch("/v1/pools/tsdb", r#"{"fanout": 2}"#).ok();
    server
        .with("if-match", &bare)
        .patch("/v1/pools/tsdb", "{}")
        .problem(412, "precondition_failed");
}
