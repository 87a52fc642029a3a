//! Generations, differences, rollback and retirement.

use serde_json::json;

use crate::support::{Database, Server, names, pool, run};
use crate::{TABLE, TSDB};

on_both_databases!(generations_form_a_chain, a_retired_pool_keeps_its_history);

fn generations_form_a_chain(database: Database) {
    let server = Server::on(&database);
    server.put(TSDB, pool(20, 4)).ok();
    for n in 5..=8 {
        server
            .patch(
                &format!("{TSDB}?reason=it%27s+%22n%C2%B0{n}%22"),
                json!({"consumers": {format!("db-{n}"): {}}}),
            )
            .ok();
    }
    let page = |query: &str| {
        server.get(&format!("{TSDB}/generations{query}")).json()["generations"]
            .as_array()
            .unwrap()
            .clone()
    };
    let all = page("");
    assert!(
        all.iter().map(|generation| generation["version"].as_u64().unwrap()).eq([5, 4, 3, 2, 1])
    );
    assert!(all.windows(2).all(|pair| pair[0]["parent_digest"] == pair[1]["digest"]));
    assert_eq!((&all[4]["parent_digest"], &all[4]["reason"]), (&json!(null), &json!(null)));
    assert_eq!(page("?limit=2&before=4"), all[2..4]);
    assert_eq!(server.get(&format!("{TSDB}/generations/5")).json(), all[0]);
    for (field, value) in [
        ("actor", "anonymous"),
        ("action", "patch"),
        ("reason", "it's \"n°8\""),
        ("planner", "allot/3"),
    ] {
        assert_eq!(all[0][field], value);
    }
    assert_eq!(all[0]["changes"]["consumers_added"], json!(["db-8"]));
}

fn a_retired_pool_keeps_its_history(database: Database) {
    let server = Server::on(&database);
    server.put(TSDB, pool(5, 3)).ok();
    server.put(&format!("{TSDB}/producers/guest"), "").ok();
    let table = server.get(TABLE).ok().body;
    let retire = || server.delete(&format!("{TSDB}?allow=mass_removal")).json();
    assert_eq!((&retire()["version"], &retire()["changed"]), (&json!(3), &json!(false)));

    let restarted = Server::on(&database);
    for server in [&server, &restarted] {
        assert!(server.get(TABLE).detail(404, "pool_not_found").contains("retired in version 3"));
        server.put(&format!("{TSDB}/producers/guest"), "").problem(404, "pool_not_found");
        assert_eq!(server.get(&format!("{TABLE}?version=2")).ok().body, table);
        assert_eq!(server.get(&format!("{TSDB}/generations/3")).json()["action"], "retire");
        assert_eq!(server.get("/v1/pools").json(), json!({"pools": {}}));
    }
    server.put(&format!("{TSDB}?if_version=0"), pool(5, 3)).problem(412, "precondition_failed");
    assert_eq!(server.put(TSDB, pool(5, 3)).version(), 4);
    restarted.get(&format!("{TABLE}/web-1")).ok();
    restarted.get(&format!("{TABLE}/guest")).problem(404, "producer_not_found");
    run(&mut database.command("verify")).ok();
}

#[test]
fn a_diff_shows_each_changed_list_before_and_after() {
    let server = Server::example();
    let written = server
        .patch(
            TSDB,
            json!({"consumers": {"tsdb-03": null}, "producers": {"a": {}, "web-03": null}}),
        )
        .json();
    let diff = server.get(&format!("{TSDB}/diff")).json();
    assert_eq!(
        (&diff["from"], &diff["to"], &diff["changes"]),
        (&json!(1), &json!(2), &written["changes"])
    );
    let changed = names(&written["changes"]["producers_changed"]);
    assert_eq!(names(&diff["lists"]), changed);
    for (side, version) in [("before", 1), ("after", 2)] {
        assert_eq!(
            diff["lists"][&changed[0]][side],
            server.get(&format!("{TABLE}/{}?version={version}", changed[0])).json()
        );
    }
    assert_eq!(
        server.get(&format!("{TSDB}/diff?format=lines")).text(),
        format!("a\n{}\n", changed.join("\n"))
    );
    assert_eq!(server.get(&format!("{TSDB}/diff?from=2&to=2&format=lines")).ok().text(), "");
    assert_eq!(
        server.get(&format!("{TSDB}/diff?from=2&to=1")).json()["changes"]["consumers_added"],
        json!(["tsdb-03"])
    );
}

#[test]
fn a_rollback_gives_exactly_the_old_lists_and_respects_enrolment() {
    for strategy in ["balanced", "hash", "rotation"] {
        let server = Server::new(&[]);
        let mut document = pool(30, 5);
        (document["strategy"], document["rebalance"]) = (strategy.into(), "always".into());
        server.put(TSDB, document).ok();
        server.put(&format!("{TSDB}/producers/left"), "").ok();
        let (old_document, old) =
            (server.get(TSDB).body, server.get(TABLE).json()["assignments"].clone());
        server.delete(&format!("{TSDB}/producers/left")).ok();
        server.patch(TSDB, json!({"consumers": {"db-1": null, "db-6": {}, "db-7": {}}, "producers": {"listed": {}}})).ok();
        let newcomer =
            names(&server.put(&format!("{TSDB}/producers/came"), "").json()["consumers"]);

        assert_eq!(server.post(&format!("{TSDB}/rollback?to=2"), "").version(), 6);
        assert_eq!(server.get(TSDB).body, old_document);
        let mut lists = server.get(TABLE).json()["assignments"].clone();
        let mended = names(&lists.as_object_mut().unwrap().remove("came").unwrap()["consumers"]);
        lists["left"] = old["left"].clone();
        assert_eq!(lists, old, "{strategy}");
        let still_there = newcomer.iter().filter(|id| id.as_str() < "db-6");
        assert!(
            strategy == "hash" || still_there.into_iter().all(|id| mended.contains(id)),
            "{newcomer:?} to {mended:?}"
        );
        assert_eq!(server.get(&format!("{TSDB}/producers")).json()["producers"].get("left"), None);
        assert_eq!(server.post(&format!("{TSDB}/rollback?to=2"), "").json()["changed"], false);
    }
}

#[test]
fn a_rollback_keeps_a_producer_that_was_enrolled_then_and_is_listed_now() {
    let server = Server::example();
    let list = server.put(&format!("{TSDB}/producers/guest"), "").ok().body;
    server.patch(TSDB, json!({"producers": {"guest": {}}})).ok();
    assert_eq!(server.post(&format!("{TSDB}/rollback?to=2"), "").version(), 4);
    assert_eq!(server.get(&format!("{TABLE}/guest")).ok().body, list);
    assert_eq!(
        server.get(&format!("{TSDB}/producers")).json()["producers"]["guest"]["source"],
        "enrolled"
    );
}

#[test]
fn undoing_a_retirement_brings_its_enrolments_back() {
    let server = Server::example();
    let list = server.put(&format!("{TSDB}/producers/guest"), "").ok().body;
    let warning = &server.delete(&format!("{TSDB}?allow=mass_removal")).json()["warnings"][0];
    assert_eq!(warning["code"], "enrolments_ended");
    server.post(&format!("{TSDB}/rollback?to=2"), "").ok();
    assert_eq!(server.get(&format!("{TABLE}/guest")).ok().body, list);
}
