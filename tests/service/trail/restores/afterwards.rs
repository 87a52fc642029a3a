//! What the history, the check-ins and the watchers make of a restore.

use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};

use super::{assert_restored, drop_tables, readdress, with_version_1};
use crate::support::{
    Background, Database, Server, allot, eventually, free_port, names, pool, run,
};
use crate::{TABLE, TSDB};

#[test]
fn a_pool_that_the_backup_lacks_does_not_start_from_1_again() {
    let (source, database) = (Database::sqlite(), Database::sqlite());
    Server::on(&source).put("/v1/pools/other", pool(1, 3)).ok();
    database.import(&source.export()).ok();
    let server = Server::on(&database);
    let first = server.put(&format!("{TSDB}?if_version=0"), pool(20, 4)).ok().version();
    server.get(&format!("{TABLE}?version=1")).problem(410, "version_lost");
    assert_eq!((readdress(&server), server.status().get("restored")), (first + 1, None));
    assert!(run(&mut server.command(&["history", "tsdb"])).ok().contains("restore to 0"));
    run(&mut database.command("verify")).ok();
}

#[test]
fn the_history_and_the_page_step_over_the_gap() {
    let database = Database::sqlite();
    let server = with_version_1(&database);
    server.put("/v1/pools/retired", pool(3, 3)).ok();
    server.put("/v1/pools/retired/producers/guest", "").ok();
    server.delete("/v1/pools/retired?allow=mass_removal").ok();
    readdress(&server);
    run(&mut database.command("restored")).ok();
    let newest = assert_restored(&server, &database, 2, 3);
    let restore = newest - 1;
    // A replica that starts from a later checkpoint must know of the gap too.
    for _ in 0..3 {
        readdress(&server);
    }
    for server in [&server, &Server::on(&database)] {
        let versions = |query: &str| {
            let page = server.get(&format!("{TSDB}/generations?version={newest}&{query}")).json();
            Value::from_iter(
                page["generations"].as_array().unwrap().iter().map(|it| it["version"].clone()),
            )
        };
        assert_eq!(versions("fold=true"), json!([newest, restore, 2, 1]));
        assert_eq!(versions("before=500"), json!([2, 1]));
        assert_eq!(versions("action=restore"), json!([restore]));
        assert_eq!(versions("producer=web-1&action=restore"), json!([]));
        let time = server.get(&format!("{TSDB}/generations/{restore}")).json()["created_at"].take();
        let time = time.as_str().unwrap();
        assert_eq!(versions(&format!("since={time}")), json!([newest, restore]));
        assert_eq!(server.get(&format!("{TABLE}?at={time}")).ok().version(), restore);
        assert_eq!(server.get(&format!("{TSDB}/diff?to={restore}")).json()["from"], 2);
        assert!(
            server
                .get(&format!("/pools/tsdb/history/{restore}"))
                .ok()
                .text()
                .contains("restore to 2")
        );
        assert!(
            server.get("/pools/tsdb?version=2").ok().text().contains(&format!("version={restore}"))
        );
    }
    server.get("/v1/pools/retired").problem(404, "pool_not_found");
    server.post("/v1/pools/retired/rollback?to=1", "").ok();
    server.get("/v1/pools/retired/assignments/guest").ok();
}

#[test]
fn after_a_restore_only_a_new_check_in_for_a_version_that_exists_confirms() {
    let database = Database::sqlite();
    let server = Server::on(&database);
    let rollout = json!({"batch": 1, "interval": "1h"});
    server
        .put(TSDB, json!({"fanout": 1, "rollout": rollout, "consumers": "a b", "producers": "p q"}))
        .ok();
    ["p", "q"].iter().for_each(|id| server.check_in(id, json!({"version": 1})));
    let moved = names(
        &server.put(&format!("{TSDB}/consumers/a/drain"), "").json()["changes"]["producers_changed"],
    );
    server.check_in(&moved[0], json!({"version": 2}));
    let holders = || names(&server.get(&format!("{TSDB}/consumers/a/holders")).json()["holders"]);
    assert!(holders().is_empty());

    run(&mut database.command("restored")).ok();
    assert_eq!(holders(), ["p", "q"]);
    ["p", "q", "enrolled-and-lost"]
        .iter()
        .for_each(|id| server.check_in(id, json!({"version": 3})));
    assert_eq!(holders(), ["enrolled-and-lost", "p", "q"]);
    assert_eq!(server.status()["producers"]["unknown"], 2);
    server.check_in("p", json!({"version": 2}));
    server.check_in("q", json!({"version": server.get(TSDB).version()}));
    assert_eq!(holders(), ["enrolled-and-lost"]);
}

#[test]
fn watchers_follow_a_restore_and_check_in_with_one_server_or_several() {
    let database = Database::sqlite();
    let (first, second) = (with_version_1(&database), Server::on(&database));
    let backup = database.export();
    readdress(&first);
    let several = format!("{},{},http://127.0.0.1:{}", first.url, second.url, free_port());
    let table = first.get(TABLE).json()["assignments"].take();
    let has_it = |id: &String| names(&table[id]["consumers"]).contains(&"db-1".into());
    let (changed, unchanged): (Vec<_>, Vec<_>) = names(&table).into_iter().partition(has_it);
    let hosts = [(&changed[0], &several), (&changed[1], &second.url), (&unchanged[0], &second.url)];
    let _watchers = hosts.map(|(id, urls)| {
        let mut fetch =
            allot(&["fetch", "tsdb", id, "--watch", "--check-in", "-o", id, "--url", urls]);
        Background::start(fetch.current_dir(&database.folder).stderr(Stdio::null()))
    });
    eventually("they run version 2", || second.status()["producers"]["current"] == 3);

    drop(first);
    drop_tables(&database);
    database.import(&backup).ok();
    eventually("they confirm the restore", || {
        let status = second.get(&format!("{TSDB}/status"));
        status.status == 200 && status.version() > 2 && status.json()["producers"]["current"] == 3
    });
    for (id, _) in hosts {
        assert_eq!(
            fs::read(database.path(id)).unwrap(),
            second.get(&format!("{TABLE}/{id}?version=1")).body
        );
    }
}
