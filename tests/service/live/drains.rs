//! Only `undrain` ends a drain, and "safe to switch off" is true.

use std::process::Stdio;
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Background, Database, Server, eventually, names, run};
use crate::{TABLE, TSDB};

on_both_databases!(a_drain_outlives_its_consumer);

const DRAIN: &str = "/v1/pools/tsdb/consumers/a/drain";

fn small(consumers: &str) -> Value {
    let consumers = consumers.split(' ').map(|id| (id, json!({"zone": id})));
    json!({"fanout": 1, "consumers": Value::from_iter(consumers), "producers": "w[1:9]"})
}

fn paced() -> Value {
    let mut document = small("a b c");
    document["rollout"] = json!({"batch": 1, "interval": "1h"});
    document
}

fn users(server: &Server) -> Vec<String> {
    names(&server.get(&format!("{TSDB}/consumers/a")).json()["producers"])
}

fn holders(server: &Server) -> Value {
    server.get(&format!("{TSDB}/consumers/a/holders")).json()
}

fn warnings(answer: &Value) -> Vec<&str> {
    answer["warnings"].as_array().unwrap().iter().map(|it| it["code"].as_str().unwrap()).collect()
}

#[test]
fn a_rollback_into_the_middle_of_a_drain_does_not_bring_the_consumer_back() {
    let server = Server::new(&[]);
    server.put(TSDB, paced()).ok();
    server.put(DRAIN, "").ok();
    server.post(&format!("{TSDB}/rollout/finish"), "").ok();
    for version in [2, 1] {
        server.post(&format!("{TSDB}/rollback?to={version}"), "").ok();
        assert!(users(&server).is_empty());
    }
}

fn a_drain_outlives_its_consumer(database: Database) {
    let (server, other) = (Server::on(&database), Server::on(&database));
    server.put(TSDB, small("a b c")).ok();
    server.put(DRAIN, "").ok();
    let retire = || server.delete(&format!("{TSDB}?allow=mass_removal"));
    for remove in [&(|| server.put(TSDB, small("b c"))) as &dyn Fn() -> _, &retire] {
        remove().ok();
        assert_eq!(warnings(&other.put(TSDB, small("a b c")).json()), ["still_drained"]);
        assert!(users(&other).is_empty());
    }
    other.delete(DRAIN).ok();
    assert_eq!(users(&other).len(), 3);

    // It has left the pool before anybody drains it.
    server.put(TSDB, small("b c")).ok();
    let drained = other.put(DRAIN, "").json();
    assert_eq!(
        (warnings(&drained), &drained["consumers"]["a"]["drained"]["to"]),
        (vec!["consumer_absent"], &json!(true))
    );
    assert_eq!(
        server.get(&format!("{TSDB}/generations?consumer=a")).json()["generations"][0]["consumers"],
        drained["consumers"]
    );
    assert_eq!(server.put(DRAIN, "").json()["changed"], false);
    assert!(
        run(&mut server.command(&["show", "tsdb", "a"])).ok().contains("if it comes back before")
    );
    server.post(&format!("{TSDB}/rollback?to=1"), "").ok();
    assert!(users(&server).is_empty());

    for undrain in [DRAIN, "/v1/pools/tsdb/zones/a/drain"] {
        server.put(DRAIN, "").ok();
        server.put(TSDB, small("b c")).ok();
        assert_eq!(other.delete(undrain).json()["changed"], true);
        server.put(TSDB, small("a b c")).ok();
        assert_eq!(users(&server).len(), 3);
    }
    server.put(&format!("{TSDB}/consumers/never/drain"), "").problem(404, "consumer_not_found");
    run(&mut database.command("verify")).ok();
}

#[test]
fn a_drain_says_what_holds_it_up_and_no_document_releases_that_unasked() {
    for state in ["paused", "halted"] {
        let server = Server::new(&[]);
        server.put(TSDB, paced()).ok();
        let grown = server.patch(TSDB, json!({"consumers": {"d": {"zone": "d"}}})).json();
        let changed = &names(&grown["changes"]["producers_changed"])[0];
        match state {
            "paused" => drop(server.post(&format!("{TSDB}/rollout/pause"), "").ok()),
            _ => server.check_in(changed, json!({"version": 2, "error": "no"})),
        }
        let drained =
            run(&mut server.command(&["drain", "tsdb", "a"])).exits(0).says(state).says("--urgent");
        assert!(
            drained.stdout.contains("cannot follow") && !drained.stdout.contains("will follow")
        );
        run(&mut server.command(&["drain", "tsdb", "a", "--wait"])).exits(1).says("`a` stays in");

        // An inventory that drops the host does not let the rollout go.
        server.patch(TSDB, json!({"producers": {changed: null}})).ok();
        assert_eq!(server.status()["rollout"]["state"], state);

        let (table, without) = (server.get(TABLE).body, json!({"rollout": null}));
        assert!(server.patch(TSDB, &without).detail(409, "rollout_held").contains(state));
        server.put(TSDB, small("a b c d")).problem(409, "rollout_held");
        assert_eq!(
            warnings(&server.patch(&format!("{TSDB}?dry_run=true"), &without).json()),
            ["rollout_held"]
        );
        assert_eq!(server.get(TABLE).body, table);
        server.patch(&format!("{TSDB}?rollout=now"), without).ok();
        assert!(users(&server).is_empty());
    }
}

#[test]
fn a_host_that_has_left_the_roster_is_a_holder_while_it_is_heard() {
    let database = Database::sqlite();
    let server = Server::on(&database);
    server.put(TSDB, small("a b c")).ok();
    let [watching, dead, unheard] = &users(&server)[..] else { panic!("a third of nine") };
    let guests = (1..=3).map(|n| format!("guest-{n}"));
    let on_a =
        |id: &String| server.put(&format!("{TSDB}/producers/{id}?format=csv"), "").text() == "a\n";
    let guest = &Vec::from_iter(guests.filter(on_a))[0];
    [dead, guest].iter().for_each(|id| server.check_in(id, json!({"version": 4})));
    let mut fetch =
        server.command(&["fetch", "tsdb", watching, "--watch", "--check-in", "-o", "list"]);
    fetch.current_dir(&database.folder).stderr(Stdio::null());
    let watcher = Background::start(&mut fetch);
    eventually("all three have checked in", || server.status()["producers"]["current"] == 3);

    sleep(Duration::from_millis(5));
    server.delete(&format!("{TSDB}/producers/{guest}")).ok();
    server.patch(TSDB, json!({"producers": {watching: null, dead: null, unheard: null}})).ok();
    server.put(DRAIN, "").ok();
    assert_eq!(
        holders(&server),
        json!({"idle": false, "holders": [watching, dead], "silent": [unheard]})
    );

    // Ten minutes pass, in which the watcher restarts. It cannot get a version for its list any
    // more.
    drop((watcher, server));
    database.sql("UPDATE pool_check_ins SET heard = heard - 600000, flush = flush + 1").unwrap();
    let server = Server::on(&database);
    assert_eq!(
        holders(&server)["holders"],
        json!([watching, dead]),
        "nobody could have heard them"
    );
    let watcher = Background::start(fetch.env("ALLOT_URL", &server.url));
    eventually("the dead one is given up", || {
        sleep(Duration::from_millis(500));
        holders(&server) == json!({"idle": false, "holders": [watching], "silent": [dead, unheard]})
    });
    drop(watcher);
    server.patch(TSDB, json!({"producers": {watching: {}}})).ok();
    server.check_in(watching, json!({"version": server.get(TSDB).version()}));
    run(&mut server.command(&["drain", "tsdb", "a", "--wait"]))
        .exits(0)
        .says(&format!("`{dead}`, `{unheard}` left the roster without confirming"))
        .says("every producer has confirmed a list without it, though open connections may linger");
}

#[test]
fn a_removed_host_is_heard_without_watching_and_is_not_given_up_just_after_a_restore() {
    let (source, database) = (Database::sqlite(), Database::sqlite());
    let server = Server::on(&source);
    server.put(TSDB, small("a b c")).ok();
    let removed = &users(&server)[0];
    server.patch(TSDB, json!({"producers": {removed: null}})).ok();
    assert_eq!(holders(&server)["silent"], json!([removed]));
    run(&mut server.command(&["fetch", "tsdb", removed, "--check-in"])).exits(1);
    assert!(names(&holders(&server)["holders"]).contains(removed));

    database.import(&source.export()).ok();
    assert!(names(&holders(&Server::on(&database))["holders"]).contains(removed));
}

#[test]
fn a_host_that_got_a_hashed_list_may_hold_any_consumer() {
    let server = Server::new(&[]);
    server.put(TSDB, json!({"fanout": 1, "unlisted": "hash", "consumers": "a b"})).ok();
    server.patch(TSDB, json!({"unlisted": "reject"})).ok();
    server.put(DRAIN, "").ok();
    server.check_in("stranger", json!({"version": 1}));
    assert_eq!(holders(&server), json!({"idle": false, "holders": ["stranger"]}));
    let enrolled = server.put(&format!("{TSDB}/producers/stranger"), "").ok().version();
    assert_eq!(holders(&server)["idle"], false);
    server.check_in("stranger", json!({"version": enrolled}));
    assert_eq!(holders(&server)["idle"], true);
}
