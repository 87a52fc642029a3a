//! This benchmark compares the planner with Swift's ring builder, and measures how its time grows
//! up to a million producers.
//!
//! Run it with `cargo bench --bench planner [-- swift|fleet|million|growth|slow|hash|memory]`.
//! `SWIFT_PYTHON` names a Python that has the `swift` package.

mod fleet;
#[allow(dead_code)]
#[path = "../../tests/planner/pool.rs"]
mod pool;

use std::hint::black_box;
use std::process::{Command, Stdio};
use std::time::Instant;

use allot::Plan;
use pool::{Lists, Pool, span};
use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_64_with_seed;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    let only = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let parts: [(_, fn()); 7] = [
        ("swift", swift),
        ("fleet", fleet::compare_planners),
        ("million", fleet::time_a_million),
        ("growth", growth),
        ("slow", slow),
        ("hash", hash),
        ("memory", memory),
    ];
    for (name, part) in parts {
        if only.as_deref().is_none_or(|only| only == name) {
            part();
            println!();
        }
    }
}

/// Plans `pool`, and returns the plan and the best time of `runs` in seconds. The time includes the
/// checker, but not parsing.
fn time_plan(pool: &Pool, previous: Option<&Plan>, runs: usize) -> (Plan, f64) {
    let submission = pool.submission();
    let run = |_| {
        let submission = submission.clone();
        let began = Instant::now();
        let planned = match previous {
            Some(previous) => previous.revise(submission),
            None => Plan::new(submission),
        };
        (planned.unwrap().0, began.elapsed().as_secs_f64())
    };
    (0..runs).map(run).min_by(|a, b| a.1.total_cmp(&b.1)).unwrap()
}

#[derive(Deserialize)]
struct Ring {
    seconds: f64,
    lists: Vec<Vec<usize>>,
}

impl Ring {
    fn lists(&self, pool: &Pool) -> Lists {
        let named = self
            .lists
            .iter()
            .map(|list| list.iter().map(|device| format!("c{device:06}")).collect());
        Lists(pool.producers.iter().cloned().zip(named).collect())
    }
}

fn swift() {
    println!(
        "| pool | change | planner | load | primaries | pile-up | moves | lists changed | ms | speed |"
    );
    for (power, consumers) in [(9, 73), (13, 1170)] {
        let output = Command::new(std::env::var("SWIFT_PYTHON").unwrap_or("python3".into()))
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/planner/swift_ring.py"))
            .args([power, consumers].map(|number| number.to_string()))
            .stderr(Stdio::inherit())
            .output()
            .unwrap();
        let rings: [Ring; 3] =
            serde_json::from_slice(&output.stdout).expect("SWIFT_PYTHON has `swift`");

        let fresh = Pool::even(1 << power, consumers, 3);
        let (mut smaller, mut larger) = (fresh.clone(), fresh.clone());
        smaller.consumers.remove(0);
        larger.add_consumer(consumers);
        let first = fresh.plan();
        for ((change, pool), ring) in
            [("fresh", &fresh), ("remove one", &smaller), ("add one", &larger)].iter().zip(&rings)
        {
            let (plan, seconds) = time_plan(pool, (*change != "fresh").then_some(&first.plan), 3);
            for (planner, before, lists, seconds) in [
                ("Swift", rings[0].lists(pool), ring.lists(pool), ring.seconds),
                ("allot", first.lists.clone(), Lists::of(&plan), seconds),
            ] {
                let ((a, b), (c, d)) = (span(&lists.loads(pool)), span(&lists.primaries(pool)));
                println!(
                    "| {} × {consumers} | {change} | {planner} | {a}–{b} | {c}–{d} | {} | {} | {} | {:.2} | {:.0}× |",
                    1 << power,
                    lists.pileup(),
                    lists.moves(&before),
                    lists.changed(&before),
                    seconds * 1e3,
                    ring.seconds / seconds,
                );
            }
        }
    }
}

const CHANGES: [&str; 5] =
    ["fresh", "one consumer removed", "a zone lost", "10% more consumers", "10% more producers"];

/// A shape gives a pool its zones and weights.
type Shape = fn(Pool) -> Pool;

/// Returns the seconds that it takes to plan each of [`CHANGES`].
fn time_changes(producers: usize, shape: Shape) -> Vec<f64> {
    let consumers = producers / 7;
    let pool = shape(Pool::even(producers, consumers, 3));
    let (first, fresh) = time_plan(&pool, None, 2);
    let (mut one_fewer, mut zone_lost) = (pool.clone(), pool.clone());
    one_fewer.consumers.remove(consumers / 2);
    // In a pool without zones, every fourth consumer stands for the zone that is lost.
    let mut quarters = (0..4).cycle();
    zone_lost
        .consumers
        .retain(|c| c.zone.as_ref().map_or(quarters.next() != Some(1), |zone| zone != "b"));
    let grown = shape(Pool::even(producers, consumers / 10 * 11, 3));
    let changes = [one_fewer, zone_lost, grown].map(|pool| time_plan(&pool, Some(&first), 2).1);
    // No pool may pass a million producers, so this change starts below `producers` and ends there.
    let fewer_producers =
        time_plan(&shape(Pool::even(producers / 11 * 10, consumers, 3)), None, 1).0;
    [fresh]
        .into_iter()
        .chain(changes)
        .chain([time_plan(&pool, Some(&fewer_producers), 2).1])
        .collect()
}

fn growth() {
    let shapes: [(_, Shape); 3] = [
        ("equal, no zones", |pool| pool),
        ("equal, 4 zones", |pool| pool.zones("abcd")),
        ("5 uneven zones, weights 1–4", |pool| {
            pool.zones("aaaabbbccde").weights(&[1, 1, 2, 1, 3, 2, 4])
        }),
    ];
    println!("| consumers | change | ms at 100,000 | ms at 1,000,000 | growth |");
    for (name, shape) in shapes {
        // The sizes take turns and the best time of each counts, so that noise affects both alike.
        let turns =
            [(); 3].map(|()| [100_000, 1_000_000].map(|producers| time_changes(producers, shape)));
        let [small, large] = [0, 1].map(|size| {
            let best = |change: usize| {
                turns.iter().map(|turn| turn[size][change]).fold(f64::MAX, f64::min)
            };
            (0..CHANGES.len()).map(best).collect::<Vec<_>>()
        });
        for ((change, small), large) in CHANGES.iter().zip(small).zip(large) {
            println!(
                "| {name} | {change} | {:.0} | {:.0} | {:.1}× |",
                small * 1e3,
                large * 1e3,
                large / small
            );
        }
    }
}

/// Times the costliest known changes, each against a fresh plan of the pool that it leads to.
fn slow() {
    let ranked = || Pool::even(1_000_000, 200_000, 3).weights(&Vec::from_iter(1..=200_000));
    let wide = |consumers| Pool::even(39_000, consumers, 256);
    let weighted = || wide(1000).weights(&[1, 2, 3, 4]);
    let mut one_fewer = wide(259).zones("abcdefg");
    one_fewer.consumers.remove(0);
    println!("| change | fresh, s | changed, s | ratio |");
    for (change, before, after) in [
        ("weights 1, 2, 3, …, rezoned", ranked().zones("ab"), ranked().zones("abbbb")),
        ("fanout 256, one removed", wide(259).zones("abcdefg"), one_fewer),
        ("fanout 256, rezoned", weighted().zones("abcd"), weighted().zones("abcdefg")),
    ] {
        let (fresh, changed) =
            (time_plan(&after, None, 1).1, time_plan(&after, Some(&before.plan().plan), 1).1);
        println!("| {change} | {fresh:.1} | {changed:.1} | {:.0}× |", changed / fresh);
    }
}

fn hash() {
    let pool = Pool::even(0, 10_000, 3).with("strategy", "hash");
    let plan = pool.plan().plan;
    let producers = Pool::even(5_000, 0, 1).producers;
    let per_lookup = |lookup: &dyn Fn(&str)| {
        let run = |_| {
            let began = Instant::now();
            producers.iter().for_each(|producer| lookup(producer));
            began.elapsed().as_secs_f64() * 1e6 / producers.len() as f64
        };
        (0..5).map(run).fold(f64::MAX, f64::min)
    };
    let ours = per_lookup(&|producer| drop(black_box(plan.consumers_of(producer))));
    // The baseline is the cheapest rendezvous hash, with one XXH3 of 8 bytes for each consumer.
    let keys: Vec<_> = pool
        .consumers
        .iter()
        .map(|c| xxh3_64_with_seed(c.id.as_bytes(), 0).to_le_bytes())
        .collect();
    let baseline = per_lookup(&|producer| {
        let seed = xxh3_64_with_seed(producer.as_bytes(), 0);
        black_box(keys.iter().map(|key| xxh3_64_with_seed(key, seed)).max());
    });
    println!(
        "a look-up among 10,000: {ours:.1} µs; one XXH3 each: {baseline:.1} µs; ratio {:.2}",
        ours / baseline
    );
    let mut zone_each = pool.clone();
    zone_each.consumers.iter_mut().for_each(|consumer| consumer.zone = Some(consumer.id.clone()));
    let wide = Pool::even(0, 1000, 256).with("strategy", "hash");
    for (shape, pool) in [("a zone each", zone_each), ("fanout 256 of 1,000", wide)] {
        let plan = pool.plan().plan;
        let micros = per_lookup(&|producer| drop(black_box(plan.consumers_of(producer))));
        let nanos = micros * 1e3 / pool.consumers.len() as f64;
        println!("{shape}: {nanos:.1} ns a pair; ratio {:.1}", nanos * 10.0 / baseline);
    }
}

fn memory() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let pool =
        Pool::even(1_000_000, 142_857, 3).zones("aaaabbbccde").weights(&[1, 1, 2, 1, 3, 2, 4]);
    std::fs::write(&file, pool.json()).unwrap();
    let status = Command::new("time")
        .args(["-f", "allot plan --json on a million producers: %M KiB at most, %e s"])
        .args([env!("CARGO_BIN_EXE_allot"), "plan", "--json"])
        .arg(file.path())
        .stdout(Stdio::null())
        .status();
    assert!(status.expect("GNU time is installed").success());
}
