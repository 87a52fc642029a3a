//! Generations' times never go backwards, whatever the clocks said.

use serde_json::Value;

use super::{readdress, with_version_1};
use crate::TSDB;
use crate::support::{Database, Server, retimed};

/// Imports an export after giving its rows these times.
fn with_times(export: &str, times: &[&str]) -> (Database, Server) {
    let times = Vec::from_iter(times.iter().map(|year| format!("{year}-01-01T00:00:00.000Z")));
    let database = Database::sqlite();
    database.import(&retimed(export, &times)).ok();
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
    let export = include_str!("../../format-2/export.jsonl");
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
