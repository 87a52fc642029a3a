//! Real Prometheus servers that share a fleet's targets, and one that weighs its producers.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde_json::{Value, json};

use crate::drivers::systemd::start_unit;
use crate::support::{Api, Background, binary, eventually, free_port, impostor, run};
use crate::{Site, TSDB, shipped};

fn active_targets(prometheus: &Api) -> Vec<Value> {
    let answer = prometheus.try_send("GET", "/api/v1/targets?state=active", b"").ok();
    let mut answer = answer.filter(|it| it.status == 200).map(|it| it.json()).unwrap_or_default();
    serde_json::from_value(answer["data"]["activeTargets"].take()).unwrap_or_default()
}

/// The producers that a server scrapes with success, with its rank for each.
fn scraped(prometheus: &Api) -> Vec<(String, String)> {
    let targets = active_targets(prometheus);
    let label = |target: &Value, name: &str| target["labels"][name].as_str().unwrap().to_owned();
    let up = targets.iter().filter(|target| target["health"] == "up");
    let up = up.inspect(|target| assert_eq!(label(target, "rack"), "r \"3\""));
    up.map(|target| (label(target, "producer"), label(target, "rank"))).collect()
}

#[test]
#[ignore = "needs prometheus"]
fn each_target_is_scraped_by_exactly_fanout_servers() {
    let site = Site::new(&[]);
    let exporters =
        Vec::from_iter((0..12).map(|_| impostor("200 OK\r\nContent-Type: text/plain", "x 1\n")));
    let producers = exporters.iter().enumerate().map(|(n, exporter)| {
        (format!("web-{n}"), json!({"address": exporter.trim_start_matches("http://"), "labels": {"rack": "r \"3\""}}))
    });
    let consumers = json!({"one": {"weight": 2}, "two": {}});
    site.api()
        .put(
            TSDB,
            json!({"fanout": 1, "consumers": consumers, "producers": Value::from_iter(producers)}),
        )
        .ok();

    // One asks allot itself, and the other reads what `fetch` keeps.
    let by_http = json!({"http_sd_configs": [{
        "url": format!("{}{TSDB}/consumers/one?format=prometheus", site.server.url),
        "refresh_interval": "1s", "authorization": {"type": "Bearer", "credentials": site.token},
    }]});
    let by_file =
        json!({"file_sd_configs": [{"files": ["targets.json"], "refresh_interval": "1s"}]});
    let mut fetch = site.command(binary());
    fetch.args("fetch tsdb --consumer two --format prometheus -o targets.json --watch".split(' '));
    let _watcher = Background::start(&mut fetch);
    let servers = [("one", by_http), ("two", by_file)].map(|(name, mut job)| {
        (job["job_name"], job["scrape_interval"]) = ("fleet".into(), "1s".into());
        job["relabel_configs"] =
            json!([{"action": "labelmap", "regex": "__meta_allot_(producer|rank)"}]);
        fs::write(site.path(name), json!({"scrape_configs": [job]}).to_string()).unwrap();
        let address = format!("127.0.0.1:{}", free_port());
        let flags = format!(
            "--config.file={name} --storage.tsdb.path={name}.data --web.listen-address={address}"
        );
        (site.start(&format!("prometheus {flags}")), Api::new(&format!("http://{address}")))
    });
    let settle = |loads: [usize; 2], ranks: &[&str]| {
        eventually("each target is scraped as often as it should be", || {
            let all = servers.each_ref().map(|(_, api)| scraped(api));
            let mut by_producer = BTreeMap::<_, Vec<_>>::new();
            all.iter()
                .flatten()
                .for_each(|(id, rank)| by_producer.entry(id).or_default().push(rank.as_str()));
            by_producer.values_mut().for_each(|ranks| ranks.sort());
            all.each_ref().map(Vec::len) == loads
                && by_producer.len() == 12
                && by_producer.values().all(|it| it == ranks)
        })
    };
    settle([8, 4], &["1"]);
    site.api().put(&format!("{TSDB}/consumers/two/drain"), "").ok();
    settle([12, 0], &["1"]);
    site.api().delete(&format!("{TSDB}/consumers/two/drain")).ok();
    site.api().patch(TSDB, json!({"fanout": 2})).ok();
    settle([12, 12], &["1", "2"]);

    // The file that Prometheus reads is also a source.
    let copy = ["sync", "copy", "--consumers", "file-sd:targets.json"];
    assert!(run(site.command(binary()).args(copy)).ok().contains("12 consumers added"));

    let replaced = json!({"fanout": 1, "consumers": {"one": null, "two": null, "three": {}}});
    site.api().patch(&format!("{TSDB}?allow=mass_removal"), replaced).ok();
    eventually("those that were removed stop", || {
        servers.iter().all(|(_, api)| scraped(api).is_empty())
    });
}

#[test]
#[ignore = "needs prometheus"]
fn a_server_scrapes_the_same_through_allot_as_from_the_file() {
    let site = Site::new(&[]);
    let target = impostor("200 OK", "").replace("http://", "");
    let file = json!([
        {"targets": [target, "http://127.0.0.1/?a=1&b"], "labels": {"module": "http_2xx", "zone": "a"}},
        {"targets": [target], "labels": {"module": "icmp", "__metrics_path__": "/probe", "__param_x": "y"}},
    ]);
    fs::write(site.path("targets.json"), file.to_string()).unwrap();
    site.api().put(TSDB, json!({"fanout": 1, "consumers": "one"})).ok();
    run(site.command(binary()).args(["sync", "tsdb", "--producers", "file-sd:targets.json"])).ok();

    // As for the blackbox exporter, each target becomes a parameter.
    let relabel = json!([
        {"source_labels": ["__address__"], "target_label": "__param_target"},
        {"target_label": "__address__", "replacement": target},
        {"target_label": "job", "replacement": "fleet"},
    ]);
    let from_allot = json!({
        "url": format!("{}{TSDB}/consumers/one?format=prometheus", site.server.url),
        "authorization": {"type": "Bearer", "credentials": site.token},
    });
    let jobs = json!([
        {"job_name": "file", "relabel_configs": relabel, "file_sd_configs": [{"files": ["targets.json"]}]},
        {"job_name": "allot", "relabel_configs": relabel, "http_sd_configs": [from_allot]},
    ]);
    fs::write(site.path("config"), json!({"scrape_configs": jobs}).to_string()).unwrap();
    let address = format!("127.0.0.1:{}", free_port());
    let _prometheus =
        site.start(&format!("prometheus --config.file=config --web.listen-address={address}"));
    let api = Api::new(&format!("http://{address}"));
    eventually("both jobs have their targets", || active_targets(&api).len() == 6);
    let [direct, shared] = ["file", "allot"].map(|job| {
        let targets = active_targets(&api).into_iter().filter(|it| it["scrapePool"] == job);
        BTreeSet::from_iter(targets.map(|it| format!("{} {}", it["scrapeUrl"], it["labels"])))
    });
    assert_eq!(direct, shared);
}

#[test]
#[ignore = "needs prometheus"]
fn a_query_weighs_the_producers_and_a_bad_one_changes_nothing() {
    let site = Site::new(&[]);
    // One exporter speaks for all hosts. They go by id, by address, and by host with another port.
    let metrics = "sent{instance=\"web-1\"} 900\nsent{instance=\"192.0.2.2:80\"} 100\n\
        sent{instance=\"web-3:9100\",nic=\"a\"} 150\nsent{instance=\"web-3:9100\",nic=\"b\"} 50\n\
        sent{instance=\"web-4\"} 100\nsent{instance=\"web-5\"} NaN\nsent{instance=\"other\"} 7\n";
    let exporter = impostor("200 OK\r\nContent-Type: text/plain", metrics);
    let producers = json!(["web-[1:5]", {"id": "web-2", "address": "192.0.2.2:80"}]);
    site.api().put(TSDB, json!({"consumers": "db-[1:3]", "producers": producers})).ok();
    let targets = [json!({"targets": [exporter.trim_start_matches("http://")]})];
    let job = json!({"job_name": "x", "scrape_interval": "1s", "honor_labels": true, "static_configs": targets});
    fs::write(site.path("config"), json!({"scrape_configs": [job]}).to_string()).unwrap();
    let address = format!("127.0.0.1:{}", free_port());
    let (url, traffic) =
        (format!("http://{address}"), || site.api().get(&format!("{TSDB}/traffic")).json());

    // The package's unit starts first, and so has to outlast both a refusal and an empty answer.
    fs::write(site.path("weigh.token"), &site.token).unwrap();
    let settings =
        fs::read_to_string(shipped("debian/etc/weigh.env")).unwrap().replace("\n#", "\n");
    let settings = settings
        .replace("http://127.0.0.1:9090", &url)
        .replace("sum by (instance) (rate(node_network_transmit_bytes_total[30m]))", "sent + 0")
        .replace("--label", "--interval 200ms --label");
    let mut unit = start_unit(&site, "allot-weigh.service", &settings);
    let _prometheus =
        site.start(&format!("prometheus --config.file=config --web.listen-address={address}"));
    eventually("the weights follow the query", || traffic() != json!({}));
    assert_eq!(traffic(), json!({"web-1": 9, "web-2": 1, "web-3": 2, "web-4": 1}));
    assert_eq!(unit.terminate(), Some(0));

    let weigh = |query: &str, label: &str| {
        let flags = ["--prometheus", &url, "--query", query, "--label", label];
        run(site.command(binary()).args(["weigh", "tsdb"]).args(flags))
    };
    let tripled = weigh("3 * sent", "instance").says("`web-5`").says("`other` (unknown_producers)");
    assert!(tripled.ok().contains("No changes"));
    weigh("absent_metric", "instance").exits(1).says("gives no figure");
    weigh("sent{", "instance").exits(1).says("parse error");
    weigh("sent[1m]", "instance").exits(1).says("gives a matrix");
    weigh("0 - sent", "instance").exits(1).says("the query gives -");
    weigh("sent", "host").exits(1).says("no label `host`");
    weigh("sent > 120", "instance").exits(1).says("too_few_measured");
    assert_eq!(site.api().get(TSDB).version(), 2);
}
