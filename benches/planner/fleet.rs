//! This benchmark plans a fleet whose producers have zones and weights, both with allot and with
//! the methods that people use instead.

use std::process::{Command, Stdio};

use itertools::Itertools;

use crate::pool::{Consumer, Lists, Pool};
use crate::time_plan;

/// These are the fresh pool, that pool without its first consumer, and that pool with one more.
type Pools = [Pool; 3];

pub fn compare_planners() {
    println!("| producers | planner | load | primaries | remote | removed | added |");
    let weighted = Pool::relays();
    let zoned = weighted.clone().sends(&[1]).homes("abc");
    for (name, fresh) in
        [("zones", zoned), ("weights", weighted.clone()), ("both", weighted.homes("abc"))]
    {
        let (mut smaller, mut larger) = (fresh.clone(), fresh.clone());
        smaller.consumers.remove(0);
        larger.add_consumer(40);
        larger.consumers[40].zone = Some("b".into());
        let (first, pools) = (fresh.plan(), [fresh, smaller, larger]);
        for (planner, lists) in [
            ("zone-local modulo", pools.each_ref().map(modulo)),
            ("Swift", swift(&pools)),
            ("heaviest first", pools.each_ref().map(heaviest_first)),
            ("allot", pools.each_ref().map(|pool| pool.after(&first).lists)),
        ] {
            let pool = &pools[0];
            let [load, primaries] =
                [pool.fanout, 1].map(|depth| fullness_range(pool, &lists[0], depth));
            let remote = pool.homes.len() - lists[0].local(pool);
            let [removed, added] = [1, 2].map(|step| lists[step].weight_moved(&lists[0], pool));
            println!(
                "| {name} | {planner} | {load} | {primaries} | {remote} | {removed} | {added} |"
            );
        }
    }
}

/// Returns the lowest and the highest ratio of a consumer's load to its share. Only the first
/// `depth` places of each list count.
fn fullness_range(pool: &Pool, lists: &Lists, depth: usize) -> String {
    let amounts = lists.weighed(pool, depth);
    let weights = pool.consumers.iter().map(|consumer| consumer.thousandths as f64);
    let per_weight = amounts.iter().sum::<f64>() / weights.clone().sum::<f64>();
    let ratios = amounts.iter().zip(weights).map(|(amount, weight)| amount / weight / per_weight);
    let (least, most) = ratios.minmax().into_option().unwrap();
    format!("{:.2}–{most:.2}", least.abs())
}

/// The nth producer of a zone takes the nth consumer of each zone, its own first. A consumer is
/// counted once for each unit of its weight.
fn modulo(pool: &Pool) -> Lists {
    let repeated =
        |consumer: &Consumer| vec![consumer.clone(); consumer.thousandths as usize / 1000];
    let zones = ["a", "b", "c"].map(|zone| {
        let members =
            pool.consumers.iter().filter(|consumer| consumer.zone.as_deref() == Some(zone));
        members.flat_map(repeated).collect_vec()
    });
    let list = |n: usize| {
        (n..n + 3)
            .map(|zone| &zones[zone % 3])
            .map(|zone| zone[n / 3 % zone.len()].id.clone())
            .collect()
    };
    Lists(pool.producers.iter().cloned().zip((0..).map(list)).collect())
}

/// Plans greedily and from nothing, heaviest producer first. Each place goes to the consumer that
/// is then least full. A primary is in its producer's zone, and no list holds a zone twice.
fn heaviest_first(pool: &Pool) -> Lists {
    // Each consumer has two amounts: its load, and the part of that load for which it is the
    // primary.
    let mut amounts = vec![[0.0; 2]; pool.consumers.len()];
    let producers =
        pool.producers.iter().sorted_by(|a, b| pool.weight_of(b).total_cmp(&pool.weight_of(a)));
    let lists = producers.map(|id| {
        let (weight, mut list) = (pool.weight_of(id), Vec::<&Consumer>::new());
        for place in 0..pool.fanout {
            let measure = usize::from(place == 0);
            let fits = |&(_, consumer): &(usize, &Consumer)| match place {
                0 => pool.homes.is_empty() || pool.is_local(id, consumer),
                _ => list.iter().all(|member| member.zone != consumer.zone),
            };
            let fullness = |&(c, consumer): &(usize, &Consumer)| {
                (amounts[c][measure] + weight) / consumer.thousandths as f64
            };
            let options = pool.consumers.iter().enumerate().filter(fits);
            let (c, consumer) = options.min_by(|a, b| fullness(a).total_cmp(&fullness(b))).unwrap();
            amounts[c][..=measure].iter_mut().for_each(|amount| *amount += weight);
            list.push(consumer);
        }
        (id.clone(), list.iter().map(|consumer| consumer.id.clone()).collect())
    });
    Lists(lists.collect())
}

fn swift([fresh, _, larger]: &Pools) -> [Lists; 3] {
    let describe =
        |consumer: &Consumer| (consumer.thousandths, consumer.zone.as_ref().unwrap().as_bytes()[0]);
    let input = tempfile::NamedTempFile::new().unwrap();
    serde_json::to_writer(&input, &larger.consumers.iter().map(describe).collect_vec()).unwrap();
    let output = Command::new(std::env::var("SWIFT_PYTHON").unwrap_or("python3".into()))
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/planner/swift_fleet.py"))
        .stdin(input.reopen().unwrap())
        .stderr(Stdio::inherit())
        .output();
    let rings: [Vec<Vec<usize>>; 3] =
        serde_json::from_slice(&output.unwrap().stdout).expect("SWIFT_PYTHON has `swift`");
    // The producers take evenly spaced partitions, because neighbouring ones have the same devices.
    rings.map(|ring| {
        let list = |n: usize| {
            ring[n * ring.len() / fresh.producers.len()]
                .iter()
                .map(|c| format!("c{c:06}"))
                .collect()
        };
        Lists(fresh.producers.iter().cloned().zip((0..).map(list)).collect())
    })
}

pub fn time_a_million() {
    let zoned =
        Pool::even(1_000_000, 142_857, 3).zones("aaaabbbccde").weights(&[1, 1, 2, 1, 3, 2, 4]);
    let described = zoned.clone().homes("aaabbccde").sends(&[10, 1, 1, 1, 1, 1, 1, 1, 1, 1]);
    let [plain, described] = [zoned, described].map(|mut pool| {
        let (plan, fresh) = time_plan(&pool, None, 3);
        pool.consumers.remove(70_000);
        [fresh, time_plan(&pool, Some(&plan), 3).1]
    });
    for ((change, plain), described) in
        ["fresh", "one consumer removed"].iter().zip(plain).zip(described)
    {
        println!(
            "{change}: {plain:.2} s; with producers' zones and weights {described:.2} s, {:.1}×",
            described / plain
        );
    }
}
