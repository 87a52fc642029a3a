//! Several servers on one database.

use serde_json::json;

use crate::support::{Database, Server, eventually, names, pool, read_answer};
use crate::{TABLE, TSDB};

on_both_databases!(
    any_number_start_at_once,
    a_replica_asks_before_it_says_no_or_goes_back,
    a_watcher_wakes_for_its_own_change_alone,
);

fn any_number_start_at_once(database: Database) {
    let document = database.path("tsdb.json");
    std::fs::write(&document, pool(20, 4).to_string()).unwrap();
    let start = || Server::launch(database.command("serve").arg("--pool").arg(&document)).unwrap();
    let servers = std::thread::scope(|scope| {
        [(); 6].map(|()| scope.spawn(start)).map(|server| server.join().unwrap())
    });
    assert!(servers.iter().all(|server| server.get(TABLE).version() == 1));
    servers[0].put(TSDB, pool(20, 5)).ok();
    eventually("all follow unasked", || {
        servers.iter().all(|server| server.get(TABLE).version() == 2)
    });
}

fn a_replica_asks_before_it_says_no_or_goes_back(database: Database) {
    let (writer, reader) = (Server::on(&database), Server::on(&database));
    writer.put(TSDB, pool(3, 3)).ok();
    reader.get(TSDB).ok();
    let web = format!("{TABLE}/web-1");
    let readdress = |address: String| {
        writer.patch(TSDB, json!({"consumers": {"db-1": {"address": address}}})).version()
    };
    for n in 0..5 {
        writer.put(&format!("{TSDB}/producers/guest-{n}"), "").ok();
        reader.get(&format!("{TABLE}/guest-{n}")).ok();
        reader.get(&format!("{web}?version={}", readdress(format!("a:{n}")))).ok();
        let version = readdress(format!("b:{n}"));
        assert_eq!(reader.with("cache-control", "no-cache").get(&web).version(), version);
        readdress(format!("c:{n}"));
        assert_eq!(reader.with("if-none-match", &writer.get(&web).etag()).get(&web).status, 304);
    }
}

fn a_watcher_wakes_for_its_own_change_alone(database: Database) {
    let (writer, mut reader) = (Server::on(&database), Server::on(&database));
    writer.put(TSDB, pool(10, 8)).ok();
    let web = format!("{TABLE}/web-1");
    let watch = |server: &Server, seconds: u32| {
        let known = format!("If-None-Match: {}", writer.get(&web).etag());
        server.begin(&format!("GET {web}?wait={seconds}"), &[&known])
    };
    assert_eq!(read_answer(&watch(&reader, 1)).status, 304);

    let watcher = watch(&reader, 300);
    eventually("it waits", || reader.metric("allot_watchers") == Some(1.0));
    writer.put(&format!("{TSDB}/producers/guest"), "").ok();
    eventually("the other change arrives", || reader.get(&web).version() == 2);
    let primary = &names(&writer.get(&web).json()["consumers"])[0];
    writer.patch(TSDB, json!({"consumers": {primary: null}})).ok();
    let woken = read_answer(&watcher).ok();
    assert_eq!((woken.version(), woken.body), (3, writer.get(&web).body));

    let (abandoned, patient) = (watch(&reader, 300), watch(&reader, 300));
    eventually("both wait", || reader.metric("allot_watchers") == Some(2.0));
    drop(abandoned);
    eventually("one that hangs up is let go", || reader.metric("allot_watchers") == Some(1.0));
    assert_eq!(reader.process.terminate(), Some(0));
    assert_eq!(read_answer(&patient).status, 304);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_replica_that_hardly_polls_hears_of_a_change() {
    let database = Database::postgres();
    let writer = Server::on(&database);
    writer.put(TSDB, pool(5, 3)).ok();
    let reader = Server::launch(database.command("serve").args(["--poll-ms", "3600000"])).unwrap();
    let listeners = "SELECT COUNT(*) FROM pg_stat_activity WHERE query LIKE 'LISTEN%'";
    eventually("both listen", || database.sql(listeners).unwrap() == [2]);
    writer.put(TSDB, pool(5, 4)).ok();
    eventually("the reader follows unasked", || reader.get(TABLE).version() == 2);
}

#[test]
fn a_replica_that_was_frozen_does_not_take_what_it_holds_for_the_newest() {
    let database = Database::sqlite();
    let (writer, reader) = (Server::on(&database), Server::on(&database));
    writer.put(TSDB, pool(5, 3)).ok();
    reader.get(TABLE).ok();
    reader.process.signal("STOP");
    writer.put(TSDB, pool(5, 4)).ok();
    let read = reader.begin(&format!("GET {TABLE}/web-1"), &[]);
    std::thread::sleep(std::time::Duration::from_millis(1100));
    reader.process.signal("CONT");
    let answer = read_answer(&read).ok();
    assert!(answer.version() == 2 || answer.header("allot-stale").is_some());
}
