//! Heavy work on one pool, or by one client, leaves the others their turn.

use std::io::Read;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Database, EXAMPLE, Server, eventually, pool, read_answer, run};
use crate::{TABLE, TSDB};

on_both_databases!(
    enrolments_with_their_own_reasons_share_a_plan,
    a_slow_write_lands_within_three_attempts,
    old_versions_of_a_large_pool_are_loaded_a_few_at_a_time,
);

const BIG: &str = "/v1/pools/big";

fn enrolments_with_their_own_reasons_share_a_plan(database: Database) {
    let server = Server::on(&database);
    server.put(TSDB, pool(20_000, 100)).ok();
    let enrol = |n| {
        let request = format!("PUT {TSDB}/producers/new-{n}?reason=boot-{n}");
        server.begin(&request, &[&format!("X-Request-Id: request-{n}")])
    };
    let enrolments: Vec<_> = (0..300).map(enrol).collect();
    server.patch(TSDB, json!({"unlisted": "hash"})).ok();
    let answers: Vec<_> = enrolments.iter().map(|stream| read_answer(stream).ok()).collect();
    assert!(server.plans() < 60, "{} plans", server.plans());

    let history = server.get(&format!("{TSDB}/generations?limit=1000")).json();
    let history = history["generations"].as_array().unwrap();
    let log = server.log();
    for (n, answer) in answers.into_iter().enumerate() {
        let own = history.iter().find(|row| row["reason"] == format!("boot-{n}")).unwrap();
        assert_eq!(own["changes"]["producers_added"], json!([format!("new-{n}")]));
        assert!(own["version"].as_u64() <= Some(answer.version()));
        assert_eq!(answer.body, server.get(&format!("{TABLE}/new-{n}")).body);
        let id = format!(r#""request-{n}""#);
        assert!(log.lines().any(|line| line.contains("recorded") && line.contains(&id)));
    }
}

#[test]
fn a_patch_waits_for_one_batch_of_enrolments_at_most() {
    let database = Database::sqlite();
    let server = Server::launch(database.command("serve").args(["--pool", EXAMPLE])).unwrap();
    let enrol = |n| server.begin(&format!("PUT {TSDB}/producers/new-{n}?reason={n}"), &[]);
    let blocked = database.block_writes();
    let mut enrolments = vec![enrol(0)];
    eventually("the first waits to commit", || server.plans() == 2);
    let patch = server.begin_with(&format!("PATCH {TSDB}"), json!({"fanout": 2}));
    sleep(Duration::from_millis(500));
    enrolments.extend((1..50).map(enrol));
    drop(blocked);
    assert_eq!(read_answer(&patch).ok().version(), 3);
    enrolments.iter().for_each(|stream| drop(read_answer(stream).ok()));
    run(&mut database.command("verify")).ok();
}

fn a_slow_write_lands_within_three_attempts(database: Database) {
    let (slow, quick) = (Server::on(&database), Server::on(&database));
    quick.put(TSDB, pool(4_000, 500)).ok();
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for n in (0..5_000).take_while(|_| !done.load(SeqCst)) {
                quick.put(&format!("{TSDB}/producers/new-{n}"), "").ok();
            }
        });
        eventually("the stream flows", || quick.plans() > 3);
        let answer = slow.patch(TSDB, json!({"fanout": 12}));
        done.store(true, SeqCst);
        answer.ok();
    });
    assert!(slow.plans() <= 3, "{} attempts", slow.plans());
}

fn old_versions_of_a_large_pool_are_loaded_a_few_at_a_time(database: Database) {
    let writer = Server::on(&database);
    let producers = if cfg!(debug_assertions) { 12_000 } else { 200_000 };
    writer.put(BIG, pool(producers, 100)).ok();
    (0..40).for_each(|n| drop(writer.put(&format!("{BIG}/producers/new-{n}"), "").ok()));
    let reader = Server::on(&database);
    let read =
        |version| reader.begin(&format!("GET {BIG}/assignments/web-1?version={version}"), &[]);
    let reads: Vec<_> = (1..=40).map(read).collect();
    writer.put(TSDB, pool(5, 3)).ok();
    reader.get(TABLE).ok();
    let (served, refused): (Vec<_>, Vec<_>) =
        reads.iter().map(read_answer).partition(|answer| answer.status == 200);
    assert!(served.len() >= 4 && !refused.is_empty());
    refused.into_iter().for_each(|answer| drop(answer.problem(503, "busy")));
}

#[test]
fn slow_plans_hold_up_no_small_pool_and_stop_when_their_clients_leave() {
    let database = Database::sqlite();
    let (server, other) = (Server::on(&database), Server::on(&database));
    let mut document = pool(0, 100_000);
    (document["strategy"], document["fanout"]) = ("hash".into(), 200.into());
    server.put(BIG, &document).ok();
    document["producers"] = pool(50_000, 0)["producers"].take();
    let producers = (0..50_000).map(|n| (n.to_string(), json!({})));
    let patch = json!({"producers": Value::from_iter(producers)});

    let spent = || server.process.processor_time();
    let before = spent();
    let mut slow = vec![server.begin_with("POST /v1/plan", &document)];
    slow.extend((0..3).map(|_| server.begin_with(&format!("PATCH {BIG}?dry_run=true"), &patch)));
    eventually("they are being planned", || spent() > before + Duration::from_secs(6));
    server.put(TSDB, pool(5, 3)).ok();
    other.put(TSDB, pool(5, 4)).ok();
    eventually("the small pool is followed", || server.get(TABLE).version() == 2);
    for stream in &mut slow {
        stream.set_nonblocking(true).unwrap();
        assert!(stream.read(&mut [0]).is_err(), "a slow plan ended too soon to prove anything");
    }

    drop(slow);
    let left = spent();
    eventually("the server comes to rest", || {
        let before = spent();
        sleep(Duration::from_millis(500));
        spent() < before + Duration::from_millis(50)
    });
    assert!(spent() < left + Duration::from_secs(4), "it went on planning");
}

#[test]
fn an_enrolment_does_not_queue_behind_plans_of_its_pools_size() {
    let server = Server::new(&[]);
    server.put(TSDB, pool(10_000, 100)).ok();
    let mut slow = pool(700, 100_000);
    (slow["strategy"], slow["fanout"]) = ("hash".into(), 200.into());
    let before = server.process.processor_time();
    let plans = [(); 4].map(|()| server.begin_with(&format!("PUT {BIG}?dry_run=true"), &slow));
    eventually("they are planned", || {
        server.process.processor_time() > before + Duration::from_secs(4)
    });
    server.put(&format!("{TSDB}/producers/guest"), "").ok();
    server.delete(&format!("{TSDB}/producers/guest")).ok();
    for plan in plans {
        plan.set_nonblocking(true).unwrap();
        assert!(plan.peek(&mut [0]).is_err(), "a plan has ended first");
    }
}
