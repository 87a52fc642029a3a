//! `allot prune`: what goes, what stays, and that nothing is lost on the way.

use std::fs;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{
    Background, Database, Ran, Server, eventually, names, pool, read_answer, run,
};
use crate::{TABLE, TSDB};

on_both_databases!(
    old_versions_move_to_an_archive_that_joins_what_stays,
    a_prune_that_is_killed_loses_nothing_and_can_be_finished,
);

fn prune_command(database: &Database, archive: &str) -> Command {
    let mut command = database.command("prune");
    command.args(["tsdb", "--before", "2100-01-01", "--archive"]).arg(database.path(archive));
    command
}

fn prune(database: &Database, archive: &str) -> Ran {
    run(&mut prune_command(database, archive))
}

fn first_kept(database: &Database) -> u64 {
    database.sql("SELECT MIN(version) FROM pool_generations WHERE pool = 'tsdb'").unwrap()[0] as u64
}

/// Makes enough generations for a few checkpoints, and returns the last.
fn age(server: &Server) -> u64 {
    let label = |n| server.patch(TSDB, json!({"consumers": {"db-6": {"labels": {"n": n}}}})).ok();
    (0..10).map(|n| label(n).version()).max().unwrap()
}

fn history(server: &Server, query: &str) -> Vec<Value> {
    let mut answer = server.get(&format!("{TSDB}/generations?limit=1000{query}")).json();
    serde_json::from_value(answer["generations"].take()).unwrap()
}

fn old_versions_move_to_an_archive_that_joins_what_stays(database: Database) {
    let server = Server::on(&database);
    ["/v1/pools/a", TSDB, "/v1/pools/z"]
        .iter()
        .for_each(|path| drop(server.put(path, pool(30, 6)).ok()));
    let (first_table, created) = (server.get(TABLE).ok().body, history(&server, "").remove(0));
    age(&server);
    let mut too_early = database.command("prune");
    too_early.args(["tsdb", "--before", "2001-01-01", "--archive"]).arg(database.path("none"));
    run(&mut too_early).prints("nothing to prune").ok();
    assert!(!database.path("none").exists());

    prune(&database, "one").prints("moved the versions of tsdb before").ok();
    let first_cut = first_kept(&database);
    let newest = age(&server);
    prune(&database, "one").says("name a new file").exits(1);
    prune(&database, "two").ok();
    let cut = first_kept(&database);
    assert!(1 < first_cut && first_cut < cut && cut <= newest);

    for server in [&server, &Server::on(&database)] {
        let at = created["created_at"].as_str().unwrap();
        let pruned = cut - 1;
        for path in [
            format!("assignments?version={pruned}"),
            format!("assignments/web-1?at={at}"),
            format!("generations/{pruned}"),
            format!("diff?from={pruned}"),
        ] {
            let path = format!("{TSDB}/{path}");
            eventually("the replica knows", || server.get(&path).status != 200);
            assert!(
                server.get(&path).detail(410, "version_pruned").contains(&format!("before {cut}"))
            );
        }
        server.post(&format!("{TSDB}/rollback?to=1"), "").problem(410, "version_pruned");
        let versions = history(server, "").into_iter().map(|it| it["version"].as_u64().unwrap());
        assert!(versions.eq((cut..=newest).rev()));
        assert!(history(server, "&producer=web-1").is_empty());
        assert!(history(server, &format!("&until={at}")).is_empty());
        let browser = server.with("accept", "text/html");
        for page in
            ["", "/history", "/producers/web-1", "/consumers/db-1", &format!("/history/{cut}")]
        {
            browser.get(&format!("/pools/tsdb{page}")).ok();
        }
        assert_eq!(server.status()["restored"], Value::Null);
    }
    server.put(&format!("{TSDB}/producers/guest"), "").ok();
    run(&mut database.command("verify")).says("were pruned").ok();
    assert!(database.sql("DELETE FROM pool_generations").is_err(), "the guard is back");

    let [one, two] = ["one", "two"].map(|name| fs::read_to_string(database.path(name)).unwrap());
    let kept = database.export();
    let verified = |parts: &[&str]| {
        let copy = Database::sqlite();
        copy.import(&parts.concat()).ok();
        run(&mut copy.command("verify")).ok();
        copy.export()
    };
    assert_eq!([verified(&[&kept]), verified(&[&one]), verified(&[&two])], [&*kept, &one, &two]);
    let whole = verified(&[&one, &two, &kept]);
    assert_eq!(whole.lines().count() as u64, 2 + newest + 1);
    Database::sqlite().import(&[&*one, &kept].concat()).says("join all the archives").exits(1);
    Database::sqlite().import(&kept.replace(r#""pruned":true,"#, "")).says("is missing").exits(1);

    database.import(&one).says("join all the archives").exits(1);
    for archive in [two, one] {
        assert_eq!(database.import(&archive).exits(0).stderr, "");
    }
    assert_eq!(database.export(), whole);
    eventually("it is back", || server.get(&format!("{TABLE}?version=1")).body == first_table);
    assert_eq!(history(&server, "").len() as u64, newest + 1);
}

fn a_prune_that_is_killed_loses_nothing_and_can_be_finished(database: Database) {
    rlimit::increase_nofile_limit(4096).unwrap();
    let server = Server::on(&database);
    server.put(TSDB, pool(30, 6)).ok();
    // Each has a row of its own, and they are more than one transaction removes.
    for round in 0..8 {
        let enrol =
            |n| server.begin(&format!("PUT {TSDB}/producers/g-{round}-{n}?reason={n}"), &[]);
        Vec::from_iter((0..300).map(enrol)).iter().for_each(|it| drop(read_answer(it).ok()));
    }
    let whole = database.export();
    let start = || Background::start(prune_command(&database, "old").stdout(Stdio::null()));
    let is_whole = || {
        let copy = Database::sqlite();
        let archive = fs::read_to_string(database.path("old")).unwrap();
        copy.import(&(archive + &database.export())).ok();
        copy.export() == whole
    };

    let pruning = start();
    eventually("the archive is complete", || database.path("old").exists());
    drop(pruning);
    let pruning = start();
    eventually("some have gone", || first_kept(&database) > 1);
    drop(pruning);
    assert!(is_whole());
    prune(&database, "old").ok();
    prune(&database, "old").prints("nothing to prune").ok();
    assert!(first_kept(&database) > 2_000 && is_whole());
    server.put(&format!("{TSDB}/producers/guest"), "").ok();
}

#[test]
fn what_is_still_in_use_stays() {
    let database = Database::sqlite();
    let server = Server::on(&database);
    server.put(TSDB, pool(30, 6)).ok();
    let mut archives = (0..).map(|n| format!("archive-{n}"));
    let mut assert_stays = |version: u64, why: &str| {
        let before = first_kept(&database);
        prune(&database, &archives.next().unwrap()).says(why).ok();
        assert!((before + 1..=version).contains(&first_kept(&database)), "{why}");
    };

    let version = age(&server);
    server.check_in("web-1", json!({"version": version}));
    let list = names(&server.get(&format!("{TABLE}/web-1")).json()["consumers"]);
    let leaver = list.iter().find(|id| *id != "db-6").unwrap();
    age(&server);
    let drain = server.put(&format!("{TSDB}/consumers/{leaver}/drain?reason=disks"), "").version();
    let newest = age(&server);
    server.status();
    assert_stays(version, "`web-1` is known to run");
    let holders =
        || names(&server.get(&format!("{TSDB}/consumers/{leaver}/holders")).json()["holders"]);
    assert_eq!(holders().len(), 30, "nothing tells any more what the others have had");
    (1..=30).for_each(|n| server.check_in(&format!("web-{n}"), json!({"version": newest})));
    assert!(holders().is_empty());

    assert_stays(drain, &format!("took `{leaver}` out"));
    assert_eq!(Server::on(&database).status()["out"][0]["by"]["reason"], "disks");
    age(&server);
    server.patch(TSDB, json!({"rollout": {"batch": 1, "interval": "1h"}})).ok();
    let undrain = server.delete(&format!("{TSDB}/consumers/{leaver}/drain")).version();
    server.post(&format!("{TSDB}/rollout/pause"), "").ok();
    let newest = age(&server);
    (1..=30).for_each(|n| server.check_in(&format!("web-{n}"), json!({"version": newest})));
    server.status();
    assert_stays(undrain - 1, "where the rollout under way began");
    assert_eq!(Server::on(&database).status()["rollout"]["writes"][0]["version"], undrain);

    server.post(&format!("{TSDB}/rollout/finish"), "").ok();
    let (last, table) = (age(&server), server.get(TABLE).ok().body);
    server.delete(&format!("{TSDB}?allow=mass_removal")).ok();
    assert_stays(last, "before the pool was retired");
    server.post(&format!("{TSDB}/rollback?to={last}"), "").ok();
    assert_eq!(server.get(TABLE).ok().body, table);

    // What was said to the pool before its retirement must not count again once that is gone.
    age(&server);
    prune(&database, "last").ok();
    assert!(first_kept(&database) > last + 1);
    assert_eq!(Server::on(&database).status()["producers"]["unknown"], 30);
}

#[test]
fn a_replica_that_slept_through_a_prune_does_not_take_it_for_a_restore() {
    let database = Database::sqlite();
    let (server, sleeper) = (Server::on(&database), Server::on(&database));
    server.put(TSDB, pool(30, 6)).ok();
    run(&mut database.command("restored")).ok();
    eventually("it has gone on", || server.get(TABLE).ok().version() > 1);
    eventually("both know", || history(&sleeper, "").len() == 2);
    // A replica that is stopped in mid-transaction would keep the lock.
    let blocked = database.block_writes();
    sleeper.process.signal("STOP");
    drop(blocked);
    let newest = age(&server);
    prune(&database, "old").ok();
    sleeper.process.signal("CONT");
    assert_eq!(history(&sleeper, "")[0]["version"], newest);
    assert_eq!(history(&sleeper, ""), history(&Server::on(&database), ""));
    sleep(Duration::from_millis(500));
    assert_eq!(server.get(TABLE).ok().version(), newest);
    // The database was restored, so a new pool must still skip the numbers that it may have had.
    assert!(server.put("/v1/pools/new", pool(3, 3)).version() > 1);
}

#[test]
fn a_damaged_history_and_a_foreign_file_stop_a_prune() {
    let database = Database::sqlite();
    prune(&database, "old").says("there is no file").exits(1);
    let server = Server::on(&database);
    prune(&database, "old").says("there is no pool `tsdb`").exits(1);
    server.put(TSDB, pool(30, 6)).ok();
    age(&server);
    fs::write(database.path("notes"), "mine").unwrap();
    prune(&database, "notes").says("name a new file").exits(1);
    assert_eq!(fs::read_to_string(database.path("notes")).unwrap(), "mine");
    prune(&database, "no/folder").says("cannot write").exits(1);
    database.tamper("UPDATE pool_generations SET actor = 'other' WHERE version = 2");
    prune(&database, "old").says("generation 2 of pool `tsdb` is bad").exits(1);
    assert!(first_kept(&database) == 1 && !database.path("old").exists());
}
