//! The web page and the API's browser, in Chromium.

use serde_json::{Value, json};

use crate::TSDB;
use crate::drivers::browser::Browser;
use crate::support::{Server, eventually, names, pool};

/// The short ids that are spread over lines, and on a phone the links that are too small for a
/// finger. The chart's bars do not count, since their links stand as text too.
const ILL_FITTING: &str = "[...document.querySelectorAll('a:not(svg a)')].filter(link => {
    const range = document.createRange(), box = link.getBoundingClientRect();
    range.selectNodeContents(link);
    const lines = new Set([...range.getClientRects()].map(line => Math.round(line.top)));
    return link.matches('.name') && link.innerText.length < 16 && lines.size > 1
        || innerWidth < 400 && box.width > 0 && Math.min(box.width, box.height) < 24;
}).map(link => link.innerText)";

fn assert_fits_and_stays_local(browser: &mut Browser, server: &Server) {
    assert_eq!(
        browser.evaluate("[...document.querySelectorAll('html, .scroll')].every(it => it.scrollWidth <= it.clientWidth)"),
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
    server.post(&format!("{TSDB}/rebalance"), "").ok();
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
            assert_eq!(browser.evaluate(ILL_FITTING), json!([]), "{name}");
            browser.screenshot(&format!("{name}-{scheme}"));
        };
        browser.open(&server.url);
        visit(&mut browser, "pools", &["tsdb\thealthy\t4\t60"]);
        browser.click("tsdb");
        visit(&mut browser, "pool", &["version 4", "This pool is healthy", "Zone rack-d"]);
        assert_eq!(browser.evaluate("document.querySelectorAll('.gauge').length"), 26);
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
            &["old version 2", "spread over racks", "zone\t(unset)\track-a", "Lists changed"],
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
    server.check_in("p", json!({"version": 1, "error": markup}));
    let search = format!("?producer={encoded}");
    for path in ["/history", "/history/1", "/producers", "/producers/p", &search, ""] {
        assert!(
            browser.open(&format!("{}/pools/tsdb{path}", server.url)).contains(markup),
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
    let mut document = pool(70_000, 10_000);
    document["rebalance"] = "never".into();
    server.put(TSDB, document).ok();
    server.patch(TSDB, json!({"consumers": {"db-7777": {"weight": 0.1}}})).ok();
    assert!(server.get("/pools/tsdb").ok().body.len() < 120_000);
    let mut browser = Browser::start();
    browser.emulate(1000, 820, "dark");
    let text = browser.open(&format!("{}/pools/tsdb", server.url));
    assert!(
        text.contains("Page 1 of 50") && text[..400].contains("the worst is db-7777"),
        "{text:.400}"
    );
    let presses = "[...document.querySelectorAll('a:not(svg a), input, button')].findIndex(it => it.innerText == 'Next')";
    assert!((0..35).contains(&browser.evaluate(presses).as_i64().unwrap()));
    browser.screenshot("large");
    assert!(browser.click("Last").contains("db-10000\t"));
    browser.click("load off its share");
    let first = "[...document.querySelectorAll('.loads')].at(-1).querySelector('a').innerText";
    assert_eq!(browser.evaluate(first), "db-7777");
    browser.open(&format!("{}/pools/tsdb/history/1?producers-added=350", server.url));
    assert!(browser.text().contains("69801–70000 of 70000"));
}

#[test]
#[ignore = "needs chromium"]
fn a_person_on_call_finds_who_blocks_a_drain_and_why_a_host_restarted() {
    let server = Server::new(&[]);
    let zone = |n: usize| ["eu-west-1a", "eu-west-1b", "eu-west-1c"][n % 3];
    let consumers = (0..9).map(|n| {
        (
            format!("relay-{n}.example.org"),
            json!({"zone": zone(n), "address": format!("192.0.2.{n}:2003")}),
        )
    });
    let producers =
        (0..45).map(|n| (format!("web-frontend-{n}.example.org"), json!({"zone": zone(n % 4)})));
    let mut document =
        json!({"consumers": Value::from_iter(consumers), "producers": Value::from_iter(producers)});
    (document["fanout"], document["rollout"]) = (2.into(), json!({"batch": 3, "interval": "1h"}));
    server.put(TSDB, &document).ok();
    names(&document["producers"]).iter().for_each(|id| server.check_in(id, json!({"version": 1})));
    let drained =
        server.put(&format!("{TSDB}/consumers/relay-0.example.org/drain?reason=new+disks"), "");
    let moved = names(&drained.json()["changes"]["producers_changed"]);
    server.check_in(&moved[0], json!({"version": 2, "error": "carbon-relay did not start"}));

    let mut browser = Browser::start();
    for (width, scheme) in [(1000, "light"), (360, "dark")] {
        browser.emulate(width, 1300, scheme);
        let look = |browser: &mut Browser, name: &str, wanted: &[&str]| {
            let text = browser.text();
            assert!(wanted.iter().all(|wanted| text.contains(wanted)), "{wanted:?} in {text}");
            assert!(!text.contains('`'), "{text}");
            assert_fits_and_stays_local(browser, &server);
            assert_eq!(browser.evaluate(ILL_FITTING), json!([]), "{name}");
            browser.screenshot(&format!("{name}-{scheme}"));
        };
        browser.open(&format!("{}/pools/tsdb/", server.url));
        look(&mut browser, "error", &["There is no page at"]);
        browser.click("Leave out the last slash");
        look(
            &mut browser,
            "halted",
            &[
                "has 2 problems",
                "3 of ",
                "Failed: carbon-relay did not start",
                "It waits for",
                "new disks",
                "from zone to zone",
            ],
        );
        browser.click("2 behind");
        look(&mut browser, "behind", &[&moved[1], &moved[2]]);
        browser.click("tsdb");
        assert!(!browser.click("eu-west-1b").contains("Zone eu-west-1a"));
        browser.click(&moved[0]);
        look(
            &mut browser,
            "producer",
            &["could not apply", "did not start", "new disks", "by anonymous"],
        );
        browser.open(&format!("{}/pools/tsdb/consumers/relay-0.example.org", server.url));
        look(&mut browser, "holders", &["It is not safe to switch off", "Holders", &moved[0]]);
    }
}

#[test]
#[ignore = "needs chromium"]
fn long_names_push_no_figure_off_the_screen() {
    let server = Server::new(&[]);
    let mut browser = Browser::start();
    for (pool, domain) in
        [("aws", "eu-west-1.compute.internal".into()), ("longest", "x".repeat(230))]
    {
        let (api, name) =
            (format!("/v1/pools/{pool}"), |n: usize| format!("ip-10-120-3-{n}.{domain}"));
        let members = |numbers: std::ops::Range<usize>| {
            Value::from_iter(numbers.map(|n| {
                (name(n), json!({"weight": 100 + n, "zone": format!("eu-west-1{}", n % 4)}))
            }))
        };
        server.put(&api, json!({"consumers": members(170..178), "producers": members(0..30)})).ok();
        let change = json!({"rollout": {"batch": 3}, "consumers": {name(171): {"address": name(999)}, name(178): {"zone": "eu-west-12"}}});
        server.patch(&api, change).ok();
        server.put(&format!("{api}/consumers/{}/drain", name(170)), "").ok();
        let (consumer, producer) =
            (format!("/consumers/{}", name(173)), format!("/producers/{}", name(1)));
        for width in [360, 1000] {
            browser.emulate(width, 1800, "light");
            for (page, path) in [
                ("pool", ""),
                ("consumer", &consumer),
                ("producer", &producer),
                ("producers", "/producers"),
                ("history", "/history?since=noon"),
                ("generation", "/history/2"),
            ] {
                browser.open(&format!("{}/pools/{pool}{path}", server.url));
                browser.screenshot(&format!("{pool}-{page}-{width}"));
                assert_fits_and_stays_local(&mut browser, &server);
            }
        }
    }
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
    assert!(browser.click("Back to the pools").contains("There are no pools yet"));
    let paths = server.get("/openapi.json").json()["paths"].take();
    let operations =
        paths.as_object().unwrap().values().flat_map(|it| it.as_object().unwrap().values());
    let parameters = operations.filter_map(|it| it["parameters"].as_array()).flatten();
    let examples: Vec<_> =
        parameters.filter(|it| it["name"] == "dry_run").map(|it| &it["example"]).collect();
    assert!(examples.len() > 10 && examples.iter().all(|&example| example == true));
}
