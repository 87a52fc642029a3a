//! However a database goes back, a version number never names two things.

mod afterwards;
mod times;

use std::fs;

use serde_json::json;

use crate::support::{Database, Server, eventually, pool, run};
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
        // Neither an empty database in between nor a first attempt makes allot forget.
        let attempts = if fs::remove_file(database.path("allot.db")).is_ok() { 2 } else { 0 };
        for _ in 0..attempts {
            run(&mut database.command("migrate")).ok();
            fs::copy(&backup, database.path("allot.db")).unwrap();
        }
        fs::copy(&backup, database.path("allot.db")).unwrap();
        lost = assert_restored(&Server::on(database), database, 1, lost);
    }
    run(&mut Database::sqlite().command("restored")).exits(1).says("there is no file");
}

#[test]
fn a_backup_of_the_whole_folder_is_noticed_though_it_has_the_mark() {
    let (database, backup) = (Database::sqlite(), Database::sqlite());
    assert_eq!(with_version_1(&database).process.terminate(), Some(0));
    for name in ["allot.db", "allot.db-mark"] {
        fs::copy(database.path(name), backup.path(name)).unwrap();
    }
    let lost = readdress(&Server::on(&database));
    assert_restored(&Server::on(&backup), &backup, 1, lost);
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
fn a_dump_from_before_the_upgrade_is_noticed_and_the_upgrade_makes_no_jump() {
    let mut database = Database::postgres();
    let source = database.url.clone();
    readdress(&with_version_1(&database));
    database.sql("ALTER TABLE pool_heads DROP COLUMN database_id").unwrap();
    run(database.tool("pg_dump").args([&source, "--format=custom", "--file=dump"])).ok();
    database.sql("VACUUM (FULL, FREEZE)").unwrap();
    let mut lost = readdress(&Server::on(&database));
    assert_eq!(lost, 3);
    for (name, flags) in [("several", &[][..]), ("one", &["--single-transaction"])] {
        database.sql(&format!("CREATE DATABASE {name}")).unwrap();
        database.url = format!("{source}?dbname={name}");
        run(database.tool("pg_restore").args(["--dbname", &database.url, "dump"]).args(flags)).ok();
        lost = assert_restored(&Server::on(&database), &database, 2, lost);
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
