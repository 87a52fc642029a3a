//! Writers and readers on two replicas while replicas are killed and the database crashes.
//!
//! What the clients saw is then checked against the history that survived. `ALLOT_TEST_FAULTS`
//! sets the number of faults.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::RwLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use serde_json::json;

use crate::support::{Answer, Api, Database, Server, eventually, pool, run};
use crate::{TABLE, TSDB};

on_both_databases!(nothing_acknowledged_is_lost_and_no_version_has_two_answers);

struct Clients {
    replicas: RwLock<[Api; 2]>,
    newest_acknowledged: AtomicU64,
    done: AtomicBool,
}

/// A path, and the version and body that it was answered with.
type Sighting = (String, u64, Vec<u8>);

impl Clients {
    /// `None` if the replica or the database was away. Any other failure is a broken promise.
    fn send(&self, rng: &mut Rng, method: &str, path: &str, body: &str) -> Option<Answer> {
        sleep(Duration::from_millis(rng.u64(..20)));
        let replica = self.replicas.read().unwrap()[rng.usize(..2)].clone();
        replica
            .try_send(method, path, body.as_bytes())
            .ok()
            .filter(|answer| answer.status != 503)
            .map(Answer::ok)
    }

    /// Every write adds a producer of its own. Gives those that were acknowledged, with the version.
    fn write(&self, seed: u64) -> Vec<(String, u64)> {
        let mut rng = Rng::with_seed(seed);
        let attempts = (0..).take_while(|_| !self.done.load(SeqCst)).filter_map(|n| {
            let id = format!("w{seed}-{n}");
            let answer = if rng.bool() {
                self.send(&mut rng, "PUT", &format!("{TSDB}/producers/{id}"), "")
            } else {
                let patch = json!({"producers": {&id: {}}, "consumers": {"db-1": {"weight": rng.u8(1..3)}}});
                self.send(&mut rng, "PATCH", TSDB, &patch.to_string())
            };
            let version = answer?.version();
            self.newest_acknowledged.fetch_max(version, SeqCst);
            Some((id, version))
        });
        attempts.collect()
    }

    fn read(&self, seed: u64) -> Vec<Sighting> {
        let mut rng = Rng::with_seed(seed);
        let attempts = (0..).take_while(|_| !self.done.load(SeqCst)).filter_map(|_| {
            let path = format!("{TABLE}/web-{}", rng.u8(1..=20));
            let newest = self.newest_acknowledged.load(SeqCst);
            let version =
                [String::from("latest"), newest.to_string(), rng.u64(1..=newest).to_string()];
            let query = format!("{path}?version={}", rng.choice(version).unwrap());
            self.send(&mut rng, "GET", &query, "")
                .map(|answer| (path, answer.version(), answer.body))
        });
        attempts.collect()
    }
}

/// Ends the clients even if the test fails, so that it does not hang.
struct Finish<'a>(&'a AtomicBool);

impl Drop for Finish<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

fn nothing_acknowledged_is_lost_and_no_version_has_two_answers(database: Database) {
    let faults = std::env::var("ALLOT_TEST_FAULTS").map_or(12, |faults| faults.parse().unwrap());
    let mut servers = [Server::on(&database), Server::on(&database)];
    servers[0].put(TSDB, pool(20, 50)).ok();
    servers[1].get(TSDB).ok();
    let replicas = servers.each_ref().map(|server| Api::clone(server)).into();
    let clients = &Clients { replicas, newest_acknowledged: 1.into(), done: false.into() };

    let mut crashes = 0;
    let (writes, reads) = std::thread::scope(|scope| {
        let finish = Finish(&clients.done);
        let writers = [1, 2, 3].map(|seed| scope.spawn(move || clients.write(seed)));
        let readers = [4, 5].map(|seed| scope.spawn(move || clients.read(seed)));
        let mut rng = Rng::with_seed(0);
        for fault in 0..faults {
            let before = clients.newest_acknowledged.load(SeqCst);
            eventually("a write succeeds between faults", || {
                clients.newest_acknowledged.load(SeqCst) > before
            });
            sleep(Duration::from_millis(rng.u64(..60)));
            if database.port.is_some() && fault % 3 == 2 {
                database.crash().ok();
                database.start();
                crashes += 1;
            } else {
                let victim = rng.usize(..2);
                servers[victim].process.0.kill().unwrap();
                servers[victim] = Server::on(&database);
                clients.replicas.write().unwrap()[victim] = Api::clone(&servers[victim]);
            }
        }
        drop(finish);
        (
            writers.map(|writer| writer.join().unwrap()).concat(),
            readers.map(|reader| reader.join().unwrap()).concat(),
        )
    });
    drop(servers);

    run(&mut database.command("verify")).ok();
    let versions = database.sql("SELECT version FROM pool_generations ORDER BY version").unwrap();
    assert!(versions.iter().copied().eq(1..=versions.len() as i64), "a gap in the versions");
    let survivor = Server::on(&database);
    let roster = survivor.get(&format!("{TSDB}/producers")).json();
    for (id, version) in &writes {
        survivor.get(&format!("{TABLE}/{id}?version={version}")).ok();
        assert!(roster["producers"].get(id).is_some(), "{id} was acknowledged and is gone");
    }
    let mut answers = BTreeMap::<_, BTreeSet<_>>::new();
    for (path, version, body) in &reads {
        answers.entry(format!("{path}?version={version}")).or_default().insert(body);
    }
    for (path, bodies) in answers {
        assert_eq!(bodies, [&survivor.get(&path).ok().body].into(), "{path}");
    }
    assert!(writes.len() >= faults && reads.len() >= faults);
    println!(
        "{faults} faults ({crashes} of the database): {} acknowledged writes in {} generations, {} reads",
        writes.len(),
        versions.len(),
        reads.len()
    );
}
