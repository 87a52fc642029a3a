//! This benchmark asks whether the same work costs more in the company of watchers, of dry runs, of other
//! pools, or of a long history.

use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::support::{Database, Meter, Server, eventually, median, pool, run};
use crate::{POOL, newcomer_path, print_row};

const ROUNDS: usize = 15;

pub fn measure_cost() {
    println!("| Work | Alone, ms | In company, ms | Ratio |");
    watchers(("assignments/web", 10_000), 70_000);
    watchers(("consumers/db", 5_000), 350_000);
    dry_runs();
    other_pools();
    history();
}

fn serve_fleet(database: &Database, producers: usize) -> Server {
    let server = Server::on(database);
    server.put(POOL, pool(producers, producers / 7)).ok();
    server
}

/// Returns the median processor time of one call of `work` on each server, in milliseconds. The
/// servers take turns of 20 calls, so that noise affects both alike.
pub fn compare_costs(servers: &[Server; 2], work: impl Fn(&Server, usize)) -> [f64; 2] {
    let turn = |server: &Server, round: usize| {
        let meter = Meter::start(&server.process);
        (0..20).for_each(|n| work(server, 20 * round + n));
        meter.millis() / 20.0
    };
    let rounds = (0..ROUNDS).map(|round| servers.each_ref().map(|server| turn(server, round)));
    let rounds = Vec::from_iter(rounds);
    [0, 1].map(|server| median(rounds.iter().map(|round| round[server])))
}

pub fn enrolling(producers: usize) -> impl Fn(&Server, usize) {
    move |server, n| drop(server.put(&format!("{POOL}/{}", newcomer_path(n, producers)), "").ok())
}

fn watchers((kind, count): (&str, usize), producers: usize) {
    let databases = [Database::sqlite(), Database::sqlite()];
    let servers = databases.each_ref().map(|database| serve_fleet(database, producers));
    let watched = &servers[1];
    let watch = |n| {
        let path = format!("{POOL}/{kind}-{n}");
        let condition = format!("If-None-Match: {}", watched.get(&path).etag());
        watched.begin(&format!("GET {path}?wait=300"), &[&condition])
    };
    let _watchers: Vec<TcpStream> = (1..=count).map(watch).collect();
    eventually("all wait", || watched.metric("allot_watchers") == Some(count as f64));
    let what = format!("An enrolment among {producers}, with {count} watchers of `{kind}-N`");
    print_row(&what, compare_costs(&servers, enrolling(producers)));
}

/// Times enrolments by the clock, while two clients keep the workers for large plans busy.
fn dry_runs() {
    const PRODUCERS: usize = 400_000;
    let (database, is_done) = (Database::sqlite(), AtomicBool::new(false));
    let server = serve_fleet(&database, PRODUCERS);
    let mean_time = |from: usize| {
        let times = (from..from + 100).map(|n| {
            sleep(Duration::from_millis(50));
            let began = Instant::now();
            enrolling(PRODUCERS)(&server, n);
            began.elapsed().as_secs_f64() * 1e3
        });
        times.sum::<f64>() / 100.0
    };
    enrolling(PRODUCERS)(&server, 1_000);
    let alone = mean_time(0);
    let in_company = std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                while !is_done.load(Relaxed) {
                    server.patch(&format!("{POOL}?dry_run=true"), r#"{"fanout": 5}"#).ok();
                }
            });
        }
        let time = mean_time(100);
        is_done.store(true, Relaxed);
        time
    });
    print_row("An enrolment among 400,000, with two dry runs", [alone, in_company]);
}

fn other_pools() {
    let databases = [Database::sqlite(), Database::sqlite()];
    let servers = databases.each_ref().map(|database| serve_fleet(database, 7_000));
    (0..2_000).for_each(|n| drop(servers[1].put(&format!("/v1/pools/other-{n}"), pool(7, 3)).ok()));
    print_row("An enrolment, with 2,000 other pools", compare_costs(&servers, enrolling(7_000)));
    let miss = |server: &Server, n| {
        server.get(&format!("{POOL}/assignments/nobody-{n}")).problem(404, "producer_not_found");
    };
    print_row("A 404, with 2,000 other pools", compare_costs(&servers, miss));
}

/// Times `verify` and `import`. Unlike the other rows, these give wall-clock time.
fn history() {
    const PRODUCERS: usize = 700_000;
    let database = Database::sqlite();
    let server = serve_fleet(&database, PRODUCERS);
    let times = || {
        let export = database.export();
        let verify = || drop(run(&mut database.command("verify")).ok());
        let import = || drop(Database::sqlite().import(&export).ok());
        [&verify as &dyn Fn(), &import].map(|work| {
            median((0..3).map(|_| {
                let began = Instant::now();
                work();
                began.elapsed().as_secs_f64() * 1e3
            }))
        })
    };
    let before = times();
    (0..500).for_each(|n| enrolling(PRODUCERS)(&server, n));
    for (command, times) in ["verify", "import"].iter().zip(before.into_iter().zip(times())) {
        print_row(&format!("`{command}` of 700,000 producers, with 500 enrolments"), times.into());
    }
}
