//! Producers that add themselves.

use serde_json::json;

use crate::support::{Answer, Database, Server, pool, read_answer};
use crate::{TABLE, TSDB};

on_both_databases!(simultaneous_enrolments_share_generations);

fn simultaneous_enrolments_share_generations(database: Database) {
    let server = Server::on(&database);
    server.put(TSDB, pool(700, 100)).ok();
    let ids: Vec<_> =
        (0..200).map(|n| if n == 99 { "WEB-1".to_owned() } else { format!("new-{n}") }).collect();
    let requests: Vec<_> =
        ids.iter().map(|id| server.begin(&format!("PUT {TSDB}/producers/{id}"), &[])).collect();
    let answers: Vec<Answer> = requests.iter().map(read_answer).collect();
    let table = server.get(TABLE).ok();
    assert!(table.version() < 100, "{} generations", table.version());
    let table = table.json();
    for (id, answer) in ids.iter().zip(answers) {
        match id.as_str() {
            "WEB-1" => drop(answer.problem(422, "conflicting_members")),
            _ => assert_eq!(answer.json(), table["assignments"][id]),
        }
    }
    let report = server.get(&format!("{TSDB}/report")).json();
    assert!(
        report["consumers"]
            .as_object()
            .unwrap()
            .values()
            .all(|row| row["load"] == 26 || row["load"] == 27)
    );
}

#[test]
fn an_enrolment_outlives_the_document_until_it_is_undone_or_listed() {
    let server = Server::new(&[]);
    server.put(TSDB, pool(4, 4)).ok();
    let guest = format!("{TSDB}/producers/web-5");
    let source =
        || server.get(&format!("{TSDB}/producers")).json()["producers"]["web-5"]["source"].clone();
    let dry = server.put(&format!("{guest}?dry_run=true&format=env"), "").ok();
    assert_eq!((dry.version(), source()), (1, json!(null)));
    server.put(&guest, json!({"zones": "a"})).problem(422, "unknown_field");

    let list = server.put(&format!("{guest}?format=env"), "{}").ok();
    assert_eq!((list.version(), list.header("etag"), &list.body), (2, None, &dry.body));
    assert_eq!((server.put(&guest, "").version(), source()), (2, json!("enrolled")));
    assert_eq!(server.put(TSDB, pool(4, 4)).json()["changed"], false);
    server.put(TSDB, pool(3, 4)).ok();
    server.patch(TSDB, json!({"producers": {"WEB-5": {}}})).problem(422, "conflicting_members");

    server.put(TSDB, pool(5, 4)).ok();
    assert_eq!(source(), "listed");
    assert_eq!(server.get(&format!("{TABLE}/web-5?format=env")).body, list.body);
    server.delete(&guest).problem(409, "producer_listed");
    server.put(TSDB, pool(4, 4)).ok();
    assert_eq!(source(), json!(null));

    server.put(&guest, "").ok();
    assert_eq!(server.delete(&guest).json()["changes"]["producers_removed"], json!(["web-5"]));
    assert_eq!(server.delete(&guest).json()["changed"], false);
}
