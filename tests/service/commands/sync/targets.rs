//! The source `file-sd:`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Desk;
use crate::TSDB;
use crate::support::names;

/// Returns what the only scraper is told, as a target and its own labels in each line.
fn scraped(desk: &Desk) -> BTreeSet<String> {
    let groups = desk.server.get(&format!("{TSDB}/consumers/one?format=prometheus")).json();
    let line = |group: &Value| {
        let mut labels = group["labels"].as_object().unwrap().clone();
        labels.retain(|name, _| !name.starts_with("__meta_allot_"));
        format!("{} {}", group["targets"][0].as_str().unwrap(), Value::from(labels))
    };
    groups.as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_scraper_is_told_what_the_file_says() {
    let desk = Desk::new();
    desk.server.put(TSDB, json!({"fanout": 1, "consumers": "one"})).ok();
    let sync = |file: &str| desk.save("t", file).sync("--producers file-sd:t").ok();
    let first = "- {targets: [a:1, 'http://b/?x=1&y=2', 'http://b/?x=2'], labels: {module: icmp, v: 1.10}}\n";
    let second = "- {targets: [a:1], labels: {__param_module: http, zone: z, empty: ''}}\n";
    sync(first);
    let ids = names(&desk.members("producers"));
    sync(&[second, first, first].concat());
    let expected = [
        r#"a:1 {"__param_module":"http","zone":"z"}"#,
        r#"a:1 {"module":"icmp","v":"1.10"}"#,
        r#"http://b/?x=1&y=2 {"module":"icmp","v":"1.10"}"#,
        r#"http://b/?x=2 {"module":"icmp","v":"1.10"}"#,
    ];
    assert_eq!(scraped(&desk), expected.map(String::from).into());
    assert_eq!(desk.members("producers")["a:1"]["labels"]["module"], "icmp");
    assert!(sync(&[first, second].concat()).starts_with("No changes"));

    let producers =
        |field: &str| ["a:1", "a:1@2"].map(|id| desk.members("producers")[id][field].take());
    sync(
        &[first, second]
            .concat()
            .replace("labels: {", "labels: {env: live, ")
            .replace("zone: z,", ""),
    );
    assert_eq!(producers("labels").map(|it| it["module"] == "icmp"), [true, false]);
    assert_eq!(producers("zone"), [Value::Null, Value::Null]);

    sync(&first.replace(", v: 1.10", ""));
    assert_eq!(names(&desk.members("producers")), ids);
    assert!(scraped(&desk).contains(r#"a:1 {"module":"icmp"}"#));
    desk.save("t", "[{targets: [a:1], labels: {a.b: c}}]")
        .sync("--producers file-sd:t")
        .exits(1)
        .says("`a:1`: the label `a.b`");
}

#[test]
fn a_consumer_in_two_groups_is_one() {
    let desk = Desk::new();
    let file = "[{targets: [a, b], labels: {job: x, a.b: c}}, {targets: [a], labels: {job: y, weight: 2}}]";
    desk.save("t", file).sync("--fanout 1 --consumers file-sd:t").exits(0).says("`job` of `a`");
    let a = json!({"weight": 2, "labels": {"a_b": "c", "weight": "2"}});
    assert_eq!(
        desk.members("consumers"),
        json!({"a": a, "b": {"labels": {"a_b": "c", "job": "x"}}})
    );
}

#[test]
fn targets_keep_what_the_strategy_can_use() {
    let desk = Desk::new();
    desk.server.put(TSDB, json!({"fanout": 1, "consumers": "one"})).ok();
    desk.save("t", "- targets: ['[::1]:2']\n  labels: {zone: 2, weight: '3'}");
    desk.sync("--producers file-sd:t").ok();
    let labels = json!({"zone": "2", "weight": "3"});
    assert_eq!(
        desk.members("producers")["[::1]:2"],
        json!({"zone": "2", "weight": 3, "labels": labels})
    );
    let hashed = json!({"fanout": 1, "strategy": "hash", "consumers": "one"});
    desk.server.put(&format!("{TSDB}?allow=mass_removal"), hashed).ok();
    desk.sync("--producers file-sd:t").ok();
    assert_eq!(desk.members("producers")["[::1]:2"], json!({"labels": labels}));
}
