//! Host lists as people keep them: ranges, comments, and slips that still make a pool.

use serde_json::{Value, json};

use crate::support::{Database, Server, names, run};
use crate::{TABLE, TSDB};

fn producers(server: &Server, yaml: &str) -> String {
    names(&server.post("/v1/plan", format!("consumers: a b c\nproducers: {yaml}")).json()["assignments"]).join(" ")
}

fn codes(written: &Value) -> Vec<&str> {
    written["warnings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|warning| warning["code"].as_str().unwrap())
        .collect()
}

#[test]
fn ranges_expand_and_comments_are_skipped() {
    let server = Server::new(&[]);
    assert_eq!(producers(&server, "web[01:20]").split(' ').count(), 20);
    for (written, meant) in [
        ("web[08:10]", "web08 web09 web10"),
        ("n[1-3,7],m", "m n1 n2 n3 n7"),
        ("n[09-10].x", "n09.x n10.x"),
        ("r[a:b]-n[:4:3]", "ra-n0 ra-n3 rb-n0 rb-n3"),
        ("\n- n[1,3]\n- id: m[1:2]\n- m1", "m1 m2 n1 n3"),
        (
            "'[::1]:80 [2001:db8::1] [1:2:3:4:5:6:7:8] web[0]'",
            "[1:2:3:4:5:6:7:8] [2001:db8::1] [::1]:80 web[0]",
        ),
        ("{'web[1:2]': }", "web[1:2]"),
        ("|\n  # rack 1\n  p # old\n  q,r\n  #s\n", "p q r"),
        (">\n  p # old\n  q\n", "p q"),
        ("'p # old\n  q'", "p q"),
    ] {
        assert_eq!(producers(&server, written), meant);
    }
    server.put(TSDB, "{consumers: [{id: 'db[1:2]', zone: x}, {id: 'db[3-4]', zone: y}]}").ok();
    assert_eq!(server.get(TSDB).json()["consumers"]["db4"], json!({"zone": "y"}));
}

#[test]
fn a_range_is_checked_before_it_is_expanded() {
    let server = Server::new(&[]);
    let long = format!("{}[1:999999]", "x".repeat(200));
    for (written, status, code, cure) in [
        ("n[1:99999999999999999999999]", 422, "limit_exceeded", "1000000 members"),
        ("n[1:9999][1:9999][1:9999][1:9999][1:9999]", 422, "limit_exceeded", "1000000 members"),
        ("n[1:999999] n[1:999999]", 422, "limit_exceeded", "1000000 members"),
        (&long, 422, "limit_exceeded", "64 MiB"),
        ("n[20:01]", 422, "invalid_value", "runs backwards"),
        ("n[1:2:0]", 422, "invalid_value", "step of 0"),
        ("{'n[1,2]': }", 422, "invalid_value", "write the members as a list"),
        ("[n[1:2], m]", 400, "unreadable_body", "a range needs quotes"),
    ] {
        let answer = server.post("/v1/plan", format!("consumers: a b c\nproducers: {written}"));
        assert!(answer.detail(status, code).contains(cure), "{written}");
    }
}

#[test]
fn a_slip_that_still_makes_a_pool_gets_a_warning_that_names_it() {
    let server = Server::new(&[]);
    let zones = |a, b| format!("consumers: {{a: {{zone: {a}}}, b: {{zone: {b}}}}}");
    let addresses = |a, b| format!("consumers: {{a: {{address: '{a}'}}, b: {{address: '{b}'}}}}");
    let dry_run = |body: &str| {
        server.put(&format!("{TSDB}?dry_run=true"), format!("fanout: 1\n{body}")).json()
    };
    for (body, code, named) in [
        ("consumers: {'web[01:20]': }", "range_in_key", r#"- {id: "web[01:20]"}"#),
        ("consumers: n1 slots=8", "not_a_host", "`slots=8`"),
        ("consumers: |\n  [web]\n  n1", "not_a_host", "`[web]`"),
        ("consumers:\n  a:\n  weight:", "not_a_host", "`weight`"),
        ("consumers: |\n  a\n  spread: zone", "not_a_host", "`spread:`"),
        ("consumers: n[1-3", "not_a_host", "`n[1-3`"),
        ("consumers: a\nproducers: None", "not_a_host", "`None`"),
        ("consumers: a\nproducers: web1 WEB1.example.test", "similar_ids", "`web1` and `WEB1."),
        ("consumers: a b\nproducers: a b", "producer_is_consumer", "`a`, `b`"),
        (&addresses("t1.example:42", "T1.example.:42"), "same_endpoint", "`t1.example:42` and `T1"),
        (&addresses("http://t1/", "http://t1:80"), "same_endpoint", "`http://t1:80`"),
        (&addresses("[::1]:1", "[0::01]:1"), "same_endpoint", "`[0::01]:1`"),
        (&zones("east", "East"), "similar_zones", "`East` and `east`"),
        (&zones("east", "eats"), "similar_zones", "`east` and `eats`"),
        (&zones("rack-1", "rack_01"), "similar_zones", "`rack-1` and `rack_01`"),
    ] {
        let written = dry_run(body);
        assert_eq!(codes(&written), [code], "{body}");
        assert!(written["warnings"][0]["detail"].as_str().unwrap().contains(named), "{written}");
    }
    for sound in [
        zones("us-east-1a", "us-east-1b"),
        zones("east", "west"),
        zones("racka", "rackb"),
        zones("rack-1000", "rack-2000"),
        addresses("http://t1/A", "http://t1/a"),
        "consumers: '[fe80::1%eth0]:80 db[0] 10 10.0.0.1'".to_owned(),
    ] {
        assert_eq!(codes(&dry_run(&sound)), [""; 0], "{sound}");
    }

    let slip = "consumers: a b c slots=8";
    assert!((0..2).all(|_| codes(&server.put(TSDB, slip).json()) == ["not_a_host"]));
    assert_eq!(codes(&server.patch(TSDB, json!({"fanout": 2})).json()), [""; 0]);
    assert_eq!(
        codes(&server.patch(TSDB, json!({"producers": {"w[1:2]": {}}})).json()),
        ["range_in_key"]
    );
}

#[test]
fn another_tools_file_is_said_to_be_no_pool_and_its_tags_are_not_dropped() {
    let server = Server::new(&[]);
    for (body, kind) in [
        ("all:\n  children:\n    web:\n      hosts: {a: }", "Ansible inventory"),
        (r#"{"_meta": {"hostvars": {}}, "consumers": {"hosts": ["a"]}}"#, "Ansible inventory"),
        ("[consumers]\na\nb", "Ansible inventory"),
        (r#"{"consumers": {"sensitive": false, "type": "string", "value": "a"}}"#, "Terraform"),
        (r#"[{"targets": ["a:1"], "labels": {}}]"#, "file_sd"),
        ("ungrouped: {}", "no pool document; one needs `consumers`"),
        ("a\nb\nc", "no pool document; one needs `consumers`"),
        ("consumers: {a: {address: !Ref Other}}", "line 1: allot cannot evaluate the tag `!Ref`"),
        ("consumers: !Split [a, b, c]", "`!Split`"),
    ] {
        let answer = server.put(TSDB, body);
        assert!(answer.status >= 400 && answer.text().contains(kind), "{body}: {}", answer.text());
    }
    server.put(TSDB, "consumers: !!seq [!!str 1, !unsafe b, ! c]").ok();
}

#[test]
fn a_clash_with_an_enrolment_says_how_to_end_it() {
    let server = Server::new(&[]);
    server.put(TSDB, "consumers: a b c").ok();
    server.put(&format!("{TSDB}/producers/WEB3"), "").ok();
    let detail =
        server.put(TSDB, "{consumers: a b c, producers: web3}").detail(422, "conflicting_members");
    assert!(detail.contains("`WEB3` is an enrolment") && detail.contains("DELETE"), "{detail}");
}

#[test]
fn an_adopted_list_that_is_not_kept_shows_as_a_change() {
    let (server, file) = (Server::new(&[]), tempfile::NamedTempFile::new().unwrap());
    let pool = "{fanout: 2, consumers: {a: {zone: x}, b: {zone: x}, c: {zone: y}}, producers: p q, adopt: {p: a b, q: c b}}";
    let dry = server.put(&format!("{TSDB}?dry_run=true"), pool).json();
    assert_eq!(
        (&dry["changes"]["producers_changed"], &dry["changes"]["moves"]),
        (&json!(["p"]), &json!(1))
    );
    std::fs::write(&file, pool).unwrap();
    let output =
        run(server.command(&["apply", "tsdb"]).arg(file.path())).says("`spread: none`").ok();
    assert!(
        output.contains("~ p         a,b     a,c\n") && output.contains("1 list changed, 1 move."),
        "{output}"
    );
}

#[test]
fn an_address_with_a_query_is_stored_whole() {
    let (database, address) = (Database::sqlite(), "http://t1:8086/write?db=m&rp=x");
    let server = Server::on(&database);
    server.put(TSDB, "{fanout: 1, consumers: a, producers: p}").ok();
    for address in [address, "t1:8086"] {
        server.patch(TSDB, json!({"consumers": {"a": {"address": address}}})).ok();
    }
    run(&mut database.command("verify")).ok();
    let list = Server::on(&database).get(&format!("{TABLE}/p?format=env&version=2")).text();
    assert_eq!(list, format!("ALLOT_CONSUMERS='{address}'\nALLOT_PRIMARY='{address}'\n"));
}
