//! Documents as people and their tools write them.

use serde_json::json;

use crate::TSDB;
use crate::support::{Server, names};

const CLEAN: &str = r#"
fanout: 2
consumers:
  "7": {zone: "1", weight: 2}
  "no": {zone: "1", weight: 2}
  узел: {zone: 東京, address: "h:1"}
producers: ["010", "1.10", वेब्]
"#;

#[test]
fn every_spelling_of_one_pool_is_the_same_pool() {
    let server = Server::new(&[]);
    server.put(TSDB, CLEAN).ok();
    let canonical = server.get(TSDB).text();
    let utf16: Vec<_> =
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        canonical.clone(),
        format!("\u{feff}{}", canonical.replace(',', ",\r\n\t").replace("東", "\\u6771")),
        format!("\u{feff}# saved on Windows\n---{CLEAN}...\n").replace('\n', "  \r\n"),
        format!("---{CLEAN}---\n"),
        format!("{CLEAN}strategy: BALANCED\nrebalance: ''\nspread: ' Zone '\nunlisted: ~\nadopt: []\nfanout: 2"),
        "FanOut: 2.0\nproducers: 1.10, वेब् 010,,010\nconsumers:\n  7: &big {zone: 1, weight: '2.000'}\n  \
         no: {<<: *big, address: no}\n  узел: {<<: [*big], zone: 東京, weight: , address: ' h:1 '}"
            .to_owned(),
        r#"{"fanout": "2", "adopt": {}, "producers": [{"id": "010"}, 1.10, "वेब्", "", null], "consumers": [
            {"id": 7, "zone": 1, "weight": 2e0, "address": null}, {"id": "7", "zone": "1", "weight": "2"},
            {"id": "no", "zone": 1, "weight": 2}, {"id": "узел", "zone": "東京", "address": "h:1", "weight": []}]}"#
            .to_owned(),
    ];
    for body in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        let form = server.with("content-type", "application/x-www-form-urlencoded");
        let answer = form.try_send("PUT", TSDB, &body).unwrap().json();
        assert_eq!(answer["changed"], false, "{}", String::from_utf8_lossy(&body));
    }
    assert_eq!(names(&server.get(TSDB).json()["producers"]), ["010", "1.10", "वेब्"]);
}

#[test]
fn a_refusal_names_the_field_and_the_cure() {
    let server = Server::new(&[]);
    for (document, code, field, cure) in [
        ("fanuot: 2", "unknown_field", "fanuot", "did you mean `fanout`?"),
        (
            "consumers: {a: {wieght: 2}}",
            "unknown_field",
            "consumers.a.wieght",
            "did you mean `weight`?",
        ),
        ("strategy: random", "invalid_value", "strategy", "balanced, hash, rotation"),
        ("fanout: 2.5", "invalid_value", "fanout", "a whole number"),
        ("{fanout: 1, fanout: 2}", "invalid_value", "fanout", "keep one"),
        ("fanout: 257", "limit_exceeded", "fanout", "1 to 256"),
        (
            "consumers: {a: {weight: 0.0005}}",
            "invalid_value",
            "consumers.a.weight",
            "three decimals",
        ),
        ("consumers: {a: {weight: 0.0001}}", "invalid_value", "consumers.a.weight", "to 0.001"),
        ("consumers: {a: {weight: -1}}", "limit_exceeded", "consumers.a.weight", "0 to 1000000"),
        ("consumers: {a: {weight: nan}}", "limit_exceeded", "consumers.a.weight", "0 to 1000000"),
        ("consumers: {a: 'h:1'}", "invalid_value", "consumers.a", "address, weight, zone"),
        ("consumers: [a, {zone: x}]", "invalid_value", "consumers[1].id", "needs an `id`"),
        ("consumers: [a, 'b;reboot']", "invalid_value", "consumers[1]", "holds ';'"),
        (
            "consumers: {a: {address: -rf}}",
            "invalid_value",
            "consumers.a.address",
            "must start with",
        ),
        (r#"consumers: {a: {zone: "x\ny"}}"#, "invalid_value", "consumers.a.zone", "printable"),
        (
            r#"{"consumers": {"a": {}, "a": {"weight": 2}}}"#,
            "conflicting_members",
            "consumers.a",
            "keep one",
        ),
        ("consumers: a b c A", "conflicting_members", "consumers.a", "letter case"),
        ("{consumers: a b c, producers: p p.}", "conflicting_members", "producers.p.", "final dot"),
        (
            "{consumers: a b c, producers: é e\u{301}}",
            "conflicting_members",
            "producers.é",
            "Unicode form",
        ),
        (
            "consumers: {a: , b: , c: {address: a}}",
            "conflicting_members",
            "consumers.c.address",
            "same address",
        ),
        (
            "consumers: {a: {zone: x}, b: , c: }",
            "invalid_value",
            "consumers.b.zone",
            "`spread: none`",
        ),
        (
            "consumers: {a: , b: , c: {weight: 0}}",
            "too_few_consumers",
            "consumers",
            "lower the fanout",
        ),
        (
            "{strategy: rotation, consumers: {a: , b: , c: {weight: 2}}}",
            "invalid_value",
            "consumers.c.weight",
            "`balanced`",
        ),
    ] {
        let problem = server.put(TSDB, document).problem(422, code);
        assert_eq!(problem["field"], field, "{document}");
        assert!(problem["detail"].as_str().unwrap().contains(cure), "{problem}");
    }
}

#[test]
fn unreadable_text_is_refused_with_its_line() {
    let server = Server::new(&[]);
    for (body, cure) in [
        (&b"fanout: 2\nconsumers:\n\t- a"[..], "line 3"),
        (b"{\"fanout\": 2,\n\"consumers\": [\"a\"", "line 2"),
        (b"fanout: 1\n---\nfanout: 2", "one pool to a file"),
        (b"fanout: {{ k }}", "render any `{{ template }}`"),
        (b"consumers: &a [*a]", "line 1"),
        (b"consumers: [caf\xe9]", "save it as UTF-8"),
    ] {
        let detail = server.try_send("PUT", TSDB, body).unwrap().detail(400, "unreadable_body");
        assert!(detail.contains(cure), "{detail}");
    }
    assert_eq!(server.get("/v1/pools").json(), json!({"pools": {}}));
}
