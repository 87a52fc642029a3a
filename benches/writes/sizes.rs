//! This benchmark measures what a write costs the replica that makes it and a replica that follows,
//! as the pool grows.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{Answer, Database, Meter, Server, median, pool, read_answer};
use crate::{POOL, newcomer_path, print_row};

const SIZES: [usize; 3] = [7_000, 70_000, 700_000];
const SAMPLES: usize = 5;

/// A cost is the processor time in milliseconds, first on the writer and then on the follower.
type Cost = [f64; 2];

struct Replicas {
    writer: Server,
    follower: Server,
    database: Database,
}

impl Replicas {
    fn holding(document: Value) -> Self {
        let database = Database::sqlite();
        let (writer, follower) = (Server::on(&database), Server::on(&database));
        let replicas = Self { writer, follower, database };
        replicas.cost_of(|writer| writer.put(POOL, document));
        replicas
    }

    /// Measures one write. The follower is made to load each write separately, which is its worst
    /// case.
    fn cost_of(&self, write: impl FnOnce(&Server) -> Answer) -> Cost {
        let meters = [&self.writer, &self.follower].map(|server| Meter::start(&server.process));
        let version = write(&self.writer).version();
        self.follower.get(&format!("{POOL}/assignments/web-1?version={version}")).ok();
        meters.map(Meter::millis)
    }

    fn patch(&self, patch: Value) -> Cost {
        self.cost_of(|writer| writer.patch(POOL, patch))
    }

    fn send(&self, method: &str, path: &str) -> Cost {
        self.cost_of(|writer| writer.send(method, &format!("{POOL}/{path}"), ""))
    }

    fn checkpoints(&self) -> i64 {
        self.database.sql("SELECT COUNT(*) FROM pool_generations WHERE checkpoint").unwrap()[0]
    }

    /// Returns the mean costs of an enrolment and of its end. It goes on until a checkpoint has
    /// been written, so that the means include one.
    fn enrolment_and_its_end(&self, producers: usize) -> [Cost; 2] {
        let (checkpoints, mut costs) = (self.checkpoints(), Vec::new());
        while costs.len() < 1000 || self.checkpoints() == checkpoints {
            let newcomers = (costs.len()..).take(100);
            let paths = Vec::from_iter(newcomers.map(|n| newcomer_path(n, producers)));
            let [came, went] = ["PUT", "DELETE"]
                .map(|method| Vec::from_iter(paths.iter().map(|path| self.send(method, path))));
            costs.extend(came.into_iter().zip(went).map(<[Cost; 2]>::from));
        }
        let mean = |kind: usize, replica: usize| {
            costs.iter().map(|costs| costs[kind][replica]).sum::<f64>() / costs.len() as f64
        };
        [0, 1].map(|kind| [0, 1].map(|replica| mean(kind, replica)))
    }

    /// Returns the costs of adding a consumer, of draining one and of removing one.
    fn one_consumer(&self, fields: Value) -> [Cost; 3] {
        let sample = |n| {
            let id = format!("db-{n}-new");
            [
                self.patch(json!({"consumers": {&id: fields}})),
                self.send("PUT", &format!("consumers/db-{n}/drain")),
                self.patch(json!({"consumers": {&id: null}})),
            ]
        };
        let samples = Vec::from_iter((1..=SAMPLES).map(sample));
        [0, 1, 2].map(|kind| median_cost(samples.iter().map(|sample| sample[kind])))
    }

    fn enrolment(&self, producers: usize, fields: Value) -> Cost {
        let path = |n| format!("{POOL}/{}", newcomer_path(3_000_000 + n, producers));
        median_cost((0..SAMPLES).map(|n| self.cost_of(|writer| writer.put(&path(n), &fields))))
    }

    fn expiry(&self, producers: usize) -> Cost {
        self.patch(json!({"lease": "5s"}));
        median_cost((0..SAMPLES).map(|round| {
            (0..10).for_each(|n| _ = self.send("PUT", &newcomer_path(10 * round + n, producers)));
            // The server does not sweep these by itself, because it hears from no producer after
            // them.
            sleep(Duration::from_secs(7));
            self.cost_of(|writer| {
                let answer = writer.post(&format!("{POOL}/expire?allow=mass_removal"), "").ok();
                assert!(answer.text().contains(r#""changed":true"#), "{}", answer.text());
                answer
            })
        }))
    }

    /// Returns the enrolments a second when they come one at a time, and a thousand at once.
    fn rates(&self, producers: usize) -> [f64; 2] {
        let requests =
            |from| (from..from + 1000).map(|n| format!("{POOL}/{}", newcomer_path(n, producers)));
        let began = Instant::now();
        requests(1_000_000).for_each(|path| drop(self.writer.put(&path, "").ok()));
        let (in_turn, began) = (began.elapsed(), Instant::now());
        let begin = |path| self.writer.begin(&format!("PUT {path}"), &[]);
        Vec::from_iter(requests(2_000_000).map(begin)).iter().for_each(|connection| {
            read_answer(connection).ok();
        });
        [in_turn, began.elapsed()].map(|time| 1000.0 / time.as_secs_f64())
    }
}

fn median_cost(costs: impl Iterator<Item = Cost>) -> Cost {
    let costs = Vec::from_iter(costs);
    [0, 1].map(|replica| median(costs.iter().map(|cost| cost[replica])))
}

/// Returns a pool in three zones. Half of its consumers weigh 2, and a tenth of its producers 10.
pub fn with_zones_and_weights(producers: usize) -> Value {
    let members = |prefix: &str, count: usize, (every, heavy): (usize, usize)| {
        Value::from_iter((1..=count).map(|n| {
            let weight = if n.is_multiple_of(every) { heavy } else { 1 };
            (format!("{prefix}-{n}"), json!({"zone": format!("z{}", n % 3), "weight": weight}))
        }))
    };
    json!({
        "producers": members("web", producers, (10, 10)),
        "consumers": members("db", producers / 7, (2, 2)),
    })
}

fn costs(producers: usize) -> Vec<(&'static str, Cost)> {
    let plain = Replicas::holding(pool(producers, producers / 7));
    let [enrolment, its_end] = plain.enrolment_and_its_end(producers);
    let [added, drained, removed] = plain.one_consumer(json!({}));
    let expiry = plain.expiry(producers);
    drop(plain);

    let zoned = Replicas::holding(with_zones_and_weights(producers));
    let zoned_enrolment = zoned.enrolment(producers, json!({"zone": "z1"}));
    let [zoned_added, zoned_drained, zoned_removed] = zoned.one_consumer(json!({"zone": "z1"}));
    vec![
        ("An enrolment", enrolment),
        ("An un-enrolment", its_end),
        ("An expiry of ten", expiry),
        ("A consumer added", added),
        ("A consumer drained", drained),
        ("A consumer removed", removed),
        ("With zones and weights: an enrolment", zoned_enrolment),
        ("With zones and weights: a consumer added", zoned_added),
        ("With zones and weights: a consumer drained", zoned_drained),
        ("With zones and weights: a consumer removed", zoned_removed),
    ]
}

pub fn measure() {
    for producers in SIZES {
        let [in_turn, at_once] = Replicas::holding(pool(producers, producers / 7)).rates(producers);
        println!("{producers} producers: {in_turn:.0} enrolments a second, {at_once:.0} at once");
    }
    let [small, medium, large] = SIZES.map(costs);
    println!(
        "| Write | ms at 7,000 | 70,000 | 700,000 | Growth | Follower, at 7,000 | 700,000 | Growth |"
    );
    for (((what, small), (_, medium)), (_, large)) in small.into_iter().zip(medium).zip(large) {
        let [writer, follower] = [0, 1].map(|replica| large[replica] / small[replica]);
        println!(
            "| {what} | {:.1} | {:.1} | {:.1} | {writer:.1}× | {:.1} | {:.1} | {follower:.1}× |",
            small[0], medium[0], large[0], small[1], large[1]
        );
    }
}

/// Compares what else can befall one consumer with its removal.
pub fn measure_changes_of_one_consumer() {
    const PRODUCERS: usize = 300_000;
    println!("| Among 300,000 | Its removal, ms | This, ms | Ratio |");
    let pools = [
        ("alike", pool(PRODUCERS, PRODUCERS / 7)),
        ("with zones and weights", with_zones_and_weights(PRODUCERS)),
    ];
    for (kind, document) in pools {
        let replicas = Replicas::holding(document.clone());
        let sample = |n| {
            let (id, twin) = (format!("db-{n}"), format!("db-{n}-twin"));
            let fields = document["consumers"].get(&id).cloned().unwrap_or(json!({}));
            let readdressed =
                replicas.patch(json!({"consumers": {&id: {"address": format!("new-{n}")}}}));
            replicas.send("PUT", &format!("consumers/{id}/drain"));
            let undrained = replicas.send("DELETE", &format!("consumers/{id}/drain"));
            let replaced = replicas.patch(json!({"consumers": {&id: null, &twin: fields}}));
            [replicas.patch(json!({"consumers": {&twin: null}})), readdressed, undrained, replaced]
        };
        let samples = Vec::from_iter((1..=3 * SAMPLES).map(sample));
        let cost = |write: usize| median(samples.iter().map(|sample| sample[write][0]));
        for (what, write) in [("A new address", 1), ("An undrain", 2), ("A replacement", 3)] {
            print_row(&format!("{what}, {kind}"), [cost(0), cost(write)]);
        }
    }
}
