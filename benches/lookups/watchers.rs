//! One change that reaches 10,000 watchers, beside Consul's blocking queries on one key.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::contenders::{ASSIGNMENTS, Contender, pinned};
use crate::support::{Api, Database, Meter, eventually, free_port, median, pool, read_answer};

const WATCHERS: usize = 10_000;
const ROUNDS: usize = 7;
const KEY: &str = "/v1/kv/list";

pub fn measure() {
    let (database, port) = (Database::sqlite(), free_port());
    let allot = Contender::allot(&database, 7_000, &[]);
    let consul = Contender::peer(
        port,
        0,
        pinned(0, "consul").args(["agent", "-dev", "-hcl", &consul_config(port)]),
    );
    let [to_allot, to_consul] = [&allot, &consul].map(|it| Api::new(&it.url));
    // With three consumers, a new address changes every list.
    to_allot.put("/v1/pools/fleet?allow=mass_removal", pool(WATCHERS, 3)).ok();
    let list = to_allot.get(&format!("{ASSIGNMENTS}/web-1")).text();
    eventually("Consul has a leader", || to_consul.put(KEY, &list).status == 200);

    let at_rest = [&consul, &allot].map(|it| it.process.resident_bytes());
    let round = |round: usize| {
        let index = to_consul.get(KEY).header("x-consul-index").unwrap().to_owned();
        let watch = |_| to_consul.begin(&format!("GET {KEY}?raw&index={index}&wait=300s"), &[]);
        let of_consul =
            deliver(&consul, watch, || drop(to_consul.put(KEY, format!("{list}{round}")).ok()));
        let watch = |n| {
            let path = format!("{ASSIGNMENTS}/web-{n}");
            let condition = format!("If-None-Match: {}", to_allot.get(&path).etag());
            to_allot.begin(&format!("GET {path}?wait=300"), &[&condition])
        };
        let patch = json!({"consumers": {"db-1": {"address": format!("db-1:{}", 1000 + round)}}});
        [of_consul, deliver(&allot, watch, || drop(to_allot.patch("/v1/pools/fleet", patch).ok()))]
    };
    let rounds = Vec::from_iter((0..ROUNDS).map(round));
    println!("| | Consul | allot | Ratio |");
    let print = |what: &str, [consul, allot]: [f64; 2]| {
        println!("| {what} | {consul:.1} | {allot:.1} | {:.2}× |", allot / consul);
    };
    print(
        "From the write to the last answer, ms",
        [0, 1].map(|n| median(rounds.iter().map(|it| it[n].0))),
    );
    print(
        "Memory for each watcher, KiB",
        [0, 1].map(|n| ((rounds[0][n].1 - at_rest[n]) >> 10) as f64 / WATCHERS as f64),
    );
    print("Peak memory, MiB", [&consul, &allot].map(|it| (it.process.peak_bytes() >> 20) as f64));
}

fn consul_config(port: u16) -> String {
    let [server, gossip] = [(); 2].map(|()| free_port());
    format!(
        r#"disable_update_check = true, log_level = "error", bind_addr = "127.0.0.1"
           connect {{ enabled = false }}
           limits {{ http_max_conns_per_client = 0 }}
           ports {{ http = {port}, server = {server}, serf_lan = {gossip}, serf_wan = -1, dns = -1, grpc = -1 }}"#
    )
}

/// Returns the milliseconds until all watchers have their answer, and the server's memory before.
fn deliver(
    server: &Contender,
    watch: impl Fn(usize) -> std::net::TcpStream,
    change: impl FnOnce(),
) -> (f64, u64) {
    let watchers = Vec::from_iter((1..=WATCHERS).map(watch));
    eventually("all wait", || {
        let meter = Meter::start(&server.process);
        sleep(Duration::from_millis(300));
        meter.millis() < 10.0
    });
    let (memory, began) = (server.process.resident_bytes(), Instant::now());
    change();
    watchers.iter().for_each(|watcher| drop(read_answer(watcher).ok()));
    (began.elapsed().as_secs_f64() * 1e3, memory)
}
