//! Look-ups on connections that stay open.

use std::fs;

use tempfile::NamedTempFile;

use crate::ROUNDS;
use crate::contenders::{ASSIGNMENTS, Contender, pinned};
use crate::support::{Api, Database, Meter, TokensFile, median, run};

/// This script asks for producers' lists in a shuffled order, from another one on in each round. At the
/// end it prints the requests, their rate, the 99th percentile of latency and the number of errors.
const WRK_SCRIPT: &str = r#"
local requests, last = {}, 0
function init(args)
  local producers, round = tonumber(args[1]), tonumber(args[2])
  for n = 1, math.min(producers, 100000) do
    requests[n] = wrk.format(nil, wrk.path .. (1 + (n + 100000 * round) * 104729 % producers))
  end
end
function request() last = last % #requests + 1; return requests[last] end
function done(all, latency)
  local e = all.errors
  print(all.requests, all.requests / all.duration * 1e6, latency:percentile(99) / 1e3, e.status + e.read + e.write + e.connect)
end
"#;

/// An id that needs decoding takes a look-up off the fast path.
const THROUGH_THE_ROUTER: &str = "web%2D";

pub struct Turn {
    pub rate: f64,
    /// The requests for each second of the server's processor time.
    pub efficiency: f64,
    p99_millis: f64,
}

/// Runs wrk for a second. Every server is sent the token, whether or not it reads it.
pub fn turn(contender: &Contender, prefix: &str, token: &str, round: usize) -> Turn {
    let script = NamedTempFile::new().unwrap();
    fs::write(&script, WRK_SCRIPT).unwrap();
    let mut wrk = pinned(1, "wrk");
    wrk.args(["-t1", "-c64", "-d1s", "-H", &format!("Authorization: Bearer {token}"), "-s"])
        .arg(script.path());
    wrk.arg(format!("{}{ASSIGNMENTS}/{prefix}", contender.url));
    let meter = Meter::start(&contender.process);
    let output = run(wrk.args(["--", &contender.producers.to_string(), &round.to_string()])).ok();
    let figures = output.lines().last().unwrap().split('\t').map(|figure| figure.parse().unwrap());
    let [requests, rate, p99_millis, errors] =
        <[f64; 4]>::try_from(Vec::from_iter(figures)).unwrap();
    assert_eq!(errors, 0.0, "{output}");
    Turn { rate, efficiency: 1e3 * requests / meter.millis(), p99_millis }
}

pub fn measure() {
    let [small, large, postgres] = &[Database::sqlite(), Database::sqlite(), Database::postgres()];
    let tokens = TokensFile::new();
    let token = tokens.issue("bench", "read", &[]);
    let guarded =
        |database, producers| Contender::allot(database, producers, &["--tokens", &tokens.path]);
    let (open, allot) = (Contender::allot(small, 7_000, &[]), guarded(small, 7_000));
    let (allot_large, on_postgres) = (guarded(large, 700_000), guarded(postgres, 7_000));
    let (nginx, nginx_large) = (Contender::nginx(small, false), Contender::nginx(large, false));
    let bare = Contender::bare_axum(&Api::new(&open.url));
    // Each row has the index of the one that it is compared with.
    let rows = [
        ("nginx", &nginx, "web-", 0),
        ("allot", &allot, "web-", 0),
        ("allot, without the fast path", &allot, THROUGH_THE_ROUTER, 0),
        ("allot, without tokens", &open, "web-", 0),
        ("allot, on PostgreSQL", &on_postgres, "web-", 0),
        ("bare axum", &bare, "web-", 0),
        ("allot, 700,000 producers", &allot_large, "web-", 7),
        ("nginx, 700,000 files", &nginx_large, "web-", 7),
    ];
    let round =
        |round| rows.map(|(_, contender, prefix, _)| turn(contender, prefix, &token, round));
    let rounds = Vec::from_iter((0..ROUNDS).map(round));
    println!(
        "| Server | Requests/s | × nginx | × nginx at 7,000 | The same, by processor time | p99, ms | Memory, MiB |"
    );
    for (row, (name, contender, _, peer)) in rows.into_iter().enumerate() {
        let of = |figure: &dyn Fn(&[Turn; 8]) -> f64| median(rounds.iter().map(figure));
        println!(
            "| {name} | {:.0} | {:.2} | {:.2} | {:.2} | {:.2} | {} |",
            of(&|turns| turns[row].rate),
            of(&|turns| turns[row].rate / turns[peer].rate),
            of(&|turns| turns[row].rate / turns[0].rate),
            of(&|turns| turns[row].efficiency / turns[0].efficiency),
            of(&|turns| turns[row].p99_millis),
            contender.process.resident_bytes() >> 20,
        );
    }
}
