//! A write wakes only some watchers. These must include all whose answer it changes.

use serde_json::json;

use crate::TSDB;
use crate::support::{Database, Server, eventually, pool, read_answer};

#[test]
fn every_answer_that_changes_reaches_its_watcher_on_either_replica() {
    let database = Database::sqlite();
    let replicas = [Server::on(&database), Server::on(&database)];
    let [writer, follower] = &replicas;
    writer.put(TSDB, pool(14, 5)).ok();
    writer.patch(TSDB, json!({"unlisted": "hash"})).ok();
    let lists =
        (1..=14).map(|n| format!("assignments/web-{n}?")).chain(["assignments/guest?".into()]);
    let consumers = (1..=5).flat_map(|n| {
        ["json", "lines", "prometheus"].map(|format| format!("consumers/db-{n}?format={format}&"))
    });
    let paths = Vec::from_iter(lists.chain(consumers).map(|path| format!("{TSDB}/{path}")));
    let patch = |body| ("PATCH", "", body);
    for (method, path, body) in [
        ("PUT", "/producers/guest", json!({})),
        ("PUT", "/producers/guest", json!({"address": "guest:1"})),
        patch(json!({"producers": {"web-2": {"zone": "a"}}})),
        patch(json!({"consumers": {"db-1": {"address": "x:1"}}})),
        ("DELETE", "/producers/guest", json!({})),
        patch(json!({"unlisted": null, "producers": {"guest": {}}})),
        patch(json!({"consumers": {"db-6": {}}})),
        patch(json!({"consumers": {"db-2": {"address": "y:1"}}})),
        ("PUT", "/consumers/db-3/drain", json!({})),
        ("POST", "/rollback?to=7", json!({})),
    ] {
        follower.with("Cache-Control", "no-cache").get(TSDB).ok();
        let waiting = || replicas.iter().filter_map(|it| it.metric("allot_watchers")).sum::<f64>();
        eventually("the last watchers have left", || waiting() == 0.0);
        let watchers = replicas.iter().flat_map(|replica| {
            paths.iter().map(|path| {
                let etag = replica.get(path).etag();
                let condition = format!("If-None-Match: {etag}");
                (replica.begin(&format!("GET {path}wait=300"), &[&condition]), path.clone(), etag)
            })
        });
        let mut watchers = Vec::from_iter(watchers);
        eventually("all wait", || waiting() == watchers.len() as f64);

        writer.send(method, &format!("{TSDB}{path}"), &body).ok();
        watchers.retain(|(_, path, etag)| writer.get(path).etag() != *etag);
        assert!(!watchers.is_empty(), "{method} {path} {body}");
        for (connection, path, _) in watchers {
            assert_eq!(read_answer(&connection).ok().text(), writer.get(&path).text(), "{path}");
        }
    }
}
