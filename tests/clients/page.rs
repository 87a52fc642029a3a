//! The web page and the API's browser, in Chromium.

use serde_json::{Value, json};

use crate::TSDB;
use crate::browser::Browser;
use crate::support::{Server, eventually, names, pool};

fn assert_fits_and_stays_local(browser: &mut Browser, server: &Server) {
    assert_eq!(
        browser.evaluate("document.documentElement.scrollWidth <= innerWidth"),
        true,
        "{:?}",
        browser.requests.last()
    );
    assert!(
        browser.requests.iter().all(|url| url.starts_with(&server.url) || url.starts_with("data:")),
        "{:?}",
        browser.requests
    );
}

#[test]
#[ignore = "needs chromium"]
fn a_person_can_walk_from_the_pools_to_an_old_version() {
    let server = Server::example();
    let zones = (1..=10).map(|n| {
        (
            format!("tsdb-{n:02}"),
            json!({"zone": format!("rack-{}", ["a", "b", "c", "d"][(n - 1) / 3])}),
        )
    });
    let mut zones = Value::from_iter(zones);
    zones["tsdb-10"]["weight"] = 2.into();
    server.patch(&format!("{TSDB}?reason=spread+over+racks"), json!({"consumers": zones})).ok();
    let gone = (61..=70).map(|n| (format!("web-{n}"), Value::Null));
    server
        .patch(&format!("{TSDB}?reason=scale+in"), json!({"producers": Value::from_iter(gone)}))
        .ok();
    let list = names(&server.get(&format!("{TSDB}/assignments/web-19")).json()["consumers"]);

    let mut browser = Browser::start();
    for (width, scheme, background) in
        [(1000, "light", "rgb(255, 255, 255)"), (360, "dark", "rgb(18, 22, 28)")]
    {
        browser.emulate(width, 900, scheme);
        let visit = |browser: &mut Browser, name: &str, wanted: &[&str]| {
            let text = browser.text();
            assert!(wanted.iter().all(|wanted| text.contains(wanted)), "{wanted:?} in {text}");
            assert_eq!(
                browser.evaluate("getComputedStyle(document.body).backgroundColor"),
                background
            );
            assert_fits_and_stays_local(browser, &server);
            browser.screenshot(&format!("{name}-{scheme}"));
        };
        browser.open(&server.url);
        visit(&mut browser, "pools", &["tsdb\t3\t60\t10"]);
        browser.click("tsdb");
        visit(&mut browser, "pool", &["version 3", "Zone rack-d"]);
        assert_eq!(browser.evaluate("document.querySelectorAll('.gauge').length"), 20);
        browser.evaluate("document.querySelector('[name=producer]').value = 'WEB-19'");
        browser.click("Find");
        visit(&mut browser, "search", &["web-19", &list.join("\n")]);
        browser.click(&list[0]);
        visit(&mut browser, "consumer", &["If it dies", &format!("{}\t", list[1]), "web-19"]);
        browser.click("tsdb");
        browser.click("history");
        visit(&mut browser, "history", &["anonymous", "10 producers removed", "scale in"]);
        browser.click("2");
        visit(
            &mut browser,
            "generation",
            &["spread over racks", "Consumers changed", "Lists changed"],
        );
        browser.click("open the pool at this version");
        visit(&mut browser, "old", &["version 2", "Producers\n70"]);
    }
}

#[test]
#[ignore = "needs chromium"]
fn markup_in_a_zone_a_reason_or_a_search_shows_as_text() {
    let server = Server::new(&[]);
    let markup = r#""><img src=x onerror=alert(1)><h6>&amp;"#;
    let encoded: String = form_urlencoded::byte_serialize(markup.as_bytes()).collect();
    let long = format!("a/b%+{}", "x".repeat(200));
    let consumers = json!({&long: {"zone": markup}, "b": {"zone": markup}, "c": {"zone": "z"}});
    server
        .put(
            &format!("{TSDB}?reason={encoded}"),
            json!({"fanout": 2, "consumers": consumers, "producers": "p q r"}),
        )
        .ok();
    let mut browser = Browser::start();
    browser.emulate(360, 820, "light");
    for (path, times) in
        [("/history", 1), ("/history/1", 1), (&format!("?producer={encoded}"), 3), ("", 2)]
    {
        assert_eq!(
            browser.open(&format!("{}/pools/tsdb{path}", server.url)).matches(markup).count(),
            times,
            "{path}"
        );
        assert_eq!(browser.evaluate("document.querySelectorAll('img, h6').length"), 0);
        assert_fits_and_stays_local(&mut browser, &server);
    }
    browser.screenshot("warning");
    assert!(browser.click(&long).contains(markup));
}

#[test]
#[ignore = "needs chromium"]
fn ten_thousand_consumers_come_a_page_at_a_time() {
    let server = Server::new(&[]);
    server.put(TSDB, pool(70_000, 10_000)).ok();
    assert!(server.get("/pools/tsdb").ok().body.len() < 100_000);
    let mut browser = Browser::start();
    browser.emulate(1000, 820, "dark");
    assert!(browser.open(&format!("{}/pools/tsdb", server.url)).contains("Page 1 of 50"));
    browser.screenshot("large");
    assert!(browser.click("Last").contains("db-10000\t"));
    assert!(
        browser
            .open(&format!("{}/pools/tsdb/history/1", server.url))
            .contains("70000, of which the first 200")
    );
}

#[test]
#[ignore = "needs chromium"]
fn the_api_can_be_browsed_without_a_network() {
    let server = Server::new(&[]);
    let mut browser = Browser::start();
    browser.emulate(1200, 900, "light");
    browser.open(&format!("{}/docs", server.url));
    eventually("the operations are listed", || {
        browser.text().contains("Return to an earlier version")
    });
    assert_fits_and_stays_local(&mut browser, &server);
    browser.screenshot("api");
}
