//! Labels: where they show, what they select, and that they change no list.

use serde_json::{Value, json};

use crate::support::{Server, names, run};
use crate::{TABLE, TSDB};

const RACKS: &str = "
consumers: [{id: 'db[1:6]', labels: {rack: r1, tier: 010}}, {id: db5, labels: {rack: r3}}, {id: db6, labels: {rack: r3}}]
producers: ['web[01:30]', {id: web07, labels: {team: '<b>ops</b>'}}]
";

fn with_racks() -> Server {
    let server = Server::new(&[]);
    server.put(TSDB, RACKS).ok();
    server
}

fn drained(server: &Server) -> Vec<String> {
    let report = server.get(&format!("{TSDB}/report")).json();
    let consumers = &report["consumers"];
    names(consumers).into_iter().filter(|id| consumers[id]["drained"] == true).collect()
}

#[test]
fn they_are_text_and_show_everywhere() {
    let server = with_racks();
    let document = server.get(TSDB).json();
    assert_eq!(document["consumers"]["db5"], json!({"labels": {"rack": "r3", "tier": "010"}}));
    assert_eq!(server.put(TSDB, &document).json()["changed"], false);
    let roster = server.get(&format!("{TSDB}/producers")).json();
    assert_eq!(roster["producers"]["web07"]["labels"], json!({"team": "<b>ops</b>"}));

    let show = |id| run(&mut server.command(&["show", "tsdb", id])).ok();
    assert!(show("db5").contains("rack=r3, tier=010") && show("web07").contains("team=<b>ops</b>"));
    let page = |path: &str| server.get(&format!("/pools/tsdb{path}")).ok().text();
    assert!(
        page("/producers/web07").contains("team=&lt;b&gt;ops")
            && page("/consumers/db5").contains("rack=r3")
    );
    assert!(page("?producer=RACK%3Dr3").contains("Matching consumers <small>2<"));

    let primary = &names(&server.get(&format!("{TABLE}/web07")).json()["consumers"])[0];
    let targets = server.get(&format!("{TSDB}/consumers/{primary}?format=prometheus")).json();
    let target = targets.as_array().unwrap().iter().find(|it| it["targets"][0] == "web07").unwrap();
    assert_eq!(target["labels"]["team"], "<b>ops</b>");
}

#[test]
fn patches_and_enrolments_change_them_one_by_one() {
    let server = with_racks();
    let patch =
        |labels: Value| server.patch(TSDB, json!({"consumers": {"db1": {"labels": labels}}}));
    let written = patch(json!({"tier": null, "owner": "me"})).json();
    assert_eq!(written["consumers"]["db1"]["labels"]["to"], json!({"owner": "me", "rack": "r1"}));
    patch(Value::Null).ok();
    assert_eq!(server.get(TSDB).json()["consumers"]["db1"], json!({}));
    for bad in [
        json!({"rack": ""}),
        json!({"__address__": "x"}),
        json!({"__meta_allot_rank": "1"}),
        json!({"a-b": 1}),
        json!({"a": [1]}),
        json!({"a": "x\ny"}),
        json!("r3"),
    ] {
        patch(bad).problem(422, "invalid_value");
    }
    let many =
        |count, bytes| Value::from_iter((0..count).map(|n| (format!("l{n}"), "x".repeat(bytes))));
    for too_much in [many(33, 1), many(1, 256), many(9, 250)] {
        patch(too_much).problem(422, "limit_exceeded");
    }

    let guest = format!("{TSDB}/producers/guest");
    let order = json!({"labels": {"__metrics_path__": "/admin"}});
    server.put(&guest, order).problem(422, "invalid_value");
    run(&mut server.command(&[
        "fetch",
        "tsdb",
        "guest",
        "--enroll",
        "--label",
        "a=1",
        "--label=b=x=y",
    ]))
    .ok();
    server.put(&guest, "{zone: z, labels: {a: null, b: '', c: 3}}").ok();
    assert_eq!(server.get(&guest).json()["labels"], json!({"b": "x=y", "c": "3"}));
    server.put(&guest, json!({"labels": many(31, 1)})).problem(422, "limit_exceeded");
    server.put(&guest, "{pin: db1}").problem(422, "unknown_field");
}

#[test]
fn changing_one_changes_no_answer_even_where_a_rebalance_is_due() {
    for setting in [json!({"rebalance": "always"}), json!({"tolerance": "10%"})] {
        let server = Server::new(&[]);
        server
            .put(TSDB, json!({"fanout": 1, "consumers": "db[1:3]", "producers": "web[1:9]"}))
            .ok();
        server.put(&format!("{TSDB}/producers/guest"), "").ok();
        // A rollback to the time of a drain leaves even such a pool with uneven lists.
        server.patch(TSDB, &setting).ok();
        server.put(&format!("{TSDB}/consumers/db2/drain"), "").ok();
        let (drained, labels) = (server.get(TSDB).version(), json!({"labels": {"rack": "r9"}}));
        server.delete(&format!("{TSDB}/consumers/db2/drain")).ok();
        server.post(&format!("{TSDB}/rollback?to={drained}"), "").ok();

        let lists = server.get(TABLE).body;
        assert_eq!(server.status()["healthy"], false);
        server
            .patch(TSDB, json!({"consumers": {"db1": labels}, "producers": {"web1": labels}}))
            .ok();
        server.put(&format!("{TSDB}/producers/guest"), labels).ok();
        assert_eq!(server.get(TABLE).body, lists);
    }
}

#[test]
fn a_drain_takes_a_label_or_ranges() {
    let server = with_racks();
    let (lists, allot) = (server.get(TABLE).body, |line: &str| {
        run(&mut server.command(&Vec::from_iter(line.split(' '))))
    });
    allot("drain tsdb --label rack=r3").ok();
    assert_eq!(drained(&server), ["db5", "db6"]);
    server.delete(&format!("{TSDB}/drain?label=rack=r3")).ok();
    assert_eq!(server.get(TABLE).body, lists);
    allot("drain tsdb --label rack=r4").exits(1).says("label_not_found");
    allot("drain tsdb --label rack").exits(2).says("NAME=VALUE");
    allot("drain tsdb --label tier=010").exits(1).says("too_few_consumers");

    allot("drain tsdb db[1,3],db4").ok();
    allot("undrain tsdb db[3:4]").ok();
    assert_eq!(drained(&server), ["db1"]);
    allot("drain tsdb db[6:7]").exits(1).says("no consumer `db7`");
    for query in ["consumers=db[1:99999]", "consumers=db2,,db3", "consumers=db2&label=rack=r1"] {
        server.put(&format!("{TSDB}/drain?{query}"), "").problem(400, "invalid_parameter");
    }
}

#[test]
fn a_patch_keeps_the_other_fields_of_an_enrolled_producer() {
    let (server, guest) = (with_racks(), format!("{TSDB}/producers/guest"));
    let fields = json!({"weight": 5, "address": "192.0.2.1:9100", "labels": {"env": "prod"}});
    server.put(&guest, fields).ok();
    server.post(&format!("{TSDB}/rebalance"), "").ok();
    let lists = server.get(TABLE).body;
    server.patch(TSDB, json!({"producers": {"guest": {"labels": {"rack": "r3"}}}})).ok();
    assert_eq!(
        server.get(TSDB).json()["producers"]["guest"],
        json!({"weight": 5, "address": "192.0.2.1:9100", "labels": {"env": "prod", "rack": "r3"}})
    );
    assert_eq!(server.get(TABLE).body, lists);
}
