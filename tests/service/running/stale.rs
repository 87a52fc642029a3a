//! A replica that cannot get a pool's head says so, and confirms nothing.

use serde_json::json;

use crate::support::{Answer, Database, Server, eventually, pool, read_answer, run};
use crate::{TABLE, TSDB};

on_both_databases!(
    later_rows_in_a_newer_format,
    a_new_row_that_is_not_utf8,
    the_newest_row_is_deleted,
    the_head_is_deleted,
    a_write_under_way_does_not_take_the_place_of_a_lost_row,
    the_tables_are_dropped_and_imported,
    a_vanished_pool_starts_anew_only_on_request,
);

const WEB: &str = "/v1/pools/tsdb/assignments/web-1";
const STALE: &str = r#"allot_pool_stale{pool="tsdb"}"#;

/// A replica that holds version 1, and a healthy pool beside it.
fn replica(database: &Database) -> Server {
    let server = Server::on(database);
    // Large enough that the next rows are no checkpoints.
    server.put(TSDB, pool(500, 3)).ok();
    server.put("/v1/pools/other", pool(1, 3)).ok();
    server
}

/// Writes two more versions and damages them before `replica` sees any. Gives the newest answer.
fn damage_unseen(database: &Database, replica: &Server, damage: &str) -> Answer {
    let copy = Database::sqlite();
    copy.import(&database.export()).ok();
    // The copy is to go on from version 1, as if it were the original.
    copy.sql("UPDATE pool_heads SET database_id = NULL").unwrap();
    let writer = Server::on(&copy);
    writer.patch(TSDB, json!({"consumers": {"db-1": {"address": "moved"}}})).ok();
    writer.put(&format!("{TSDB}/producers/guest"), "").ok();
    replica.process.signal("STOP");
    database.import(&copy.export()).ok();
    database.tamper(damage);
    replica.process.signal("CONT");
    writer.get(WEB).ok()
}

/// The rule, for a replica that holds `version`.
fn assert_stale(server: &Server, version: u64, cause: &str) {
    eventually("the cause is logged", || server.log().contains(cause));
    let held = server.get(WEB).ok();
    assert_eq!((held.version(), held.header("allot-stale")), (version, Some("true")));
    assert_eq!(server.with("if-none-match", &held.etag()).get(WEB).status, 304);
    for unconfirmed in [
        server.with("if-none-match", "\"newer\"").get(WEB),
        server.with("cache-control", "no-cache").get(WEB),
        server.get(&format!("{TABLE}/guest")),
        server.get(&format!("{TSDB}/consumers/db-9")),
        server.get(&format!("{WEB}?version=9")),
        server.post(&format!("{TSDB}/lookup"), json!({"producers": "guest"})),
    ] {
        assert!(unconfirmed.detail(503, "pool_stale").contains(cause));
    }
    assert_eq!(server.metric(STALE), Some(1.0));
    let (status, index) = (server.status(), server.get("/v1/pools").json());
    for verdict in [&status, &index["pools"]["tsdb"]] {
        assert_eq!([&verdict["healthy"], &verdict["version"]], [&json!(false), &json!(version)]);
        assert_eq!(verdict["problems"][0]["code"], "pool_unreadable");
    }
    assert!(server.get("/").ok().text().contains("is the last that can be read"));
    assert!(server.get("/pools/tsdb").ok().text().contains("may not be the present"));
    let log = server.log();
    let about_it = |line: &&str| line.contains("stale here") && line.contains(r#""pool":"tsdb""#);
    assert_eq!(
        log.lines().filter(about_it).filter(|line| line.contains(cause)).count(),
        1,
        "{log}"
    );
}

fn assert_others_are_well(server: &Server) {
    server.put("/v1/pools/other/producers/guest", "").ok();
    eventually("the other pool is fresh", || {
        server.get("/v1/pools/other").ok().header("allot-stale").is_none()
    });
}

fn assert_recovers(server: &Server, version: u64) {
    eventually("it is fresh again", || server.metric(STALE) == Some(0.0));
    let newest = server.with("cache-control", "no-cache").get(WEB).ok();
    let before_any_restore = server.status()["restored"]["to_version"].as_u64();
    assert_eq!(before_any_restore.unwrap_or(newest.version()), version);
    assert_eq!(server.patch(TSDB, json!({"fanout": 2})).ok().version(), newest.version() + 1);
}

fn later_rows_in_a_newer_format(database: Database) {
    let running = replica(&database);
    let damage = "UPDATE pool_generations SET format = 99 WHERE version > 1";
    let newest = damage_unseen(&database, &running, damage);
    for server in [&running, &Server::on(&database)] {
        assert_stale(server, 1, "upgrade allot");
        server.with("if-none-match", &newest.etag()).get(WEB).problem(503, "pool_stale");
        assert_others_are_well(server);
    }
    database.tamper("UPDATE pool_generations SET format = 3");
    assert_recovers(&running, 3);
}

fn a_new_row_that_is_not_utf8(mut database: Database) {
    let bytes = match database.port {
        Some(_) => {
            // Only this encoding takes any bytes.
            database.sql("CREATE DATABASE raw ENCODING SQL_ASCII TEMPLATE template0").unwrap();
            database.url += "?dbname=raw";
            r"E'\xff'"
        }
        None => "CAST(x'ff' AS TEXT)",
    };
    let running = replica(&database);
    let damage = format!("UPDATE pool_generations SET actor = {bytes} WHERE version = 2");
    damage_unseen(&database, &running, &damage);
    for server in [&running, &Server::on(&database)] {
        assert_stale(server, 1, "generation 2 of pool `tsdb` is bad");
        assert_others_are_well(server);
    }
}

fn loses_a_row(database: &Database, deletion: &str, cause: &str) {
    let server = replica(database);
    server.patch(TSDB, json!({"consumers": {"db-4": {}}})).ok();
    let (export, plans) = (database.export(), server.plans());
    database.tamper(deletion);
    server.patch(TSDB, json!({"fanout": 2})).problem(500, "corrupt_generation");
    assert!(server.plans() <= plans + 1);
    assert_stale(&server, 2, cause);
    assert_others_are_well(&server);

    let seed = database.path("tsdb.json");
    std::fs::write(&seed, pool(1, 3).to_string()).unwrap();
    let restarted = Server::launch(database.command("serve").arg("--pool").arg(&seed)).unwrap();
    assert_eq!(restarted.get(WEB).ok().header("allot-stale"), Some("true"));
    database.import(&export).ok();
    assert_recovers(&server, 2);
}

fn the_newest_row_is_deleted(database: Database) {
    loses_a_row(&database, "DELETE FROM pool_generations WHERE version = 2", "it is missing");
}

fn the_head_is_deleted(database: Database) {
    loses_a_row(&database, "DELETE FROM pool_heads WHERE pool = 'tsdb'", "does not vouch");
}

fn a_write_under_way_does_not_take_the_place_of_a_lost_row(database: Database) {
    let server = replica(&database);
    let (plans, mut blocked) = (server.plans(), database.block_writes());
    let write = server.begin(&format!("PUT {TSDB}/producers/late"), &[]);
    eventually("it waits to commit", || server.plans() > plans);
    blocked
        .sql("UPDATE pool_heads SET version = 2, digest = 'lost' WHERE pool = 'tsdb'; COMMIT")
        .unwrap();
    read_answer(&write).problem(500, "corrupt_generation");
}

fn the_tables_are_dropped_and_imported(database: Database) {
    let server = replica(&database);
    let (export, before) = (database.export(), server.get(WEB).ok());
    let known = format!("If-None-Match: {}", before.etag());
    let watcher = server.begin(&format!("GET {WEB}?wait=300"), &[&known]);
    database.sql("DROP TABLE pool_heads; DROP TABLE pool_generations").unwrap();
    server.get(&format!("{TABLE}/guest")).problem(503, "database_unavailable");
    assert_eq!(server.get(WEB).ok().header("allot-stale"), Some("true"));

    run(&mut database.command("migrate")).ok();
    assert_stale(&server, 1, "has vanished");
    server.put(TSDB, pool(500, 4)).problem(503, "pool_stale");
    database.import(&export).ok();
    assert_recovers(&server, 1);
    assert_eq!(read_answer(&watcher).status, 304, "a restore ends every wait");
}

fn a_vanished_pool_starts_anew_only_on_request(database: Database) {
    let server = replica(&database);
    database.tamper("DELETE FROM pool_heads; DELETE FROM pool_generations");
    assert!(server.put(TSDB, pool(2, 3)).detail(503, "pool_stale").contains("if_version=0"));
    let first = server.put(&format!("{TSDB}?if_version=0"), pool(2, 3)).ok().version();
    assert_recovers(&server, first);
    server.get(&format!("{WEB}?version=1")).problem(410, "version_lost");
}
