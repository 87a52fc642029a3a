//! This benchmark measures what a server spends while nothing happens.

use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use crate::support::{Database, Meter, Server, eventually, pool};
use crate::{POOL, print_row};

const SETTLING: Duration = Duration::from_secs(20);
const WATCHED: Duration = Duration::from_secs(30);

pub fn measure() {
    println!("| Idle | Without, % of a core | With | Ratio |");
    compare("2,000 pools with an enrolled producer each, and `lease: 15m`", |server, has_lease| {
        let mut document = pool(7, 3);
        document["lease"] = json!(has_lease.then_some("15m"));
        for path in (0..2_000).map(|n| format!("/v1/pools/p{n}")) {
            server.put(&path, &document).ok();
            server.put(&format!("{path}/producers/guest"), "").ok();
        }
    });
    compare(
        "100,000 producers, and a rollout that all their check-ins halt",
        |server, is_halted| {
            server.put(POOL, pool(100_000, 100)).ok();
            if is_halted {
                halt(server);
            }
        },
    );
}

fn halt(server: &Server) {
    server.patch(POOL, json!({"rollout": {"batch": 10, "interval": "1s"}})).ok();
    let version = server.patch(POOL, json!({"consumers": {"db-new": {}}})).version();
    for n in 1..=100_000 {
        let failure = json!({"version": version, "error": "it does not start"});
        server.put(&format!("{POOL}/producers/web-{n}/status"), failure).ok();
    }
    let state = || server.get(&format!("{POOL}/status")).json()["rollout"]["state"].take();
    eventually("it is halted", || state() == "halted");
}

/// Watches two servers side by side, of which the second has the feature.
fn compare(what: &str, prepare: impl Fn(&Server, bool)) {
    let servers = [false, true].map(|has_feature| {
        let database = Database::sqlite();
        let server = Server::on(&database);
        prepare(&server, has_feature);
        (server, database)
    });
    sleep(SETTLING);
    let processes = servers.each_ref().map(|(server, _)| &server.process);
    let (meters, written) = (processes.map(Meter::start), processes.map(|it| it.written_bytes()));
    sleep(WATCHED);
    print_row(what, meters.map(|meter| meter.millis() / WATCHED.as_secs_f64() / 10.0));
    let rates = [0, 1].map(|n| (processes[n].written_bytes() - written[n]) / WATCHED.as_secs());
    println!("| Bytes written a second | {} | {} | |", rates[0], rates[1]);
}
