//! This benchmark makes every kind of write at each corner of the limits, with 4 GiB of address space.

use std::time::Instant;

use serde_json::{Value, json};

use crate::POOL;
use crate::support::{Database, Server};

struct Corner {
    producers: usize,
    producer_id_bytes: usize,
    consumers: usize,
    consumer_id_bytes: usize,
    fanout: usize,
}

const CORNERS: [Corner; 4] = [
    Corner {
        producers: 39_000,
        producer_id_bytes: 253,
        consumers: 260,
        consumer_id_bytes: 253,
        fanout: 256,
    },
    Corner {
        producers: 999_000,
        producer_id_bytes: 20,
        consumers: 40,
        consumer_id_bytes: 20,
        fanout: 10,
    },
    Corner {
        producers: 999_999,
        producer_id_bytes: 60,
        consumers: 40,
        consumer_id_bytes: 60,
        fanout: 3,
    },
    Corner {
        producers: 999_000,
        producer_id_bytes: 48,
        consumers: 199_999,
        consumer_id_bytes: 20,
        fanout: 10,
    },
];

fn id(prefix: &str, n: usize, bytes: usize) -> String {
    format!("{:x<bytes$}", format!("{prefix}-{n}-"))
}

pub fn measure() {
    println!(
        "| Producers | Consumers | Fanout | Peak, MiB | Of a new replica | The pool's row, MiB | Largest row | Slowest request |"
    );
    CORNERS.iter().for_each(Corner::measure);
}

impl Corner {
    fn consumer(&self, n: usize) -> String {
        id("db", n, self.consumer_id_bytes)
    }

    fn document(&self) -> Value {
        let consumers =
            (0..self.consumers).map(|n| (self.consumer(n), json!({"zone": format!("z{}", n % 4)})));
        let producers = (0..self.producers).map(|n| id("web", n, self.producer_id_bytes));
        json!({"fanout": self.fanout, "consumers": Value::from_iter(consumers), "producers": Value::from_iter(producers)})
    }

    fn requests(&self) -> Vec<(&'static str, String, Value)> {
        let [first, second] = [0, 1].map(|n| self.consumer(n));
        let plain = |method, path: &str| (method, path.to_owned(), Value::Null);
        let patch = |patch| ("PATCH", String::new(), patch);
        // A zone cannot be drained where the fanout needs nearly every consumer.
        let can_lose_a_zone = self.consumers * 3 / 4 >= self.fanout;
        let one = format!("/consumers/{first}/drain");
        let many = if can_lose_a_zone { "/zones/z0/drain" } else { &one };
        let traffic =
            (0..self.producers).map(|n| (id("web", n, self.producer_id_bytes), json!(1 + n % 3)));
        let mut requests = vec![
            plain("PUT", &one),
            plain("DELETE", &one),
            patch(json!({"rollout": {"batch": 10, "interval": "1s"}, "lease": "15m"})),
            plain("PUT", many),
            plain("POST", "/rollout/pause"),
            plain("PUT", "/producers/guest"),
            plain("DELETE", "/producers/guest"),
            plain("GET", "/status"),
            plain("GET", &format!("/consumers/{first}/holders")),
            plain("POST", "/rollout/resume"),
            plain("PUT", &format!("{many}?urgent=true")),
            plain("DELETE", many),
            plain("POST", "/rollout/finish"),
            patch(json!({"consumers": {&second: {"address": "elsewhere:1"}}})),
            patch(json!({"consumers": {&second: null, "new": {"zone": "z2"}}})),
            plain("POST", "/rebalance"),
            plain("POST", "/rollback?to=1"),
            plain("GET", "/generations?limit=1"),
        ];
        // A figure for every producer must fit into a body.
        if self.producers * (self.producer_id_bytes + 5) < 64 << 20 {
            requests.extend([
                ("PUT", "/traffic".into(), Value::from_iter(traffic)),
                plain("DELETE", "/traffic"),
            ]);
        }
        requests.push(plain("DELETE", "?allow=mass_removal"));
        requests
    }

    fn measure(&self) {
        let database = Database::sqlite();
        let capped = || Server::launch(&mut database.serve_under("ulimit -v 4194304")).unwrap();
        let (server, mut peak_of_replica) = (capped(), 0);
        server.put(POOL, self.document()).ok();
        let times = self.requests().into_iter().map(|(method, path, body)| {
            let (began, body) =
                (Instant::now(), if body.is_null() { String::new() } else { body.to_string() });
            let status = server
                .try_send(method, &format!("{POOL}{path}"), body.as_bytes())
                .map(|it| it.ok().status);
            assert!(status.is_ok(), "{method} {path}: {status:?}\n{}", server.log());
            let time = began.elapsed();
            // This is when the pool remembers the most, so it is the hardest to load.
            if path.ends_with("urgent=true") {
                let replica = capped();
                assert!(replica.get(&format!("{POOL}/status")).version() > 1);
                peak_of_replica = replica.process.peak_bytes();
            }
            time
        });
        let slowest = times.max().unwrap();
        let sizes = "SELECT octet_length(content) + octet_length(changes) FROM pool_generations ORDER BY version";
        let sizes = database.sql(sizes).unwrap();
        println!(
            "| {}, with ids of {} bytes | {}, of {} | {} | {} | {} | {} | {:.1}× | {slowest:.0?} |",
            self.producers,
            self.producer_id_bytes,
            self.consumers,
            self.consumer_id_bytes,
            self.fanout,
            server.process.peak_bytes() >> 20,
            peak_of_replica >> 20,
            sizes[0] >> 20,
            *sizes.iter().max().unwrap() as f64 / sizes[0] as f64,
        );
    }
}
