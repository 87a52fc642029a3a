//! What the pages say when the server itself is in trouble.

use serde_json::json;

use super::paced;
use crate::TSDB;
use crate::support::{Database, Server, assert_in_order, eventually, pool, run};

on_both_databases!(a_stale_replica_shows_what_it_has_and_claims_no_more);

/// Leaves a pool at version 2, in the middle of a paced drain.
fn in_mid_drain(database: &Database) -> Server {
    let server = Server::on(database);
    server.put(TSDB, paced("1h")).ok();
    server.put(&format!("{TSDB}/consumers/db-1/drain?reason=new+disks"), "").ok();
    server.check_in("web-1", json!({"version": 2}));
    server
}

fn assert_claims_no_more_than_it_knows(server: &Server, notice: &str) {
    let browser = server.with("accept", "text/html");
    for (path, pieces) in [
        ("", &["16 lists to go", "db-1 – drained", "Busiest"][..]),
        ("?producer=gone", &["Removed members cannot be searched now"]),
        ("/consumers/db-1", &["cannot be told now", "It is drained", "If it dies", "Producers"]),
        ("/consumers/db-99", &["does not have it"]),
        ("/producers", &["70 producers"]),
        ("/producers/web-1", &["Consumers, primary first", "The history cannot be read now"]),
    ] {
        let page = browser.get(&format!("/pools/tsdb{path}")).ok().words();
        assert_in_order(&page, &[&[notice], pieces].concat());
        assert!(!page.contains("is healthy") && !page.contains("It is safe"), "{page}");
    }
    run(&mut server.command(&["show", "tsdb"])).exits(0).prints("# db-1: drained\n");
}

fn a_stale_replica_shows_what_it_has_and_claims_no_more(database: Database) {
    let server = in_mid_drain(&database);
    database.tamper("UPDATE pool_heads SET version = 3, digest = 'of a row that is lost'");
    eventually("it is stale", || server.get(TSDB).header("allot-stale").is_some());
    assert_claims_no_more_than_it_knows(&server, "may not be the present");
}

#[test]
fn a_damaged_old_row_costs_a_status_nothing() {
    let database = Database::sqlite();
    let server = Server::on(&database);
    server.put(TSDB, pool(3, 4)).ok();
    // This changes so much that it is a checkpoint, and the pool can be read without its first row.
    server.put(&format!("{TSDB}?allow=mass_removal"), paced("1h")).ok();
    server.put(&format!("{TSDB}/consumers/db-1/drain"), "").ok();
    database.tamper("UPDATE pool_generations SET content = '{}' WHERE version = 1");
    let status = server.status();
    assert_eq!(status["healthy"], true);
    assert_eq!(status["out"][0]["by"]["version"], 3);
    assert_eq!(status["rollout"]["writes"][0]["version"], 3);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn without_the_database_the_pages_come_from_memory_and_speak_of_no_write() {
    let database = Database::postgres();
    let server = in_mid_drain(&database);
    database.crash().ok();
    eventually("it is stale", || server.get(TSDB).header("allot-stale").is_some());
    assert_claims_no_more_than_it_knows(&server, "This is what it last knew");
    assert_in_order(
        &server.get("/").ok().words(),
        &["what it last knew", "no problem known rollout running 1 drained"],
    );
    for path in ["/history", "/history/1", "?version=1", "/producers?state=behind"] {
        let page = server.with("accept", "text/html").get(&format!("/pools/tsdb{path}"));
        assert!(
            page.status == 503
                && page.words().contains("Try again")
                && !page.words().contains("write"),
            "{}",
            page.words()
        );
    }
    let write = server.patch(TSDB, json!({"fanout": 2})).detail(503, "database_unavailable");
    assert!(write.contains("may have been stored"), "{write}");

    database.start();
    eventually("all is told again", || {
        server.get("/pools/tsdb").words().contains("in version 2: new disks")
    });
}
