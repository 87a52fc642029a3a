//! Enrolments that end by themselves.

use std::process::Stdio;
use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use crate::TSDB;
use crate::support::{Api, Background, Database, Server, eventually, names, pool};

on_both_databases!(the_silent_expire_a_few_at_a_time);

fn with_guests(server: &Server) {
    let mut document = pool(2, 3);
    document["lease"] = "5s".into();
    server.put(TSDB, document).ok();
    (0..8).for_each(|n| drop(server.put(&format!("{TSDB}/producers/guest-{n}"), "").ok()));
}

fn roster(api: &Api) -> Vec<String> {
    names(&api.get(&format!("{TSDB}/producers")).json()["producers"])
}

fn the_silent_expire_a_few_at_a_time(database: Database) {
    let servers = [(); 2].map(|()| Server::on(&database));
    with_guests(&servers[0]);
    let mut agent = servers[1].command(&["fetch", "tsdb", "guest-0", "--enroll", "--watch"]);
    let _agent = Background::start(agent.stdout(Stdio::null()));
    let renew = || servers[0].put(&format!("{TSDB}/producers/guest-1"), "").ok().version();
    eventually("some have expired", || {
        sleep(Duration::from_millis(200));
        renew() > 9
    });
    let sweep = servers[1].get(&format!("{TSDB}/generations/10")).json();
    let expired = names(&sweep["changes"]["producers_removed"]);
    assert!(
        sweep["action"] == "expire"
            && ["guest-2", "guest-3", "guest-4"].map(String::from).starts_with(&expired)
    );

    eventually("the rest are overdue", || {
        renew();
        servers[1].status()["overdue"].as_u64() == Some(roster(&servers[1]).len() as u64 - 4)
    });
    let ended = servers[1].post(&format!("{TSDB}/expire?allow=mass_removal"), "").json();
    assert_eq!(ended["changed"], true);
    assert_eq!(roster(&servers[1]), ["guest-0", "guest-1", "web-1", "web-2"]);
}

#[test]
fn our_own_trouble_evicts_nobody() {
    let database = Database::sqlite();
    let server = Server::on(&database);
    with_guests(&server);
    eventually("all are overdue", || server.status()["overdue"] == 8);
    sleep(Duration::from_secs(1));
    assert_eq!(roster(&server).len(), 10, "nobody at all is heard");
    server.post(&format!("{TSDB}/expire"), "").problem(409, "mass_removal");

    drop(server);
    sleep(Duration::from_secs(3));
    let (server, began) = (Server::on(&database), jiff::Timestamp::now());
    assert_eq!(server.status()["overdue"], 0);
    eventually("the silent expire", || {
        sleep(Duration::from_millis(200));
        server.check_in("web-1", json!({"version": 1}));
        roster(&server).len() < 10
    });
    let sweep = server.get(&format!("{TSDB}/generations/10")).json();
    let swept: jiff::Timestamp = sweep["created_at"].as_str().unwrap().parse().unwrap();
    assert!(swept.duration_since(began).as_millis() > 4_500, "everyone gets a whole lease");
}

#[test]
fn the_check_ins_of_those_who_left_are_dropped() {
    let database = Database::sqlite();
    let server = Server::on(&database);
    with_guests(&server);
    server.delete(&format!("{TSDB}/producers/guest-0")).ok();
    drop(server);
    database.sql("UPDATE pool_check_ins SET heard = heard - 3600000").unwrap();
    let _server = Server::on(&database);
    eventually("one row goes", || {
        database.sql("SELECT COUNT(*) FROM pool_check_ins").unwrap() == [7]
    });
}

#[test]
fn a_new_lease_ends_no_enrolment_of_a_host_that_was_told_to_wait_longer_or_is_still_starting() {
    let server = Server::new(&[]);
    server.put(TSDB, pool(1, 3)).ok();
    for guest in ["told", "silent"] {
        server.put(&format!("{TSDB}/producers/{guest}"), "").ok();
    }
    server.check_in("told", json!({"version": 2}));
    server.patch(TSDB, json!({"lease": "5s"})).ok();
    let mut slow =
        server.command(&["fetch", "tsdb", "slow", "--enroll", "--watch", "--exec", "sleep 60"]);
    let mut slow = Background::start(slow.stdout(Stdio::null()));
    eventually("the silent one expires", || {
        sleep(Duration::from_millis(200));
        !roster(&server).contains(&"silent".into())
    });
    sleep(Duration::from_secs(2));
    let sweeps =
        server.get(&format!("{TSDB}/generations?action=expire")).json()["generations"].take();
    assert_eq!(
        (sweeps.as_array().unwrap().len(), &sweeps[0]["changes"]["producers_removed"]),
        (1, &json!(["silent"]))
    );
    slow.terminate();
}
