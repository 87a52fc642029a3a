//! Clients that keep going, and remember what they were told.

use std::process::Stdio;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use serde_json::json;
use tempfile::NamedTempFile;

use super::past::Past;
use crate::support::{Answer, Api, Background, Proxy, allot, eventually};
use crate::{TABLE, TSDB};

pub const UNDER_REPAIR: &str = "db-7";
/// This consumer dies and recovers by turns. All others are always up.
pub const FAILING: &str = "db-8";

pub struct Clients {
    pub replicas: [Api; 2],
    acknowledged: Mutex<Vec<u64>>,
    done: AtomicBool,
}

/// A path, and the version and body that it was answered with.
pub type Sighting = (String, u64, Vec<u8>);

impl Clients {
    pub fn of(ports: [u16; 2]) -> Self {
        let replicas = ports.map(|port| Api::new(&format!("http://127.0.0.1:{port}")));
        Self { replicas, acknowledged: vec![1].into(), done: false.into() }
    }

    pub fn newest(&self) -> u64 {
        self.acknowledged.lock().unwrap().iter().copied().max().unwrap()
    }

    /// Ends the clients even if the test fails, so that it does not hang.
    pub fn until_dropped(&self) -> impl Drop {
        struct Finish<'a>(&'a AtomicBool);
        impl Drop for Finish<'_> {
            fn drop(&mut self) {
                self.0.store(true, SeqCst);
            }
        }
        Finish(&self.done)
    }

    /// `None` if the replica was away or said what is wrong. Any other failure is a broken promise.
    fn send(&self, rng: &mut Rng, method: &str, path: &str, body: &str) -> Option<Answer> {
        sleep(Duration::from_millis(rng.u64(..80)));
        let answer = self.replicas[rng.usize(..2)].try_send(method, path, body.as_bytes()).ok()?;
        let names_damage = ["corrupt_generation", "format_too_new", "version_lost"]
            .map(|code| answer.text().contains(code));
        (answer.status != 503 && !names_damage.contains(&true)).then(|| answer.ok())
    }

    /// Every write adds a producer of its own. Gives those that were acknowledged, with the
    /// version.
    pub fn write(&self, seed: u64) -> Vec<(String, u64)> {
        let mut rng = Rng::with_seed(seed);
        let attempts = (0..).take_while(|_| !self.done.load(SeqCst)).filter_map(|n| {
            let id = format!("w{seed}-{n}");
            let answer = if rng.u8(..3) == 0 {
                self.send(&mut rng, "PUT", &format!("{TSDB}/producers/{id}?reason={n}"), "")
            } else {
                // No address comes twice, so a watcher that goes back cannot hide it. A change of
                // weight alone goes out in steps.
                let consumer = match rng.bool() {
                    true => json!({"address": id}),
                    false => json!({"weight": rng.u8(1..4)}),
                };
                let patch = json!({"producers": {&id: {}}, "consumers": {format!("db-{}", rng.u8(1..=6)): consumer}});
                self.send(&mut rng, "PATCH", TSDB, &patch.to_string())
            };
            let version = answer?.version();
            self.acknowledged.lock().unwrap().push(version);
            Some((id, version))
        });
        attempts.collect()
    }

    /// Drains, undrains, removes and adds one consumer.
    pub fn repair(&self, seed: u64) {
        let (mut rng, drain) =
            (Rng::with_seed(seed), format!("{TSDB}/consumers/{UNDER_REPAIR}/drain"));
        while !self.done.load(SeqCst) {
            sleep(Duration::from_millis(200));
            let member = |value| json!({"consumers": {UNDER_REPAIR: value}}).to_string();
            match rng.u8(..5) {
                0 | 1 => self.send(&mut rng, "PUT", &drain, ""),
                2 => self.send(&mut rng, "DELETE", &drain, ""),
                3 => self.send(&mut rng, "PATCH", TSDB, &member(json!(null))),
                _ => self.send(&mut rng, "PATCH", TSDB, &member(json!({}))),
            };
        }
    }

    /// Reports the failing consumer as down until it is out, and then as up until it is back.
    pub fn report(&self, seed: u64) {
        let mut rng = Rng::with_seed(seed);
        while !self.done.load(SeqCst) {
            let path = format!("{TSDB}/consumers/{FAILING}");
            let Some(answer) = self.send(&mut rng, "GET", &path, "") else { continue };
            let version = answer.version();
            let down = if answer.json()["down"] == true { vec![] } else { vec![FAILING] };
            let report = json!({"version": version, "down": down}).to_string();
            self.send(&mut rng, "PUT", &format!("{TSDB}/probes/only"), &report);
        }
    }

    pub fn read(&self, seed: u64) -> Vec<Sighting> {
        let mut rng = Rng::with_seed(seed);
        let attempts = (0..).take_while(|_| !self.done.load(SeqCst)).filter_map(|_| {
            let (path, newest) = (format!("{TABLE}/web-{}", rng.u8(1..=20)), self.newest());
            let any = *rng.choice(&*self.acknowledged.lock().unwrap()).unwrap();
            let version = [String::from("latest"), newest.to_string(), any.to_string()];
            let query = format!("{path}?version={}", rng.choice(version).unwrap());
            self.send(&mut rng, "GET", &query, "")
                .map(|answer| (path, answer.version(), answer.body))
        });
        attempts.collect()
    }
}

/// `allot fetch --watch`, behind a balancer that gives each connection to the next replica.
pub struct Watcher {
    producer: &'static str,
    lists: NamedTempFile,
    _process: Background,
}

impl Watcher {
    pub fn start(producer: &'static str, ports: [u16; 2]) -> Self {
        let url = format!("http://127.0.0.1:{}", Proxy::to(&ports).port);
        let lists = NamedTempFile::new().unwrap();
        let mut fetch = allot(&["fetch", "tsdb", producer, "--watch", "--check-in", "--url", &url]);
        let process =
            Background::start(fetch.stdout(lists.reopen().unwrap()).stderr(Stdio::null()));
        let watcher = Self { producer, lists, _process: process };
        eventually("it has a list", || !watcher.printed().is_empty());
        watcher
    }

    fn printed(&self) -> String {
        std::fs::read_to_string(&self.lists).unwrap()
    }

    /// Gives the number of lists that it got.
    pub fn assert_never_went_back(self, past: &Past) -> usize {
        let path = format!("{TABLE}/{}", self.producer);
        let newest = past.survivor.get(&path).ok();
        eventually("it ends at the newest list", || self.printed().ends_with(&newest.text()));
        let mut history = past.versions().map(|version| past.get(&path, version));
        let printed = self.printed();
        for list in printed.split_inclusive('\n') {
            assert!(history.any(|answer| answer.text() == list), "it went back to {list}");
        }
        printed.lines().count()
    }
}
