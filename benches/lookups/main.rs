//! This benchmark compares look-ups with nginx serving the same answers from files, and with a bare
//! axum route.
//!
//! Run it with `cargo bench --bench lookups`. The servers take turns on core 0, and wrk runs on
//! core 1. It needs nginx, wrk, taskset and PostgreSQL. With `-- check-ins`, it measures what
//! check-ins cost instead.

mod check_ins;
#[path = "../../tests/support/mod.rs"]
mod support;

use std::fs;
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use axum::serve::ListenerExt;
use support::{Api, Background, Database, Server, allot, eventually, free_port, pool, run};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The servers take many short turns, so that noise affects them all alike.
const ROUNDS: usize = 31;
const TURN_DURATION: &str = "1s";
const ASSIGNMENTS: &str = "/v1/pools/fleet/assignments";

/// This script asks for every producer's list in a shuffled order. At the end it prints the rate,
/// the 99th percentile of latency and the number of errors.
const WRK_SCRIPT: &str = r#"
local requests, last = {}, 0
function init(args)
  for n = 1, tonumber(args[1]) do
    requests[n] = wrk.format(nil, wrk.path .. "/web-" .. (1 + n * 104729 % tonumber(args[1])))
  end
end
function request() last = last % #requests + 1; return requests[last] end
function done(all, latency)
  local e = all.errors
  print(all.requests / all.duration * 1e6, latency:percentile(99) / 1e3, e.status + e.read + e.write + e.connect)
end
"#;

/// A round holds what [`measure`] returned for each contender.
type Round = [(f64, f64); 6];

struct Contender {
    name: &'static str,
    url: String,
    producers: usize,
    token: Option<String>,
    process: Background,
}

fn main() {
    if let [_, mode, port, body] = &std::env::args().collect::<Vec<_>>()[..]
        && mode == "bare"
    {
        return serve_bare(port.parse().unwrap(), body.clone().leak());
    }
    if std::env::args().any(|argument| argument == "check-ins") {
        return check_ins::measure_cost();
    }
    let databases = [Database::sqlite(), Database::sqlite(), Database::postgres()];
    let [small, large, postgres] = &databases;
    let folder = small.folder.path();
    let tokens = small.path("tokens").display().to_string();
    let token = run(&mut allot(&["token", "bench", "--role", "read", "--tokens", &tokens]))
        .ok()
        .trim()
        .to_owned();

    let plain = start_allot("allot", small, 7_000, &[]);
    let contenders = [
        start_nginx(folder, &Api::new(&plain.url)),
        start_bare(&Api::new(&plain.url)),
        plain,
        Contender {
            token: Some(token),
            ..start_allot("allot, with a token", small, 7_000, &["--tokens", &tokens])
        },
        start_allot("allot, 700,000 producers", large, 700_000, &[]),
        start_allot("allot, PostgreSQL", postgres, 7_000, &[]),
    ];

    fs::write(folder.join("wrk.lua"), WRK_SCRIPT).unwrap();
    let rounds: Vec<_> = (0..ROUNDS)
        .map(|_| contenders.each_ref().map(|contender| measure(contender, folder)))
        .collect();
    let median = |of: &dyn Fn(&Round) -> f64| {
        let mut values: Vec<_> = rounds.iter().map(of).collect();
        values.sort_by(f64::total_cmp);
        values[ROUNDS / 2]
    };
    println!("| server | requests/s | × nginx | × bare axum | × allot | p99, ms | memory, MiB |");
    for (index, contender) in contenders.iter().enumerate() {
        let [nginx, bare, allot] =
            [0, 1, 2].map(|peer| median(&|round| round[index].0 / round[peer].0));
        let (rate, p99) = (median(&|round| round[index].0), median(&|round| round[index].1));
        let mib = contender.process.resident_bytes() >> 20;
        println!(
            "| {} | {rate:.0} | {nginx:.2} | {bare:.2} | {allot:.2} | {p99:.2} | {mib} |",
            contender.name
        );
    }
    let extra = contenders[4].process.resident_bytes() - contenders[2].process.resident_bytes();
    println!("a served pool takes {} bytes a producer", extra / (700_000 - 7_000));
}

/// Runs wrk for one turn. Returns the requests a second, and the 99th percentile in milliseconds.
fn measure(contender: &Contender, folder: &Path) -> (f64, f64) {
    let mut wrk = pinned(1, "wrk");
    wrk.args(["-t1", "-c64", "-d", TURN_DURATION, "-s"]).arg(folder.join("wrk.lua"));
    wrk.args(
        contender
            .token
            .iter()
            .flat_map(|token| ["-H".to_owned(), format!("Authorization: Bearer {token}")]),
    );
    let output = run(wrk
        .arg(format!("{}{ASSIGNMENTS}", contender.url))
        .args(["--", &contender.producers.to_string()]))
    .ok();
    let figures: Vec<f64> =
        output.lines().last().unwrap().split('\t').map(|figure| figure.parse().unwrap()).collect();
    assert_eq!(figures[2], 0.0, "{} gave errors:\n{output}", contender.name);
    (figures[0], figures[1])
}

fn pinned(core: u8, program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new("taskset");
    command.args(["-c", &core.to_string()]).arg(program);
    command
}

/// Starts a server to be measured. Another server writes the pool first, so that this one has only
/// loaded it, as a replica does.
fn start_allot(
    name: &'static str,
    database: &Database,
    producers: usize,
    flags: &[&str],
) -> Contender {
    Server::on(database).put("/v1/pools/fleet", pool(producers, producers / 7)).ok();
    let mut command = pinned(0, env!("CARGO_BIN_EXE_allot"));
    let server =
        Server::launch(command.args(["serve", "--database", &database.url]).args(flags)).unwrap();
    Contender { name, url: server.url.clone(), producers, token: None, process: server.process }
}

fn start_peer(name: &'static str, port: u16, command: &mut Command) -> Contender {
    let process = Background::start(command.stdout(Stdio::null()));
    eventually("the peer listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    Contender {
        name,
        url: format!("http://127.0.0.1:{port}"),
        producers: 7_000,
        token: None,
        process,
    }
}

fn start_nginx(folder: &Path, allot: &Api) -> Contender {
    fs::set_permissions(folder, PermissionsExt::from_mode(0o755)).unwrap();
    fs::create_dir_all(folder.join(&ASSIGNMENTS[1..])).unwrap();
    for path in (1..=7_000).map(|n| format!("{ASSIGNMENTS}/web-{n}")) {
        fs::write(folder.join(&path[1..]), allot.get(&path).ok().body).unwrap();
    }
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let port = free_port();
    let config = format!(
        "daemon off; master_process off; pid nginx.pid; events {{}}
         http {{
           access_log off; keepalive_requests 100000000; default_type application/json;
           open_file_cache max=10000 inactive=1h; open_file_cache_valid 1h;
           server {{ listen 127.0.0.1:{port}; root .; }}
         }}"
    );
    fs::write(folder.join("nginx.conf"), config).unwrap();
    start_peer(
        "nginx",
        port,
        pinned(0, "nginx").args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder),
    )
}

fn start_bare(allot: &Api) -> Contender {
    let (port, body) = (free_port(), allot.get(&format!("{ASSIGNMENTS}/web-7000")).ok().text());
    start_peer(
        "bare axum",
        port,
        pinned(0, std::env::current_exe().unwrap()).args(["bare", &port.to_string(), &body]),
    )
}

/// Serves the same route with a constant answer, and with no look-up, validators or middleware.
#[tokio::main]
async fn serve_bare(port: u16, body: &'static str) {
    let answer = axum::routing::get(async move || ([("content-type", "application/json")], body));
    let router = axum::Router::new().route("/v1/pools/{pool}/assignments/{producer}", answer);
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await.unwrap();
    axum::serve(listener.tap_io(|stream| stream.set_nodelay(true).unwrap()), router).await.unwrap();
}
