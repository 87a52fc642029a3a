//! Look-ups as curl makes them: each on a new connection, with a whole handshake.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustls::client::Resumption;
use rustls::crypto::CryptoProvider;
use rustls::crypto::aws_lc_rs::{default_provider, kx_group};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::ROUNDS;
use crate::contenders::{ASSIGNMENTS, Contender};
use crate::support::{Database, Meter, TokensFile, median};

const CLIENTS: usize = 16;
const TURN: Duration = Duration::from_millis(500);

pub fn measure() {
    let (database, tokens) = (Database::sqlite(), TokensFile::new());
    let token = tokens.issue("bench", "read", &[]);
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let [cert, key] = ["cert.pem", "key.pem"].map(|name| database.path(name).display().to_string());
    fs::write(&cert, identity.cert.pem()).unwrap();
    fs::write(&key, identity.signing_key.serialize_pem()).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(identity.cert.der().clone()).unwrap();
    // Both servers must do the same work, and have this key exchange.
    let provider = CryptoProvider { kx_groups: vec![kx_group::X25519], ..default_provider() };
    let mut config = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.resumption = Resumption::disabled();

    println!("| Connection | nginx, requests/s | allot | Ratio | Ratio by processor time |");
    for (name, tls) in [("Plain", None), ("TLS 1.3", Some(Arc::new(config)))] {
        let mut flags = vec!["--tokens", &tokens.path];
        flags.extend(tls.iter().flat_map(|_| ["--tls-cert", &cert, "--tls-key", &key]));
        let allot = Contender::allot(&database, 7_000, &flags);
        let contenders = [Contender::nginx(&database, tls.is_some()), allot];
        let round =
            |_| contenders.each_ref().map(|contender| turn(contender, tls.as_ref(), &token));
        let rounds = Vec::from_iter((0..ROUNDS).map(round));
        let [nginx, allot] = [0, 1].map(|server| median(rounds.iter().map(|it| it[server][0])));
        let [by_rate, by_time] =
            [0, 1].map(|n| median(rounds.iter().map(|it| it[1][n] / it[0][n])));
        println!("| {name} | {nginx:.0} | {allot:.0} | {by_rate:.2} | {by_time:.2} |");
    }
}

/// Returns the requests for each second of the clock, and of the server's processor time.
fn turn(contender: &Contender, tls: Option<&Arc<ClientConfig>>, token: &str) -> [f64; 2] {
    let address = contender.url.rsplit('/').next().unwrap();
    let (meter, began) = (Meter::start(&contender.process), Instant::now());
    let ask = |n: usize| {
        let path = format!("{ASSIGNMENTS}/web-{}", 1 + n * 104_729 % contender.producers);
        let request = format!(
            "GET {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n\r\n"
        );
        let stream = TcpStream::connect(address).unwrap();
        stream.set_nodelay(true).unwrap();
        let Some(tls) = tls else { return exchange(stream, &request) };
        let session = ClientConnection::new(tls.clone(), "127.0.0.1".try_into().unwrap()).unwrap();
        exchange(StreamOwned::new(session, stream), &request);
    };
    let client =
        |first| (first..).step_by(CLIENTS).take_while(|_| began.elapsed() < TURN).map(ask).count();
    let requests: usize = std::thread::scope(|scope| {
        let clients = Vec::from_iter((0..CLIENTS).map(|n| scope.spawn(move || client(n))));
        clients.into_iter().map(|client| client.join().unwrap()).sum()
    });
    [began.elapsed().as_secs_f64(), meter.millis() / 1e3].map(|seconds| requests as f64 / seconds)
}

fn exchange(mut stream: impl Read + Write, request: &str) {
    stream.write_all(request.as_bytes()).unwrap();
    let (mut answer, mut length) = ([0; 2048], 0);
    while !answer[..length].ends_with(b"}\n") {
        let read = stream.read(&mut answer[length..]).unwrap();
        assert!(read > 0, "the answer is cut short");
        length += read;
    }
    assert!(answer.starts_with(b"HTTP/1.1 200"));
}
