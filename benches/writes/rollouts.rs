//! This benchmark asks whether an enrolment or a step costs more for a large rollout, in which 100
//! consumers become 125, ten lists at a time.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::company::{compare_costs, enrolling};
use crate::support::{Database, Meter, Server, median, pool, run};
use crate::{POOL, print_row};

const STEPS: u64 = 270;

pub fn measure() {
    println!("| Work | Without a rollout, ms | In one, ms | Ratio |");
    for producers in [10_000, 100_000, 900_000] {
        let databases = [Database::sqlite(), Database::sqlite()];
        let servers = databases.each_ref().map(Server::on);
        servers[0].put(POOL, pool(producers, 125)).ok();
        begin_rollout(&servers[1], producers, "1h");
        print_row(
            &format!("An enrolment among {producers}"),
            compare_costs(&servers, enrolling(producers)),
        );
    }
    println!("| Work | At 10,000 producers, ms | At 1,000,000, ms | Ratio |");
    let runs = [10_000, 1_000_000].map(|producers| std::thread::spawn(move || steps(producers)));
    let [small, large] = runs.map(|run| run.join().unwrap());
    for (n, what) in
        ["A step of ten", "`verify`, before the steps", "`verify`, after 270"].iter().enumerate()
    {
        print_row(what, [small[n], large[n]]);
    }
}

fn begin_rollout(server: &Server, producers: usize, interval: &str) {
    let mut document = pool(producers, 100);
    document["rollout"] = json!({"batch": 10, "interval": interval});
    server.put(POOL, &document).ok();
    document["consumers"] = pool(0, 125)["consumers"].take();
    server.put(POOL, &document).ok();
}

/// Returns all the processor time that a server spends for each step that it takes by itself, and how
/// long `verify` takes before those steps and after them.
fn steps(producers: usize) -> [f64; 3] {
    let database = Database::sqlite();
    let server = Server::on(&database);
    let version = || server.get(&format!("{POOL}/assignments/web-1")).version();
    let verify = || {
        server.post(&format!("{POOL}/rollout/pause"), "").ok();
        median((0..3).map(|_| {
            let began = Instant::now();
            run(&mut database.command("verify")).ok();
            began.elapsed().as_secs_f64() * 1e3
        }))
    };
    begin_rollout(&server, producers, "1s");
    let (before, mut costs) = (verify(), Vec::new());
    let first = server.post(&format!("{POOL}/rollout/resume"), "").version();
    while version() < first + STEPS {
        let (from, meter) = (version(), Meter::start(&server.process));
        sleep(Duration::from_secs(10));
        costs.push(meter.millis() / (version() - from) as f64);
    }
    [median(costs.into_iter()), before, verify()]
}
