//! This benchmark feeds a server a made-up day of traffic, and compares its busiest consumer with
//! that under fixed weights, and under heaviest-first packing from nothing at each sample.
//!
//! Run it with `cargo bench --bench traffic [-- PRODUCERS]`.

mod day;
#[path = "../../tests/support/mod.rs"]
mod support;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::time::Instant;

use day::{Day, SAMPLES, SAMPLES_AN_HOUR, Sizes};
use serde::Deserialize;
use serde_json::{Value, json};
use support::Server;

const PRODUCERS_PER_CONSUMER: usize = 7;

struct Fleet {
    name: &'static str,
    sizes: Sizes,
    regions: usize,
    /// With this setting, hosts and consumers are in four zones.
    overload: Option<&'static str>,
}

const USUAL: Fleet =
    Fleet { name: "log-normal, 1", sizes: Sizes::LogNormal(1.0), regions: 1, overload: None };

const FLEETS: [Fleet; 6] = [
    Fleet { name: "Pareto", sizes: Sizes::Pareto, ..USUAL },
    USUAL,
    Fleet { name: "log-normal, 0.5", sizes: Sizes::LogNormal(0.5), ..USUAL },
    Fleet { name: "three regions", regions: 3, ..USUAL },
    Fleet { name: "zones", overload: Some("20%"), ..USUAL },
    Fleet { name: "zones, no overload", overload: Some("0%"), ..USUAL },
];

fn main() {
    let only = std::env::args().find_map(|argument| argument.parse::<usize>().ok());
    println!(
        "Each figure is the worst of the days. Ratios are the 95th percentile, against packing."
    );
    println!(
        "| Producers | Sizes | Days | Measured | Fixed | Changed an hour | Worst hour | By packing | Healthy | Write |"
    );
    for (producers, days) in [(280, 10), (7_000, 2)] {
        if only.is_some_and(|only| only != producers) {
            continue;
        }
        for fleet in &FLEETS {
            let outcomes =
                Vec::from_iter((0..days).map(|seed| fleet.live_through(producers, seed)));
            let worst =
                |figure: fn(&Outcome) -> f64| outcomes.iter().map(figure).fold(0.0, f64::max);
            println!(
                "| {producers} | {} | {days} | {:.2} | {:.2} | {:.1}% | {:.1}% | {:.0}% | {:.0}% | {:.1} ms |",
                fleet.name,
                worst(|it| percentile(&it.measured, 95)),
                worst(|it| percentile(&it.fixed, 95)),
                worst(|it| it.changed.iter().sum::<f64>() / 24.0),
                worst(|it| it
                    .changed
                    .windows(SAMPLES_AN_HOUR)
                    .map(|it| it.iter().sum())
                    .fold(0.0, f64::max)),
                worst(|it| it.repacked / 24.0),
                100.0 - worst(|it| 100.0 * it.unhealthy as f64 / SAMPLES as f64),
                worst(|it| percentile(&it.write_ms, 50)),
            );
        }
        println!("Noise of 5% alone changed {} lists.", changed_by_noise(producers));
    }
}

/// What happened at each sample. Changes are in percent of the lists.
#[derive(Default)]
struct Outcome {
    measured: Vec<f64>,
    fixed: Vec<f64>,
    changed: Vec<f64>,
    repacked: f64,
    unhealthy: usize,
    write_ms: Vec<f64>,
}

impl Fleet {
    fn live_through(&self, producers: usize, seed: u64) -> Outcome {
        let (mut day, server) =
            (Day::new(producers, self.sizes, self.regions, seed), Server::new(&[]));
        let (mut outcome, consumers) = (Outcome::default(), producers / PRODUCERS_PER_CONSUMER);
        server.put("/v1/pools/fixed", self.document(&day.sizes())).ok();
        let fixed = primaries(&server, "fixed");
        // The first measurement sets the pool up, and is not counted.
        server.put("/v1/pools/tsdb", self.document(&vec![1.0; producers])).ok();
        let first = day.traffic_at(0);
        weigh(&server, &first);
        let (mut measured, mut packed) = (primaries(&server, "tsdb"), pack(&first, consumers));

        for sample in 1..=SAMPLES {
            let (traffic, began) = (day.traffic_at(sample), Instant::now());
            let changed = weigh(&server, &traffic);
            outcome.write_ms.push(began.elapsed().as_secs_f64() * 1000.0);
            if changed > 0 {
                measured = primaries(&server, "tsdb");
            }
            let earlier = std::mem::replace(&mut packed, pack(&traffic, consumers));
            let repacked = earlier.iter().zip(&packed).filter(|(old, new)| old != new).count();
            let best = busiest(&packed, &traffic);
            outcome.measured.push(busiest(&measured, &traffic) / best);
            outcome.fixed.push(busiest(&fixed, &traffic) / best);
            outcome.changed.push(100.0 * changed as f64 / producers as f64);
            outcome.repacked += 100.0 * repacked as f64 / producers as f64;
            outcome.unhealthy += usize::from(server.status()["healthy"] == false);
        }
        outcome
    }

    fn document(&self, weights: &[f64]) -> Value {
        let zone = |number: usize| self.overload.map(|_| format!("z{}", number % 4));
        let consumer = |number| json!({"id": format!("c{number}"), "zone": zone(number)});
        let producer = |(number, weight): (usize, &f64)| json!({"id": id(number), "zone": zone(number / 100 + number), "weight": format!("{weight:.3}")});
        json!({
            "overload": self.overload,
            "consumers": Vec::from_iter((0..weights.len() / PRODUCERS_PER_CONSUMER).map(consumer)),
            "producers": Vec::from_iter(weights.iter().enumerate().map(producer)),
        })
    }
}

fn changed_by_noise(producers: usize) -> usize {
    let mut day = Day::new(producers, Sizes::Pareto, 1, 0).with_only_noise(0.05);
    let server = Server::new(&[]);
    server.put("/v1/pools/tsdb", FLEETS[0].document(&vec![1.0; producers])).ok();
    weigh(&server, &day.traffic_at(0));
    (1..=SAMPLES).map(|sample| weigh(&server, &day.traffic_at(sample))).sum()
}

fn id(number: usize) -> String {
    format!("p{number:05}")
}

/// Sends the figures, and returns how many lists changed.
fn weigh(server: &Server, traffic: &[f64]) -> usize {
    let figures =
        BTreeMap::from_iter(traffic.iter().enumerate().map(|(number, it)| (id(number), it)));
    let answer = server.put("/v1/pools/tsdb/traffic", json!(figures)).json();
    answer["changes"]["producers_changed"].as_array().unwrap().len()
}

/// Returns the number of each producer's primary.
fn primaries(server: &Server, pool: &str) -> Vec<usize> {
    #[derive(Deserialize)]
    struct Table {
        assignments: BTreeMap<String, List>,
    }
    #[derive(Deserialize)]
    struct List {
        consumers: Vec<String>,
    }
    let answer = server.get(&format!("/v1/pools/{pool}/assignments")).ok();
    let Table { assignments } = serde_json::from_slice(&answer.body).unwrap();
    assignments.values().map(|list| list.consumers[0][1..].parse().unwrap()).collect()
}

/// Gives each producer, the heaviest first, to the consumer that has the least so far.
fn pack(traffic: &[f64], consumers: usize) -> Vec<usize> {
    let mut order = Vec::from_iter(0..traffic.len());
    order.sort_by(|&a, &b| traffic[b].total_cmp(&traffic[a]));
    let mut loads = BinaryHeap::from_iter((0..consumers).map(|consumer| Reverse((0, consumer))));
    let mut primaries = vec![0; traffic.len()];
    for producer in order {
        let Reverse((load, consumer)) = &mut *loads.peek_mut().unwrap();
        *load += (traffic[producer] * 1e6) as u64;
        primaries[producer] = *consumer;
    }
    primaries
}

fn busiest(primaries: &[usize], traffic: &[f64]) -> f64 {
    let mut loads = vec![0.0; primaries.len()];
    primaries.iter().zip(traffic).for_each(|(&primary, sent)| loads[primary] += sent);
    loads.into_iter().fold(0.0, f64::max)
}

fn percentile(numbers: &[f64], percent: usize) -> f64 {
    let mut sorted = numbers.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() * percent).div_ceil(100) - 1]
}
