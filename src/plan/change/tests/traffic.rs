//! Measured traffic: what changes a weight, and what survives other writes.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::json;

use super::*;
use crate::plan::{Judgement, Report, Weighing};
use crate::pool::{Measurement, Producer};

pub fn weighed(plan: &Arc<Plan>, figures: &impl serde::Serialize) -> Option<Change> {
    let measurement = Measurement::read(json!(figures).to_string().as_bytes()).unwrap();
    Change::set_traffic(plan, Weighing::of(plan, &measurement).unwrap().traffic).unwrap()
}

pub fn heavy_tailed(plan: &Plan, rng: &mut Rng) -> BTreeMap<String, f64> {
    plan.producers().map(|id| (id.to_owned(), 100.0 * (1.0 - rng.f64()).powf(-0.7))).collect()
}

fn scaled(figures: &BTreeMap<String, f64>, mut by: impl FnMut() -> f64) -> BTreeMap<String, f64> {
    figures.iter().map(|(id, figure)| (id.clone(), figure * by())).collect()
}

fn weight(plan: &Plan, producer: &str) -> f64 {
    plan.weight(&producer.parse().unwrap()).as_f64()
}

fn pool(producers: usize) -> Arc<Plan> {
    let (consumers, producers) = (producers.div_ceil(7).max(3), format!("p[1:{producers}]"));
    planned(submit(
        None,
        &json!({"consumers": format!("c[1:{consumers}]"), "producers": producers}),
    ))
}

#[test]
fn neither_another_unit_nor_noise_changes_anything() {
    for seed in seeds(60) {
        let mut rng = Rng::with_seed(seed);
        let plain = pool(rng.usize(2..200));
        let figures = heavy_tailed(&plain, &mut rng);
        let plan = planned(weighed(&plain, &figures).unwrap());
        for factor in [1.0, 3.0, 1e-200, 1e200] {
            assert!(weighed(&plan, &scaled(&figures, || factor)).is_none(), "seed {seed}");
        }
        let noisy = scaled(&figures, || 0.95 + 0.1 * rng.f64());
        let after = weighed(&plan, &noisy).map_or(plan.clone(), planned);
        assert_eq!(changes(&plan, &after).producers_changed, [], "seed {seed}");
    }
}

#[test]
fn an_even_fleet_with_noise_keeps_its_lists() {
    let (plain, mut rng) = (pool(73), Rng::with_seed(1));
    let figures = BTreeMap::from_iter(plain.producers().map(|id| (id, 95.0 + 10.0 * rng.f64())));
    assert_eq!(changes(&plain, &planned(weighed(&plain, &figures).unwrap())).producers_changed, []);
}

#[test]
fn the_busiest_consumer_stays_near_the_least_that_it_could_lead() {
    for seed in seeds(12) {
        let (mut plan, mut rng) = (pool(140), Rng::with_seed(seed));
        let mut figures = heavy_tailed(&plan, &mut rng);
        for _ in 0..6 {
            plan = weighed(&plan, &figures).map_or(plan, planned);
            let mut led = BTreeMap::new();
            for (id, figure) in &figures {
                *led.entry(plan.consumers_of(id).unwrap()[0]).or_insert(0.0) += figure;
            }
            let floor =
                figures.values().fold(figures.values().sum::<f64>() / 20.0, |a, &b| a.max(b));
            assert!(led.values().all(|&it| it <= 1.2 * floor), "seed {seed}: {led:?} for {floor}");
            let verdict = Judgement::of(&"p", &plan, &Report::of(&plan)).verdict_with([]);
            assert!(verdict.healthy, "seed {seed}: {verdict:?}");
            *figures.get_mut(&format!("p{}", rng.usize(1..=140))).unwrap() *= 10.0;
        }
    }
}

#[test]
fn a_measurement_leaves_nothing_that_a_rebalance_would_mend() {
    for seed in seeds(300) {
        let mut rng = Rng::with_seed(seed);
        let mut in_zones = |name, most| {
            ["a", "b"].map(|zone| {
                json!({"id": format!("{name}{zone}[1:{}]", rng.usize(1..=most)), "zone": zone})
            })
        };
        let (consumers, producers) = (in_zones("c", 4), in_zones("p", 20));
        let pool = json!({"fanout": rng.u8(1..=2), "consumers": consumers, "producers": producers});
        let plain = planned(submit(None, &pool));
        let plan = weighed(&plain, &heavy_tailed(&plain, &mut rng)).map_or(plain, planned);
        let verdict = Judgement::of(&"p", &plan, &Report::of(&plan)).verdict_with([]);
        assert!(verdict.healthy, "seed {seed}: {verdict:?}");
    }
}

#[test]
fn a_producer_without_a_figure_keeps_its_weight_or_is_typical() {
    let plain = pool(5);
    let first =
        planned(weighed(&plain, &json!({"p1": 900, "p2": 300, "p3": 300, "p4": 0})).unwrap());
    assert_eq!(["p1", "p2", "p4", "p5"].map(|id| weight(&first, id)), [3.0, 1.0, 0.01, 1.0]);
    let second =
        planned(weighed(&first, &json!({"p2": 10, "p3": 11.5, "p4": 10, "p5": 5})).unwrap());
    assert_eq!(["p1", "p3", "p4", "p5"].map(|id| weight(&second, id)), [3.0, 1.0, 1.0, 0.5]);

    let double = Producer { weight: "2".parse().unwrap(), ..Producer::default() };
    let joined = planned(Change::enrol(&second, &[("new".parse().unwrap(), double)]));
    assert_eq!(weight(&joined, "new"), 2.0);
}

#[test]
fn the_typical_weight_does_not_creep() {
    let (mut plan, mut figures) = (pool(3), [1.0; 3]);
    for step in 0..90 {
        figures[step % 3] *= if step % 9 < 3 { 10.0 } else { 0.4 };
        let named = json!({"p1": figures[0], "p2": figures[1], "p3": figures[2]});
        plan = weighed(&plan, &named).map_or(plan, planned);
        let mut weights = ["p1", "p2", "p3"].map(|id| weight(&plan, id));
        weights.sort_by(f64::total_cmp);
        assert!((0.8..=1.2).contains(&weights[1]), "step {step}: {weights:?}");
    }
}
