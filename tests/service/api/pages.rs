//! What the pages say. How they look is tested in a browser, among the clients.

use serde_json::json;

use crate::TSDB;
use crate::support::{Server, assert_in_order, pool};

#[test]
fn a_hash_pool_gives_no_false_all_clear_and_no_invented_match_first() {
    let server = Server::new(&[]);
    server.put(TSDB, "{strategy: hash, consumers: 'db-[1:9]', producers: web-1}").ok();
    for n in 1..=9 {
        let page = server.get(&format!("/pools/tsdb/consumers/db-{n}")).ok().text();
        assert_in_order(&page, &["It is not safe to switch off", "outside the roster"]);
    }
    let page = server.get("/pools/tsdb?producer=web").ok().text();
    assert_in_order(&page, &["Matching producers", ">web-1<", "hashed list"]);
}

#[test]
fn a_search_finds_addresses_and_zones_in_natural_order() {
    let server = Server::new(&[]);
    let mut document = pool(30, 0);
    document["consumers"] =
        json!({"a": {"zone": "Rack-10"}, "b": {"zone": "Rack-9"}, "c": {"address": "192.0.2.7"}});
    document["spread"] = "none".into();
    server.put(TSDB, document).ok();
    let found = |query: &str| server.get(&format!("/pools/tsdb?producer={query}")).ok().text();
    assert_in_order(
        &found("rack"),
        &["Matching zones", ">Rack-9<", ">Rack-10<", "Matching consumers"],
    );
    assert_in_order(&found("0.2.7"), &["Matching consumers", ">c<"]);
    assert_in_order(&found("web"), &["1–20 of 30", "matching-producers=2", ">web-2<", ">web-10<"]);
    assert!(found("web&matching-producers=2").contains(">web-30<"));
}

#[test]
fn every_page_of_an_old_version_says_so_and_leads_on() {
    let server = Server::example();
    server
        .patch(TSDB, json!({"consumers": {"tsdb-01": {"address": "new:1"}, "tsdb-09": null}}))
        .ok();
    server.patch(TSDB, json!({"fanout": 2})).ok();
    for path in
        ["?version=2", "/consumers/tsdb-09?version=2", "/producers/web-19?version=2", "/history/2"]
    {
        let page = server.get(&format!("/pools/tsdb{path}")).ok().text();
        assert_in_order(
            &page,
            &["old version 2", "Previous version", "Next version", "The present"],
        );
    }
    let page = server.get("/pools/tsdb/producers/web-19?version=2").ok().text();
    assert!(["old primary", "new primary", "new address"].iter().all(|mark| page.contains(mark)));
}

#[test]
fn a_browser_gets_errors_as_pages_and_a_program_does_not() {
    let server = Server::example();
    let browser = server.with("accept", "text/html,*/*;q=0.8");
    for (path, status, way_back) in [
        ("/pools/other", 404, r#"href="../">All pools"#),
        ("/pools/tsdb/", 404, r#"href="../.././pools/tsdb?">Leave out"#),
        ("/pools/tsdb/producers/nobody", 404, r#"href="../../../pools/tsdb">Back to tsdb"#),
        ("/pools/tsdb/history?before=noon", 400, "Back to tsdb"),
    ] {
        let answer = browser.get(path);
        assert!(answer.status == status && answer.text().contains(way_back), "{}", answer.text());
        assert!(!answer.text().contains('`') && answer.header("x-request-id").is_some());
        assert_eq!(answer.header("content-type"), Some("text/html; charset=utf-8"));
        assert_eq!(server.get(path).header("content-type"), Some("application/problem+json"));
    }
    browser.get("/v1/pools/other").problem(404, "pool_not_found");
    for path in [
        "/",
        "/pools/tsdb",
        "/pools/tsdb/history",
        "/pools/tsdb/history/1",
        "/pools/tsdb/consumers/tsdb-01",
    ] {
        browser.get(&format!("{path}?utm_source=chat&version=&page=x")).ok();
    }
}
