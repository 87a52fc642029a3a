//! This benchmark measures enrolment, storage, watchers and loading, with the real binary on both
//! databases.
//!
//! Run it with `cargo bench --bench storage`. It needs PostgreSQL and 10,100 file descriptors. With
//! `-- history`, it searches a long history instead, and with `-- past` it asks about the present
//! of one.

#[path = "../tests/support/mod.rs"]
mod support;

use std::io::Write;
use std::time::Instant;

use serde_json::{Value, json};
use support::{Database, Server, eventually, median, pool, read_answer};

const POOL: &str = "/v1/pools/fleet";

fn main() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    if std::env::args().any(|argument| argument == "past") {
        return long_past();
    }
    let databases: [(_, fn() -> Database); 2] =
        [("SQLite", Database::sqlite), ("PostgreSQL", Database::postgres)];
    for (name, new_database) in databases {
        if std::env::args().any(|argument| argument == "history") {
            println!("{name}, 70,000 producers × 10,000 consumers");
            history_searches(&new_database());
            continue;
        }
        println!("{name}, 7,000 producers × 1,000 consumers");
        enrolment(new_database);
        watchers(&new_database());
        loading(&new_database());
    }
}

fn serve_fleet(database: &Database) -> Server {
    let server = Server::on(database);
    server.put(POOL, pool(7000, 1000)).ok();
    server
}

fn seconds(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64()
}

fn stored_bytes(database: &Database) -> i64 {
    let size = match database.port {
        Some(_) => {
            "SELECT pg_total_relation_size('pool_generations') + pg_total_relation_size('pool_heads')"
        }
        None => "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
    };
    database.sql(size).unwrap()[0]
}

fn enrolment(new_database: fn() -> Database) {
    let paths: Vec<_> = (0..1000).map(|n| format!("{POOL}/producers/new-{n}")).collect();
    let database = new_database();
    let server = serve_fleet(&database);
    let before = stored_bytes(&database);
    let in_turn = seconds(|| paths.iter().for_each(|path| drop(server.put(path, "").ok())));
    let kib = (stored_bytes(&database) - before) as f64 / 1024.0 / 1000.0;
    println!(
        "  1,000 enrolments one at a time: {:.0} a second, {kib:.1} KiB each",
        1000.0 / in_turn
    );

    let database = new_database();
    let server = serve_fleet(&database);
    let mut connections: Vec<_> = paths.iter().map(|_| server.connect()).collect();
    let at_once = seconds(|| {
        for (connection, path) in connections.iter_mut().zip(&paths) {
            connection
                .write_all(format!("PUT {path} HTTP/1.1\r\nHost: localhost\r\n\r\n").as_bytes())
                .unwrap();
        }
        connections.iter().for_each(|connection| drop(read_answer(connection).ok()));
    });
    let report = server.get(&format!("{POOL}/report"));
    let generations = report.version() - 1;
    let report = report.json();
    let loads = || {
        report["consumers"].as_object().unwrap().values().map(|row| row["load"].as_u64().unwrap())
    };
    println!(
        "  1,000 at once: {:.0} a second, {:.0}× the rate, in {generations} generations; loads {}–{}",
        1000.0 / at_once,
        in_turn / at_once,
        loads().min().unwrap(),
        loads().max().unwrap(),
    );
}

fn watchers(database: &Database) {
    let server = serve_fleet(database);
    let paths = (1..=7000).map(|n| format!("{POOL}/assignments/web-{n}"));
    let etags: Vec<_> = paths.map(|path| (server.get(&path).etag(), path)).collect();
    let before = server.process.resident_bytes();
    let watch = |(etag, path): &(String, String)| {
        server.begin(&format!("GET {path}?wait=300"), &[&format!("If-None-Match: {etag}")])
    };
    let _watchers: Vec<_> = etags.iter().cycle().take(10_000).map(watch).collect();
    eventually("all wait", || server.metric("allot_watchers") == Some(10_000.0));
    let kib = (server.process.resident_bytes() - before) as f64 / 1024.0 / 10_000.0;
    println!("  10,000 idle watchers: {kib:.1} KiB each");
}

/// Times a start and the read of an old version, after a short history and after a long one. To
/// make the history, producers enrol and leave again, so the pool keeps its size.
fn loading(database: &Database) {
    const SAMPLES: u64 = 20;
    let writer = serve_fleet(database);
    let mut version = 1_u64;
    let [short, long] = [1_000, 10_000].map(|generations| {
        // The time of a start depends on the rows since the last checkpoint, so many are sampled.
        let mut start_up = 0.0;
        while version < generations {
            let method = if version % 2 == 1 { "PUT" } else { "DELETE" };
            version = writer
                .send(method, &format!("{POOL}/producers/guest-{}", version.div_ceil(2)), "")
                .version();
            if generations - version < 13 * SAMPLES && (generations - version).is_multiple_of(13) {
                let mut server = None;
                start_up += seconds(|| server = Some(Server::on(database)));
            }
        }
        let reader = Server::on(database);
        let old = (0..SAMPLES).map(|n| {
            format!("{POOL}/assignments/web-1?version={}", 7 + n * (generations / SAMPLES - 1))
        });
        [start_up, seconds(|| old.for_each(|path| drop(reader.get(&path).ok())))]
            .map(|total| total * 1e3 / SAMPLES as f64)
    });
    for (what, (short, long)) in ["start-up", "an old version"].iter().zip(short.iter().zip(long)) {
        println!(
            "  {what}: {short:.1} ms at 1,000 generations, {long:.1} ms at 10,000; {:.2}×",
            long / short
        );
    }
}

fn has_whole_chart(server: &Server) -> bool {
    !server.get("/pools/fleet").ok().text().contains("Load the page again")
}

/// Times searches of a short history and of a long one. Each search goes to a replica that has just
/// started, and is then repeated.
fn history_searches(database: &Database) {
    const SAMPLES: usize = 9;
    let writer = Server::on(database);
    writer.put(POOL, pool(70_000, 10_000)).ok();
    let mut version = 1_usize;
    let [short, long] = [100, 10_000].map(|generations| {
        while version < generations {
            // Enrolments with different reasons make a generation each, even in a shared commit.
            let enrol =
                |n| writer.begin(&format!("PUT {POOL}/producers/guest-{n}?reason={n}"), &[]);
            let batch: Vec<_> = (version..generations - 1).take(49).map(enrol).collect();
            batch.iter().for_each(|connection| drop(read_answer(connection).ok()));
            let removal = json!({"consumers": {format!("db-{}", version + 1): null}});
            version = writer.patch(POOL, removal).version() as usize;
        }
        let samples = (1..=SAMPLES).map(|n| {
            let row =
                writer.get(&format!("{POOL}/generations/{}", n * generations / (SAMPLES + 1)));
            let time = row.json()["created_at"].as_str().unwrap().to_owned();
            let history = format!("{POOL}/generations?producer=web-{}", 7001 * n);
            let at = format!("{POOL}/assignments/web-1?at={time}");
            let reader = Server::on(database);
            let ask = |path: &str| 1e3 * seconds(|| drop(reader.get(path).ok()));
            let chart =
                || 1e3 * seconds(|| eventually("the chart is whole", || has_whole_chart(&reader)));
            [ask(&history), ask(&history), ask(&at), ask(&at), chart(), chart()]
        });
        let samples: Vec<_> = samples.collect();
        [0, 1, 2, 3, 4, 5].map(|question| {
            let mut times: Vec<_> = samples.iter().map(|sample| sample[question]).collect();
            *times.select_nth_unstable_by(SAMPLES / 2, f64::total_cmp).1
        })
    });
    let questions = [
        "a producer's history, first",
        "again",
        "`at=`, first",
        "again",
        "the page with its chart, first",
        "again",
    ];
    for (what, (short, long)) in questions.iter().zip(short.iter().zip(long)) {
        println!(
            "  {what}: {short:.1} ms at 100 generations, {long:.1} ms at 10,000; {:.2}×",
            long / short
        );
    }
}

/// Makes a pool of 100,000 producers whose zones have been drained in turn, and one still is. Some
/// producers have `confirmed` the last version.
fn drained(times: usize, confirmed: usize) -> Database {
    let database = Database::sqlite();
    let mut server = Server::on(&database);
    let mut document = pool(100_000, 0);
    let consumers = (0..100).map(|n| (format!("db-{n}"), json!({"zone": format!("z{}", n % 4)})));
    document["consumers"] = Value::from_iter(consumers);
    let mut version = server.put(POOL, document).version();
    for n in 1..=times {
        let zone = format!("{POOL}/zones/z{}/drain", n % 4);
        version = server.put(&zone, "").version();
        if n < times {
            server.delete(&zone).ok();
        }
    }
    for n in 1..=confirmed {
        server.put(&format!("{POOL}/producers/web-{n}/status"), json!({"version": version})).ok();
    }
    server.process.terminate();
    database
}

/// Measures a replica from its start to its first answer, after 4 drains of a zone and after 40.
fn long_past() {
    println!("| Question | Check-ins | 4 drains, ms | 40, ms | Ratio | 4, peak MiB | 40 | Ratio |");
    // A full page of such large generations would take more memory than the search does.
    let search = "generations?producer=web-1&limit=1";
    for check_ins in [100_000, 0] {
        let databases = [4, 40].map(|times| drained(times, check_ins));
        let questions =
            [("status", "512"), ("consumers/db-0/holders", "512"), (search, "512"), (search, "96")];
        for (path, cache) in questions.into_iter().filter(|it| check_ins > 0 || it.0 != search) {
            let ask = |database: &Database| {
                let mut server = None;
                let time = seconds(|| {
                    let started =
                        Server::launch(database.command("serve").args(["--cache-mib", cache]));
                    server.insert(started.unwrap()).get(&format!("{POOL}/{path}")).ok();
                });
                [time * 1e3, (server.unwrap().process.peak_bytes() >> 20) as f64]
            };
            let rounds = Vec::from_iter((0..5).map(|_| databases.each_ref().map(ask)));
            let cells = [0, 1].map(|figure| {
                let [short, long] =
                    [0, 1].map(|n| median(rounds.iter().map(|round| round[n][figure])));
                format!("{short:.0} | {long:.0} | {:.1}×", long / short)
            });
            println!("| {path}, cache {cache} | {check_ins} | {} |", cells.join(" | "));
        }
    }
}
