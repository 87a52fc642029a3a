//! This benchmark measures how soon a dead consumer has left every list, what that costs, and how
//! long a prober takes for a round. It needs PostgreSQL.

use std::collections::BTreeSet;
use std::net::TcpStream;
use std::process::Stdio;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::POOL;
use crate::sizes::with_zones_and_weights;
use crate::support::{
    Background, BlackHole, Consumer, Database, Meter, Server, eventually, median, names, pool,
    read_answer, run,
};

const AFTER: f64 = 10.0;
const WATCHERS: usize = 10_000;
const DEATHS: usize = 9;

pub fn measure() {
    time_to_the_last_list();
    time_for_a_round();
    println!("| At 700,000 producers | Ordinary drain, ms | Urgent drain | Taken out | Back |");
    cost_of_taking_out("All alike", pool(700_000, 100_000));
    cost_of_taking_out("With zones and weights", with_zones_and_weights(700_000));
}

fn time_to_the_last_list() {
    let database = Database::postgres();
    let replicas = [(); 2].map(|()| Server::on(&database));
    let mut consumers = Vec::from_iter((0..100).map(|_| Consumer::start()));
    let mut document = pool(WATCHERS, 0);
    let members = consumers.iter().zip(0..);
    document["consumers"] =
        members.map(|(it, n)| (format!("db-{n}"), json!({"address": it.address}))).collect();
    document["health"] = true.into();
    replicas[0].put(POOL, document).ok();
    let _probers = [0, 1, 2].map(|n| {
        let mut probe = replicas[n % 2].command(&["probe", "fleet", "--name", &n.to_string()]);
        Background::start(probe.stderr(Stdio::null()))
    });
    let watch = |n: usize| {
        let (replica, path) = (&replicas[n % 2], format!("{POOL}/assignments/web-{}", n + 1));
        let condition = format!("If-None-Match: {}", replica.get(&path).etag());
        replica.begin(&format!("GET {path}?wait=300"), &[&condition])
    };
    let mut watchers = Vec::from_iter((0..WATCHERS).map(watch));
    let waiting = || replicas.iter().filter_map(|it| it.metric("allot_watchers")).sum::<f64>();

    let (mut delays, mut disturbed) = (Vec::new(), 0);
    for (n, consumer) in consumers.iter_mut().enumerate().take(DEATHS) {
        eventually("all wait", || waiting() == WATCHERS as f64);
        let holders =
            names(&replicas[0].get(&format!("{POOL}/consumers/db-{n}")).json()["producers"]);
        let holders =
            BTreeSet::from_iter(holders.iter().map(|id| id[4..].parse::<usize>().unwrap() - 1));
        // Each death falls at another point of the probers' rounds.
        sleep(Duration::from_millis(fastrand::u64(..2000)));
        consumer.kill();
        let died = Instant::now();
        for &holder in &holders {
            assert!(!read_answer(&watchers[holder]).ok().text().contains(&consumer.address));
        }
        delays.push(died.elapsed().as_secs_f64());
        disturbed += watchers.iter().filter(|watcher| has_answer(watcher)).count();
        holders.into_iter().for_each(|holder| watchers[holder] = watch(holder));
    }
    let (typical, worst) = (median(delays.iter().copied()), delays.into_iter().fold(0.0, f64::max));
    println!(
        "from a death to its last holder's new list: `after` plus {:.2} s, and at worst {:.2} s; \
         {disturbed} other watchers were answered",
        typical - AFTER,
        worst - AFTER
    );
}

fn has_answer(watcher: &TcpStream) -> bool {
    watcher.set_nonblocking(true).unwrap();
    let has_answer = watcher.peek(&mut [0]).is_ok();
    watcher.set_nonblocking(false).unwrap();
    has_answer
}

/// A hundred listeners stand for 10,000 consumers, whose addresses differ in their paths.
fn time_for_a_round() {
    let (listeners, hole) =
        (Vec::from_iter((0..100).map(|_| Consumer::start())), BlackHole::start());
    let server = Server::new(&[]);
    for check in ["tcp", "http:/ready"] {
        let [healthy, hanging] = [0, 100].map(|hanging| {
            let members = (0..10_000).map(|n| {
                let address = match n % 100 == 99 && hanging > 0 {
                    true => format!("127.0.0.1:{}/{n}", hole.port),
                    false => format!("{}/{n}", listeners[n % 100].address),
                };
                (format!("db-{n:05}"), json!({"address": address}))
            });
            server.put(POOL, json!({"consumers": Value::from_iter(members)})).ok();
            median((0..3).map(|_| {
                let began = Instant::now();
                let table =
                    run(&mut server.command(&["probe", "fleet", "--once", "--check", check])).ok();
                assert_eq!(table.matches(" up").count(), 10_000 - hanging);
                began.elapsed().as_secs_f64()
            }))
        });
        println!(
            "a round of 10,000 `{check}` checks: {healthy:.2} s, and {hanging:.2} s if 100 hang"
        );
    }
}

/// Measures the processor time of one server. Taking out and bringing back include the report.
fn cost_of_taking_out(what: &str, mut document: Value) {
    let server = Server::new(&[]);
    document["health"] = json!({"after": "0s", "back": "0s"});
    server.put(POOL, document).ok();
    let report = |version: u64, down: &[&str]| {
        server.put(&format!("{POOL}/probes/one"), json!({"version": version, "down": down})).ok();
    };
    let list = format!("{POOL}/assignments/web-1");
    let cost_of_reporting = |down: &[&str]| {
        let (version, meter) = (server.get(&list).version(), Meter::start(&server.process));
        report(version, down);
        while server.get(&list).version() == version {
            sleep(Duration::from_millis(50));
        }
        meter.millis()
    };
    let cost_of_draining = |path: &str, query: &str| {
        let meter = Meter::start(&server.process);
        server.put(&format!("{path}?{query}"), "").ok();
        let cost = meter.millis();
        server.delete(path).ok();
        cost
    };
    let rounds = Vec::from_iter((1..=9).map(|n| {
        let (id, path) = (format!("db-{n}"), format!("{POOL}/consumers/db-{n}/drain"));
        let (ordinary, urgent) =
            (cost_of_draining(&path, ""), cost_of_draining(&path, "urgent=true"));
        [ordinary, urgent, cost_of_reporting(&[&id]), cost_of_reporting(&[])]
    }));
    let [ordinary, others @ ..] = [0, 1, 2, 3].map(|kind| median(rounds.iter().map(|it| it[kind])));
    let others = others.map(|cost| format!("{cost:.1}, {:.2}×", cost / ordinary));
    println!("| {what} | {ordinary:.1} | {} |", others.join(" | "));
}
