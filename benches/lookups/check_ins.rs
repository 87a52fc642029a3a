//! This benchmark measures what check-ins cost, when 100,000 producers each send one a minute to
//! two replicas on PostgreSQL.

use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

use crate::ROUNDS;
use crate::contenders::Contender;
use crate::keep_alive;
use crate::support::{Api, Database, Server, read_answer};

const PRODUCERS: usize = 100_000;
const CONNECTIONS: usize = 32;
const MINUTE: Duration = Duration::from_secs(60);
const MINUTES: usize = 8;

static IS_SENDING: AtomicBool = AtomicBool::new(false);
static SENT: AtomicUsize = AtomicUsize::new(0);

pub fn measure_cost() {
    // The measured replica has core 0. The other one, the database, wrk and the sender share core
    // 1.
    let database = Database::postgres();
    let (measured, other) = (Contender::allot(&database, PRODUCERS, &[]), Server::on(&database));
    let replicas = [Api::new(&measured.url), Api::clone(&other)];
    spawn(move || keep_sending(replicas));
    let send_for_a_minute = || {
        let before = SENT.load(Relaxed);
        IS_SENDING.store(true, Relaxed);
        sleep(MINUTE);
        let table = database.sql("SELECT pg_total_relation_size('pool_check_ins')").unwrap()[0];
        let rows = database.sql("SELECT COUNT(*) FROM pool_check_ins").unwrap()[0];
        println!(
            "{} check-ins in a minute; {rows} rows, {} MiB",
            SENT.load(Relaxed) - before,
            table >> 20
        );
    };
    send_for_a_minute();

    let turn = |is_sending| {
        IS_SENDING.store(is_sending, Relaxed);
        // This pause keeps the last flush of check-ins out of an idle turn.
        sleep(Duration::from_millis(300));
        let turn = keep_alive::turn(&measured, "web-", "unread", 0);
        [turn.rate, turn.efficiency]
    };
    let rounds: Vec<_> = (0..ROUNDS).map(|_| [turn(false), turn(true)]).collect();
    for (figure, what) in
        ["a second", "for each second of the replica's processor"].iter().enumerate()
    {
        let mut pairs: Vec<_> = rounds.iter().map(|round| round.map(|turn| turn[figure])).collect();
        pairs.sort_by(|a, b| (a[1] / a[0]).total_cmp(&(b[1] / b[0])));
        let [idle, busy] = pairs[ROUNDS / 2];
        println!(
            "look-ups {what}: {idle:.0} when idle, {busy:.0} beside check-ins: {:.2}×",
            busy / idle
        );
    }

    (1..MINUTES).for_each(|_| send_for_a_minute());
    IS_SENDING.store(false, Relaxed);
    println!("{}", other.get("/v1/pools/fleet/status").json()["producers"]);
}

/// Sends check-ins at a steady rate whenever [`IS_SENDING`] is set. The sender shares wrk's core,
/// so it is kept cheap, with one thread and bare sockets.
fn keep_sending(replicas: [Api; 2]) {
    let mut connections = Vec::from_iter((0..CONNECTIONS).map(|n| replicas[n % 2].connect()));
    let (pause, mut due) = (MINUTE * CONNECTIONS as u32 / PRODUCERS as u32, Instant::now());
    loop {
        due += pause;
        sleep(due.saturating_duration_since(Instant::now()));
        if !IS_SENDING.load(Relaxed) {
            continue;
        }
        for connection in &mut connections {
            let producer = 1 + SENT.fetch_add(1, Relaxed) * 104_729 % PRODUCERS;
            let request = format!(
                "PUT /v1/pools/fleet/producers/web-{producer}/status HTTP/1.1\r\n\
                 Host: localhost\r\nContent-Length: 13\r\n\r\n{{\"version\":1}}"
            );
            connection.write_all(request.as_bytes()).unwrap();
        }
        connections.iter().for_each(|connection| drop(read_answer(connection).ok()));
    }
}
