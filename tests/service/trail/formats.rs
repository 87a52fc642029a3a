//! What earlier releases stored opens whole, gives the same answers, and can be written on.
//!
//! Each folder `format-N` was made once, by the release of that format, and is never made again. It
//! has a database, its export, and the SHA-256 of the answers that this release gave.

use std::fs;

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::{Database, PROJECT, Server, run};

const RELEASED: [i64; 2] = [1, 2];
const NEWEST: i64 = 3;

on_both_databases!(the_export_of_format_1_opens, the_export_of_format_2_opens);

fn the_export_of_format_1_opens(database: Database) {
    assert_export_opens(1, &database);
}

fn the_export_of_format_2_opens(database: Database) {
    assert_export_opens(2, &database);
}

#[test]
fn each_released_database_opens_and_goes_on_in_the_newest_format() {
    for format in RELEASED {
        let database = released_database(format);
        assert_eq!(database.sql("SELECT MAX(format) FROM pool_generations").unwrap(), [format]);
        assert_eq!(database.export(), fs::read_to_string(fixture(format, "export.jsonl")).unwrap());
        let server = Server::on(&database);
        server.put("/v1/pools/fleet/producers/newcomer", "").ok();
        let of_new_row = "SELECT format FROM pool_generations WHERE pool = 'fleet' ORDER BY version DESC LIMIT 1";
        assert_eq!(database.sql(of_new_row).unwrap(), [NEWEST]);
        run(&mut database.command("verify")).ok();
        assert_answers_as_released(format, &Server::on(&database));
    }
}

#[test]
fn a_drain_and_a_rollout_of_format_2_are_carried_to_their_end() {
    const PACED: &str = "/v1/pools/paced";
    let database = released_database(2);
    let server = Server::on(&database);
    let rollout = server.get(&format!("{PACED}/status")).json()["rollout"].take();
    assert_eq!(rollout["state"], json!("paused"));
    let lists = |query: &str| server.get(&format!("{PACED}/assignments{query}")).ok().text();

    server.post(&format!("{PACED}/rollout/finish"), "").ok();
    assert!(!lists("").contains("db-2"), "the rollout ends with the drained consumer in no list");
    server.delete(&format!("{PACED}/consumers/db-2/drain")).ok();
    server.post(&format!("{PACED}/rollout/finish"), "").ok();
    assert_eq!(lists(""), lists("?version=1"));
    run(&mut database.command("verify")).ok();
}

fn fixture(format: i64, name: &str) -> String {
    format!("{PROJECT}/tests/service/format-{format}/{name}")
}

fn released_database(format: i64) -> Database {
    let database = Database::sqlite();
    fs::copy(fixture(format, "allot.db"), database.path("allot.db")).unwrap();
    run(&mut database.command("verify")).ok();
    database
}

fn assert_export_opens(format: i64, database: &Database) {
    database.import(&fs::read_to_string(fixture(format, "export.jsonl")).unwrap()).ok();
    assert_answers_as_released(format, &Server::on(database));
}

fn assert_answers_as_released(format: i64, server: &Server) {
    let answers = fs::read_to_string(fixture(format, "checksums.txt")).unwrap();
    assert!(answers.lines().count() >= 16);
    for (checksum, path) in answers.lines().map(|line| line.split_once(' ').unwrap()) {
        assert_eq!(hex::encode(Sha256::digest(server.get(path).ok().body)), checksum, "{path}");
    }
}
