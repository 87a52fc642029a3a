//! What producers say that they run, and what follows from it.

use std::fs::{self, File};

use serde_json::{Value, json};

use crate::support::{Background, Database, Server, eventually, names, pool, run};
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
    let failed = second.status_of("web-3");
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
    let holders = || {
        let mut answer = server.get(&format!("{TSDB}/consumers/tsdb-03/holders")).json();
        answer.as_object_mut().unwrap().remove("advice");
        answer
    };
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
    let status = || server.status_of("web-01");
    fetch("web-01", "exit 3").exits(1);
    assert!(status()["error"].as_str().unwrap().contains("exit status: 3"));
    fetch("web-01", "true").ok();
    assert_eq!(status()["state"], "current");

    server.patch(TSDB, json!({"unlisted": "hash"})).ok();
    server.get(&format!("{TABLE}/stranger")).ok();
    fetch("stranger", "true").exits(0).says("cannot check in");
}

#[test]
fn check_ins_from_before_a_retirement_do_not_count() {
    let (server, mut document) = (Server::new(&[]), pool(2, 3));
    document["rollout"] = json!({"batch": 1, "interval": "1h"});
    server.put(TSDB, &document).ok();
    server.check_in("web-1", json!({"version": 1}));
    server.check_in("web-2", json!({"version": 1, "error": "of the old pool"}));
    std::thread::sleep(std::time::Duration::from_millis(5));
    server.delete(&format!("{TSDB}?allow=mass_removal")).ok();
    server.put(TSDB, &document).ok();
    server.patch(TSDB, json!({"consumers": {"db-4": {}, "db-5": {}, "db-6": {}}})).ok();
    let status = server.status();
    assert_eq!([&status["healthy"], &status["producers"]["unknown"]], [&json!(true), &json!(2)]);
    assert_eq!(status["rollout"]["waiting_for"], json!([]));
}

#[test]
fn two_machines_with_one_name_settle_and_are_named() {
    for flags in [["--zone=a", "--zone=b"], ["--address=a:1", "--address=b:1"]] {
        let database = Database::sqlite();
        let servers = [(); 2].map(|()| Server::on(&database));
        servers[0]
            .put(TSDB, "{fanout: 1, lease: 5s, consumers: {x: {zone: a}, y: {zone: b}}}")
            .ok();
        let _watchers = [0, 1].map(|n| {
            let mut fetch =
                servers[n].command(&["fetch", "tsdb", "web1", "--enroll", "--watch", flags[n]]);
            let log = File::create(database.path(flags[n])).unwrap();
            Background::start(fetch.stdout(log.try_clone().unwrap()).stderr(log))
        });
        let log = |flag| fs::read_to_string(database.path(flag)).unwrap();
        eventually("both logs name it", || {
            flags.iter().all(|flag| log(flag).contains("name clash"))
        });
        let status = servers[0].status();
        let problem = &status["problems"][0];
        assert_eq!((&problem["code"], &status["version"]), (&json!("name_clash"), &json!(3)));
        for flag in flags {
            assert!(problem["detail"].as_str().unwrap().contains(&flag[2..].replace('=', " ")));
        }
    }
}

#[test]
fn a_machine_that_takes_a_name_over_is_no_clash() {
    let server = Server::example();
    for machine in ["old", "new", "new", "old"] {
        std::thread::sleep(std::time::Duration::from_millis(5));
        server.check_in("web-01", json!({"version": 1, "machine": machine, "uptime_ms": 1}));
        assert_eq!(server.status()["healthy"], true);
    }
}
