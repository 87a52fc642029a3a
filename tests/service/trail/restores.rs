//! However a database goes back, a version number never names two things.

use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{
    Background, Database, Server, allot, eventually, free_port, names, pool, resealed, run,
};
use crate::{TABLE, TSDB};

on_both_databases!(
    one_export_imported_twice_goes_on_from_two_numbers,
    a_step_back_under_running_replicas_is_skipped,
    a_restart_a_crash_and_a_migration_make_no_jump,
    a_restore_that_cannot_be_noticed_is_declared,
);

/// Writes a version that differs from all others, and returns its number.
fn readdress(server: &Server) -> u64 {
    let address = format!("host:{}", fastrand::u64(..));
    server.patch(TSDB, json!({"consumers": {"db-1": {"address": address}}})).ok().version()
}

fn with_version_1(database: &Database) -> Server {
    let server = Server::on(database);
    server.put(TSDB, pool(20, 4)).ok();
    server
}

/// Checks a pool that was restored to version `to` and has lost `lost`. Returns its next version.
#[track_caller]
fn assert_restored(server: &Server, database: &Database, to: u64, lost: u64) -> u64 {
    let table = server.with("cache-control", "no-cache").get(TABLE).ok();
    let restore = table.version();
    assert!(restore > lost, "{restore} is not above {lost}");
    assert_eq!(table.body, server.get(&format!("{TABLE}?version={to}")).ok().body);
    let generation = server.get(&format!("{TSDB}/generations/latest")).json();
    assert_eq!(
        [&generation["action"], &generation["restored_to"]],
        [&json!("restore"), &json!(to)]
    );
    for path in [format!("{TABLE}?version={lost}"), format!("{TSDB}/generations/{}", restore - 1)] {
        server.get(&path).problem(410, "version_lost");
    }
    server.post(&format!("{TSDB}/rollback?to={lost}"), "").problem(410, "version_lost");
    let said = run(&mut server.command(&["status", "tsdb"])).ok();
    assert!(said.contains(&format!("restored to version {to}, of 2")), "{said}");
    assert_eq!(readdress(server), restore + 1);
    run(&mut database.command("verify")).ok();
    restore + 1
}

fn drop_tables(database: &Database) {
    database.sql("DROP TABLE pool_heads; DROP TABLE pool_generations").unwrap();
}

fn one_export_imported_twice_goes_on_from_two_numbers(database: Database) {
    let server = with_version_1(&database);
    let (backup, mut lost) = (database.export(), readdress(&server));
    drop(server);
    for _ in 0..2 {
        drop_tables(&database);
        database.import(&backup).exits(0).says("restored `tsdb`");
        lost = assert_restored(&Server::on(&database), &database, 1, lost);
    }
    database.import(&backup).exits(0).says("restored nothing of `tsdb`");
    assert_eq!(Server::on(&database).get(TSDB).version(), lost);

    // A history with a gap can be moved too.
    let copy = Database::sqlite();
    copy.import(&database.export()).ok();
    assert_restored(&Server::on(&copy), &copy, lost, lost + 1);
}

fn a_step_back_under_running_replicas_is_skipped(database: Database) {
    let (writer, reader) = (with_version_1(&database), Server::on(&database));
    let lost = [(); 2].map(|()| readdress(&writer))[1];
    reader.get(&format!("{TABLE}?version={lost}")).ok();
    reader.get(&format!("{TABLE}?version=2")).ok();
    database.tamper(
        "DELETE FROM pool_generations WHERE version > 1;
         UPDATE pool_heads SET version = 1, digest = (SELECT digest FROM pool_generations)",
    );
    let newest = assert_restored(&writer, &database, 1, lost);
    eventually("the reader follows", || reader.get(TABLE).version() == newest);
    reader.get(&format!("{TABLE}?version=2")).problem(410, "version_lost");
}

fn a_restart_a_crash_and_a_migration_make_no_jump(database: Database) {
    assert_eq!(with_version_1(&database).process.terminate(), Some(0));
    assert_eq!(readdress(&Server::on(&database)), 2);
    if database.port.is_some() {
        database.crash().ok();
        database.start();
    }
    run(&mut database.command("migrate")).ok();
    let server = Server::on(&database);
    assert_eq!((readdress(&server), server.put("/v1/pools/new", pool(1, 3)).version()), (3, 1));
    assert_eq!(server.status().get("restored"), None);
}

fn a_restore_that_cannot_be_noticed_is_declared(database: Database) {
    let server = with_version_1(&database);
    assert!(run(&mut database.command("restored")).ok().starts_with("marked 1 pool"));
    assert_restored(&server, &database, 1, 2);
}

#[test]
fn a_sqlite_backup_is_noticed_in_its_old_place_and_in_a_new_one() {
    let (database, elsewhere) = (Database::sqlite(), Database::sqlite());
    let server = with_version_1(&database);
    let backup = database.path("backup.db");
    database.sql(&format!("VACUUM INTO '{}'", backup.display())).unwrap();
    let mut lost = readdress(&server);
    drop(server);
    for database in [&database, &database, &elsewhere] {
        for log in ["allot.db-wal", "allot.db-shm"] {
            let _ = fs::remove_file(database.path(log));
        }
        fs::copy(&backup, database.path("allot.db")).unwrap();
        lost = assert_restored(&Server::on(database), database, 1, lost);
    }
    run(&mut Database::sqlite().command("restored")).exits(1).says("there is no file");
}

#[test]
fn a_deleted_sqlite_file_is_a_fresh_start() {
    let database = Database::sqlite();
    assert_eq!(with_version_1(&database).process.terminate(), Some(0));
    fs::remove_file(database.path("allot.db")).unwrap();
    assert_eq!(with_version_1(&database).get(TSDB).version(), 1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_dump_of_the_database_or_of_its_two_tables_is_noticed() {
    let mut database = Database::postgres();
    let (source, original) = (database.url.clone(), with_version_1(&database));
    let dumps =
        [("whole", &[][..]), ("tables", &["--table=pool_generations", "--table=pool_heads"])];
    for (name, tables) in dumps {
        run(database
            .tool("pg_dump")
            .args([&source, "--format=custom", "--file", name])
            .args(tables))
        .ok();
    }
    let mut lost = readdress(&original);
    for (name, _) in dumps {
        database.sql(&format!("CREATE DATABASE {name}")).unwrap();
        database.url = format!("{source}?dbname={name}");
        // The dump of the tables lacks their trigger's function, which `pg_restore` complains of.
        run(database.tool("pg_restore").args(["--dbname", &database.url, name]));
        run(&mut database.command("verify")).ok();
        lost = assert_restored(&Server::on(&database), &database, 1, lost);
        let refusal = database.sql("DELETE FROM pool_generations").unwrap_err();
        assert!(refusal.to_string().contains("append-only"));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_standby_that_lagged_is_noticed_by_a_replica_that_never_saw_what_it_lost() {
    let primary = Database::postgres();
    let server = with_version_1(&primary);
    let standby = primary.standby();
    standby.stop();
    let lost = readdress(&server);
    drop((server, primary));
    standby.start();
    standby.promote();
    let newest = assert_restored(&Server::on(&standby), &standby, 1, lost);
    standby.sql("CHECKPOINT").unwrap();
    assert_eq!(readdress(&Server::on(&standby)), newest + 1, "one promotion makes one jump");
}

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

/// Imports an export after giving its rows these times.
fn with_times(export: &str, times: &[&str]) -> (Database, Server) {
    let mut parent = Value::Null;
    let rows =
        export.lines().zip(times).zip((0..times.len()).rev()).map(|((row, time), remaining)| {
            let mut row: Value = serde_json::from_str(row).unwrap();
            (row["created_at"], row["remaining"]) =
                (format!("{time}-01-01T00:00:00.000Z").into(), remaining.into());
            row["parent_digest"] = parent.take();
            let row = resealed(row);
            parent = serde_json::from_str::<Value>(&row).unwrap()["digest"].take();
            row
        });
    let database = Database::sqlite();
    database.import(&rows.collect::<String>()).ok();
    let server = Server::on(&database);
    (database, server)
}

#[test]
fn no_generation_is_older_than_its_parent() {
    let source = Database::sqlite();
    drop(with_version_1(&source));
    let (_database, server) = with_times(&source.export(), &["2999"]);
    readdress(&server);
    let newest = server.get(&format!("{TSDB}/generations/latest")).json();
    assert_eq!(newest["created_at"], "2999-01-01T00:00:00.000Z");
}

#[test]
fn times_that_an_older_release_let_go_back_are_searched_as_if_they_had_not() {
    let export = include_str!("../format-2/export.jsonl");
    let (_database, server) = with_times(export, &["2001", "2005", "2002", "2003"]);
    let pool =
        serde_json::from_str::<Value>(export.lines().next().unwrap()).unwrap()["pool"].take();
    let at = |year| {
        server
            .get(&format!("/v1/pools/{}?at={year}-06-01T00:00:00Z", pool.as_str().unwrap()))
            .version()
    };
    assert_eq!([2001, 2002, 2004, 2005].map(at), [1, 1, 1, 4]);
}
