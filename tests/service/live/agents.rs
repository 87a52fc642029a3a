//! A day in the life of a fleet: TCP relays, 40 real `fetch --watch` agents, and two replicas.
//!
//! Each agent's command asks the test to restart its service, which reconnects to the relays of its list.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{sleep, spawn};
use std::time::Duration;

use serde_json::{Value, json};

use crate::TSDB;
use crate::support::{Api, Background, Database, Server, allot, eventually, names};

const BATCH: usize = 4;

/// Counts its open connections. It lets go of one only after it has stopped counting it.
struct Relay {
    address: String,
    connections: Arc<AtomicUsize>,
}

impl Relay {
    fn start() -> Self {
        let (listener, connections) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<AtomicUsize>::default());
        let relay = Self {
            address: listener.local_addr().unwrap().to_string(),
            connections: connections.clone(),
        };
        spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let connections = connections.clone();
                connections.fetch_add(1, SeqCst);
                spawn(move || {
                    let _ = stream.write_all(b"!").and_then(|()| stream.read(&mut [0]));
                    connections.fetch_sub(1, SeqCst);
                });
            }
        });
        relay
    }
}

/// The services that the agents restart.
#[derive(Default)]
struct Services {
    connections: BTreeMap<String, Vec<TcpStream>>,
    restarting: usize,
    most_restarting: usize,
    broken: BTreeSet<String>,
}

impl Services {
    /// Takes `ID LIST` on each connection, and answers with the command's exit code.
    fn listen(services: Arc<Mutex<Self>>) -> u16 {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let serve = move |mut stream: TcpStream| {
            let services = services.clone();
            spawn(move || {
                let request = BufReader::new(&stream).lines().next().unwrap().unwrap();
                let (id, list) = request.split_once(' ').unwrap();
                writeln!(stream, "{}", u8::from(!Self::restart(&services, id, list))).unwrap();
            });
        };
        spawn(move || listener.incoming().flatten().for_each(serve));
        port
    }

    fn restart(services: &Mutex<Self>, id: &str, list: &str) -> bool {
        let old = {
            let mut services = services.lock().unwrap();
            if services.broken.contains(id) {
                return false;
            }
            services.restarting += 1;
            services.most_restarting = services.most_restarting.max(services.restarting);
            services.connections.remove(id)
        };
        sleep(Duration::from_millis(300));
        for mut stream in old.into_iter().flatten() {
            stream.write_all(b"bye").unwrap();
            let _ = stream.read(&mut [0]);
        }
        let connect = |address| {
            let mut stream = TcpStream::connect(address).unwrap();
            stream.read_exact(&mut [0]).map(|()| stream).unwrap()
        };
        let new = list.split(',').map(connect).collect();
        let mut services = services.lock().unwrap();
        services.connections.insert(id.to_owned(), new);
        services.restarting -= 1;
        true
    }
}

fn start_agent(id: &str, urls: &str, folder: &std::path::Path, port: u16) -> Background {
    let restart = format!(
        r#"bash -c 'exec 3<>/dev/tcp/127.0.0.1/{port}; echo "{id} $ALLOT_CONSUMERS" >&3; read -r code <&3; exit "$code"'"#
    );
    let mut fetch = allot(&[
        "fetch", "tsdb", id, "--enroll", "--watch", "--url", urls, "-o", id, "--exec", &restart,
    ]);
    Background::start(fetch.current_dir(folder).stderr(Stdio::null()))
}

#[test]
#[ignore = "needs PostgreSQL and bash"]
fn no_more_than_a_batch_restarts_and_an_idle_relay_has_no_connection() {
    let database = Database::postgres();
    let [doomed, server] = [(); 2].map(|()| Server::on(&database));
    let relays = Vec::from_iter((0..10).map(|_| Relay::start()));
    let consumers = |range: std::ops::Range<usize>| {
        Value::from_iter(
            range.map(|n| (format!("relay-{n}"), json!({"address": relays[n].address}))),
        )
    };
    let rollout = json!({"batch": BATCH, "interval": "100ms"});
    server.put(TSDB, json!({"fanout": 2, "rollout": rollout, "consumers": consumers(0..6)})).ok();

    let services = Arc::<Mutex<Services>>::default();
    let (port, urls) =
        (Services::listen(services.clone()), format!("{},{}", doomed.url, server.url));
    let ids = (0..40).map(|n| format!("web-{n}"));
    let agents: BTreeMap<_, _> =
        ids.map(|id| (id.clone(), start_agent(&id, &urls, database.folder.path(), port))).collect();

    let api: &Api = &server;
    let holders = |n: usize| api.get(&format!("{TSDB}/consumers/relay-{n}/holders")).json();
    let is_idle = |n: usize| {
        let is_idle = holders(n)["idle"] == true;
        assert!(!is_idle || relays[n].connections.load(SeqCst) == 0, "relay {n} is in use");
        is_idle
    };
    let settle = || {
        eventually("all run their final lists", || {
            sleep(Duration::from_millis(50));
            let status = api.status();
            status["rollout"].is_null() && status["producers"]["current"] == 40
        })
    };
    let drain = |n: usize| {
        let users = names(&holders(n)["holders"]);
        (users, move || api.put(&format!("{TSDB}/consumers/relay-{n}/drain"), "").ok())
    };
    settle();
    services.lock().unwrap().most_restarting = 0;

    // Capacity is added, and a replica dies in the middle of that.
    let remaining =
        api.patch(TSDB, json!({"consumers": consumers(6..10)})).json()["remaining"].as_u64();
    // There are 32 moves, and the order of the enrolments decides how many lists have two.
    assert!(remaining >= Some(12));
    eventually("a step is taken", || api.status()["rollout"]["remaining"].as_u64() < remaining);
    drop(doomed);
    settle();
    assert!(relays.iter().all(|relay| relay.connections.load(SeqCst) == 8));

    // A frozen agent holds its place, and its relay.
    let (users, start) = drain(0);
    agents[&users[0]].signal("STOP");
    start();
    eventually("it alone is left", || !is_idle(0) && holders(0)["holders"] == json!([users[0]]));
    assert_eq!(relays[0].connections.load(SeqCst), 1);
    agents[&users[0]].signal("CONT");
    eventually("the relay is idle", || is_idle(0));
    settle();

    // A reload fails everywhere, and so reaches one batch.
    let (users, start) = drain(1);
    services.lock().unwrap().broken.extend(users.iter().cloned());
    start();
    eventually("the whole batch has failed", || api.status()["producers"]["failed"] == BATCH);
    let rollout = &api.status()["rollout"];
    assert_eq!(
        (&rollout["state"], names(&rollout["waiting_for"]).len(), is_idle(1)),
        (&json!("halted"), BATCH, false)
    );
    services.lock().unwrap().broken.clear();
    eventually("the relay is idle", || is_idle(1));
    settle();
    assert!((2..=BATCH).contains(&services.lock().unwrap().most_restarting));
}
