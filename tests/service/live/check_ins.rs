//! What producers say that they run, and what follows from it.

use serde_json::{Value, json};

use crate::support::{Database, Server, eventually, names, pool, run};
use crate::{TABLE, TSDB};

on_both_databases!(a_check_in_reaches_every_replica_and_survives_a_restart);

fn a_check_in_reaches_every_replica_and_survives_a_restart(database: Database) {
    let [mut first, second] = [(); 2].map(|()| Server::on(&database));
    first.put(TSDB, pool(4, 3)).ok();
    first.patch(TSDB, json!({"consumers": {"db-1": {"address": "moved"}}})).ok();
    first.check_in("web-1", json!({"version": 2}));
    first.check_in("web-2", json!({"version": 2}));
    first.check_in("web-2", json!({"version": "1", "error": ""}));
    first.check_in("web-3", json!({"version": 2, "error": "no\u{0}\"space\" left"}));
    assert_eq!(first.process.terminate(), Some(0));

    let counts = json!({"current": 1, "behind": 1, "failed": 1, "unknown": 1});
    assert_eq!((&second.status()["producers"], second.get(TSDB).version()), (&counts, 2));
    let failed = second.get(&format!("{TSDB}/producers/web-3/status")).json();
    assert_eq!(
        (&failed["state"], &failed["error"]),
        (&json!("failed"), &json!("no \"space\" left"))
    );
    assert_eq!(
        names(&second.get(&format!("{TSDB}/producers?state=behind")).json()["producers"]),
        ["web-2"]
    );

    // An old version whose list reads the same as today's is current again.
    second.post(&format!("{TSDB}/rollback?to=1"), "").ok();
    second.check_in("web-3", json!({"version": 3}));
    let third = Server::on(&database);
    eventually("the other replica sees it", || third.status()["producers"]["failed"] == 0);
    assert_eq!(
        names(&third.get(&format!("{TSDB}/producers?state=current")).json()["producers"]),
        ["web-2", "web-3"]
    );
    let behind = r#"allot_pool_producer_states{pool="tsdb",state="behind"}"#;
    second.check_in("web-4", json!({"version": 2}));
    eventually("the metrics follow unasked", || third.metric(behind) == Some(2.0));
    run(&mut database.command("verify")).ok();
}

#[test]
fn a_check_in_that_makes_no_sense_is_refused() {
    let server = Server::example();
    let send = |id, body: Value| server.put(&format!("{TSDB}/producers/{id}/status"), body);
    send("web-01", json!({"version": 2})).problem(404, "version_not_found");
    send("web-01", json!({"error": "x"})).problem(422, "invalid_value");
    send("web-01", json!({"versoin": 1})).problem(422, "unknown_field");
    send("web-99", json!({"version": 1})).problem(404, "producer_not_found");
    server
        .get(&format!("{TSDB}/producers?state=behind&version=1"))
        .problem(400, "invalid_parameter");
}

#[test]
fn a_consumer_is_idle_once_all_who_ever_had_it_have_confirmed() {
    let server = Server::example();
    let holders = || server.get(&format!("{TSDB}/consumers/tsdb-03/holders")).json();
    let had_it = names(&holders()["holders"]);
    server.patch(TSDB, json!({"consumers": {"tsdb-03": null}})).ok();
    assert_eq!((had_it.len(), holders()), (21, json!({"idle": false, "holders": had_it})));

    had_it[1..].iter().for_each(|id| server.check_in(id, json!({"version": 2})));
    server.check_in(&had_it[0], json!({"version": 2, "error": "cannot reload"}));
    assert_eq!(holders(), json!({"idle": false, "holders": [had_it[0]]}));
    server.check_in(&had_it[0], json!({"version": 2}));
    server.check_in(&had_it[1], json!({"version": 2, "error": "something else"}));
    assert_eq!(holders(), json!({"idle": true, "holders": []}));

    server.patch(TSDB, json!({"unlisted": "hash"})).ok();
    assert_eq!(holders(), json!({"idle": false, "holders": []}));
    // Its machine was restored from an image.
    server.check_in(&had_it[2], json!({"version": 1}));
    assert_eq!(holders()["holders"], json!([had_it[2]]));
    server.get(&format!("{TSDB}/consumers/tsdb-33/holders")).problem(404, "consumer_not_found");
}

#[test]
fn fetch_checks_in_after_its_command_and_never_fails_for_that() {
    let (server, folder) = (Server::example(), tempfile::tempdir().unwrap());
    let fetch = |producer, command| {
        let mut fetch = server.command(&[
            "fetch",
            "tsdb",
            producer,
            "--check-in",
            "-o",
            producer,
            "--exec",
            command,
        ]);
        run(fetch.current_dir(&folder))
    };
    let status = || server.get(&format!("{TSDB}/producers/web-01/status")).json();
    fetch("web-01", "exit 3").exits(1);
    assert!(status()["error"].as_str().unwrap().contains("exit status: 3"));
    fetch("web-01", "true").ok();
    assert_eq!(status()["state"], "current");

    server.patch(TSDB, json!({"unlisted": "hash"})).ok();
    server.get(&format!("{TABLE}/stranger")).ok();
    fetch("stranger", "true").exits(0).says("cannot check in");
}
