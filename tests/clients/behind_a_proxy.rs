//! What `docs/proxies.md` says.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::drivers::browser::Browser;
use crate::drivers::proxy::Proxy;
use crate::support::{EXAMPLE, PROJECT, Server, allot, eventually, read_answer, run};
use crate::{TABLE, TSDB};

const PLAIN: &str = "location / { proxy_pass http://allot; proxy_set_header Host localhost; }";

fn behind_a_proxy_that_authenticates() -> Server {
    Server::new(&["--no-auth", "--pool", EXAMPLE])
}

#[test]
#[ignore = "needs nginx and haproxy"]
fn the_manuals_wait_passes_both_proxies_on_their_stock_settings() {
    let server = behind_a_proxy_that_authenticates();
    let proxies = [Proxy::nginx(&server, "", PLAIN), Proxy::haproxy(&server)];
    let web = format!("{TABLE}/web-19");
    let watch = |proxy: &Proxy| {
        let known = format!("If-None-Match: {}", proxy.get(&web).ok().etag());
        proxy.begin(&format!("GET {web}?wait=25"), &[&known])
    };
    let quiet = proxies.each_ref().map(watch);
    assert_eq!(quiet.each_ref().map(|watcher| read_answer(watcher).status), [304; 2]);
    let woken = proxies.each_ref().map(watch);
    proxies[1].patch(TSDB, json!({"fanout": 2})).ok();
    assert_eq!(woken.each_ref().map(|watcher| read_answer(watcher).version()), [2; 2]);
}

#[test]
#[ignore = "needs nginx"]
fn stock_nginx_does_not_open_a_server_without_tokens() {
    let server = Server::example();
    let nginx = Proxy::nginx(&server, "", &format!("location / {{ proxy_pass {}; }}", server.url));
    nginx
        .with("host", "allot.example.org")
        .patch(TSDB, json!({"fanout": 2}))
        .problem(403, "proxy_not_allowed");
    nginx.get("/readyz").ok();
}

#[test]
#[ignore = "needs nginx"]
fn a_tag_that_gzip_has_weakened_still_guards_a_write() {
    let server = behind_a_proxy_that_authenticates();
    let nginx = Proxy::nginx(&server, "gzip_types application/json;", PLAIN);
    let read = run(Command::new("curl")
        .args(["--silent", "--noproxy", "*", "--compressed", "--output", "/dev/null"])
        .args(["--write-out", "%header{etag}", &format!("{}{TSDB}", nginx.url)]));
    let weak = read.ok();
    assert!(weak.starts_with("W/"), "{weak}");
    let guarded = nginx.with("if-match", &weak);
    guarded.patch(TSDB, json!({"fanout": 2})).ok();
    guarded.patch(TSDB, json!({"fanout": 1})).problem(412, "precondition_failed");
}

#[test]
#[ignore = "needs nginx and chromium"]
fn everything_works_under_the_manuals_path_prefix() {
    let server = behind_a_proxy_that_authenticates();
    let manual = fs::read_to_string(format!("{PROJECT}/docs/proxies.md")).unwrap();
    let location = manual.split("```nginx").last().unwrap().split("```").next().unwrap();
    let nginx = Proxy::nginx(&server, "", location);
    let url = format!("{}/allot", nginx.url);
    let list = run(&mut allot(&["fetch", "tsdb", "dc/1%x", "--enroll", "--url", &url])).ok();
    assert!(list.starts_with(r#"{"producer":"dc/1%x""#));
    assert!(run(&mut allot(&["diff", "tsdb", "--url", &url])).ok().contains("+ dc/1%x"));

    let mut browser = Browser::start();
    browser.open(&format!("{url}/"));
    for (link, shows) in [
        ("tsdb", "version 2"),
        ("tsdb-01", "If it dies"),
        ("tsdb", "version 2"),
        ("history", "1 producer added"),
        ("2", "Producers added"),
        ("dc/1%x", "Consumers, primary first"),
        ("producers", "71 producers"),
        ("The present", "unknown"),
        ("tsdb", "Lists changed"),
        ("week", "Lists changed"),
        ("history", "Until"),
        ("Filter", "1 producer added"),
        ("allot", "Pools"),
    ] {
        let text = browser.click(link);
        assert!(text.contains(shows), "{link}: {text}");
    }
    browser.click("tsdb");
    let bar = "document.querySelector('rect.lists').parentNode";
    let column = browser.navigate(&format!("() => {bar}.dispatchEvent(new MouseEvent('click'))"));
    assert!(column.contains("70 producers added"), "{column}");
    assert!(browser.open(&format!("{url}/token?to=pools/tsdb/producers")).contains("71 producers"));
    browser.open(&format!("{url}/docs/"));
    browser.click("Back to the pools");
    browser.click("API");
    eventually("the operations are listed", || browser.text().contains("Return to an earlier"));
    assert!(browser.text().contains(&url));
    let is_inside = |request: &String| request.starts_with(&url) || request.starts_with("data:");
    assert!(browser.requests.iter().all(is_inside), "{:?}", browser.requests);
}
