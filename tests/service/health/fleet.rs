//! A bad day for a fleet: nine consumers in three zones, three real probers, real watchers and two
//! replicas.

use std::fs;
use std::process::Stdio;
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Lists, assert_only_left, generations, lists, out, problems};
use crate::TSDB;
use crate::support::{Api, Background, Consumer, Database, Server, allot, eventually, names, run};

const WATCHERS: usize = 18;

/// The prober `c` sees every consumer down while this file exists.
const PARTITION: &str = "partition";

struct Fleet {
    consumers: Vec<Consumer>,
    addresses: Vec<String>,
    _processes: Vec<Background>,
    replicas: [Server; 2],
    database: Database,
}

impl Fleet {
    fn start() -> Self {
        let database = Database::postgres();
        let replicas = [(); 2].map(|()| Server::on(&database));
        let consumers = Vec::from_iter((0..9).map(|_| Consumer::start()));
        let members = consumers.iter().zip(0..).map(|(consumer, n)| {
            (format!("db-{n}"), json!({"address": consumer.address, "zone": n % 3}))
        });
        let document = json!({
            "fanout": 2,
            "health": {"after": "3s", "back": "3s"},
            "consumers": Value::from_iter(members),
            "producers": format!("web-[1:{WATCHERS}]"),
        });
        replicas[0].put(TSDB, document).ok();

        let start = |n: usize, arguments: &[&str]| {
            let mut command = allot(arguments);
            command.env("ALLOT_URL", &replicas[n % 2].url).current_dir(database.folder.path());
            Background::start(command.stderr(Stdio::null()))
        };
        let behind_a_partition = format!(
            r#"exec:test ! -e {PARTITION} && bash -c 'exec 3<>"/dev/tcp/$ALLOT_HOST/$ALLOT_PORT"'"#
        );
        let checks = [("a", "tcp"), ("b", "http:/ready"), ("c", &behind_a_partition)];
        let probers = checks.into_iter().zip(0..).map(|((name, check), n)| {
            start(n, &["probe", "tsdb", "--interval=500ms", "--name", name, "--check", check])
        });
        let watchers = (1..=WATCHERS).map(|n| {
            let (id, log) = (format!("web-{n}"), format!("echo $ALLOT_CONSUMERS >> web-{n}.log"));
            start(n, &["fetch", "tsdb", &id, "--watch", "--output", &id, "--exec", &log])
        });
        let _processes = probers.chain(watchers).collect();
        let addresses = consumers.iter().map(|consumer| consumer.address.clone()).collect();
        Self { consumers, addresses, _processes, replicas, database }
    }

    fn api(&self) -> &Api {
        &self.replicas[0]
    }

    /// Returns each list that a watcher has applied.
    fn applied_by(&self, producer: &str) -> Vec<String> {
        let log = fs::read_to_string(self.database.path(&format!("{producer}.log")));
        log.unwrap_or_default().lines().map(str::to_owned).collect()
    }

    /// Waits until exactly these consumers are out, and every watcher runs its list.
    fn settle_with_out(&self, expected: &[&str]) -> Lists {
        eventually(&format!("{expected:?} are out"), || {
            sleep(Duration::from_millis(50));
            out(self.api()) == expected
        });
        let lists = lists(self.api());
        for (producer, list) in &lists {
            let address = |id: &String| &*self.addresses[id[3..].parse::<usize>().unwrap()];
            let addresses = Vec::from_iter(list.iter().map(address)).join(",");
            eventually("it runs its list", || self.applied_by(producer).last() == Some(&addresses));
        }
        lists
    }

    fn await_reporters(&self, expected: [&str; 3]) {
        eventually(&format!("the reporters are {expected:?}"), || {
            sleep(Duration::from_millis(50));
            let status = self.api().status();
            let reporters = status["reporters"].as_array().into_iter().flatten();
            reporters.map(|reporter| &reporter["state"]).eq(expected)
        });
    }
}

#[test]
#[ignore = "needs PostgreSQL and bash, and takes over a minute"]
fn a_death_a_flap_a_partition_and_a_dead_zone_disturb_only_holders() {
    let mut fleet = Fleet::start();
    let start = fleet.settle_with_out(&[]);
    fleet.await_reporters(["counting"; 3]);

    // All else happens while one consumer flaps every second, for a minute.
    let mut flapper = fleet.consumers.remove(8);
    let flapping = std::thread::spawn(move || {
        for _ in 0..30 {
            flapper.kill();
            sleep(Duration::from_secs(1));
            flapper.revive();
            sleep(Duration::from_secs(1));
        }
        flapper
    });

    fleet.consumers[1].kill();
    assert_only_left(&["db-1"], &start, &fleet.settle_with_out(&["db-1"]));
    fleet.consumers[1].revive();
    assert_eq!(fleet.settle_with_out(&[]), start);

    fs::write(fleet.database.path(PARTITION), "").unwrap();
    fleet.await_reporters(["counting", "counting", "cut_off"]);
    sleep(Duration::from_secs(5));
    let zone = ["db-0", "db-3", "db-6"];
    [0, 3, 6].into_iter().for_each(|n| fleet.consumers[n].kill());
    assert_only_left(&zone, &start, &fleet.settle_with_out(&zone));
    fs::remove_file(fleet.database.path(PARTITION)).unwrap();
    [0, 3, 6].into_iter().for_each(|n| fleet.consumers[n].revive());
    assert_eq!(fleet.settle_with_out(&[]), start);

    let _flapper = flapping.join().unwrap();
    eventually("all is well", || problems(fleet.api()).is_empty());
    let history = generations(fleet.api(), "down,up");
    let changed = history.iter().map(|it| names(&it["changes"]["consumers_changed"]));
    assert_eq!(Vec::from_iter(changed), [&["db-1"][..], &["db-1"], &zone, &zone]);
    for (producer, list) in &start {
        let holds = |dead: &[&str]| usize::from(list.iter().any(|it| dead.contains(&&**it)));
        let changes = 2 * (holds(&["db-1"]) + holds(&zone));
        assert_eq!(fleet.applied_by(producer).len(), 1 + changes, "{producer}");
    }
    run(&mut fleet.database.command("verify")).ok();
}
