//! Seeded property tests of drains and of evening out, which only the service can make.

use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{changes, planned, submit};
use crate::plan::{Change, Judgement, Plan, Report};

pub fn random_pool(rng: &mut Rng) -> Value {
    let (has_zones, has_homes, has_weights) = (rng.bool(), rng.bool(), rng.u8(..3) == 0);
    let consumers = (0..rng.usize(6..12)).map(|n| {
        json!({"id": format!("c{n}"), "weight": rng.u8(1..3), "zone": has_zones.then(|| rng.u8(..3))})
    });
    let consumers: Value = consumers.collect();
    let producers = (0..rng.usize(..50)).map(|n| {
        let (zone, weight) = (has_homes.then(|| rng.u8(..3)), has_weights.then(|| rng.u8(1..5)));
        json!({"id": format!("p{n}"), "zone": zone, "weight": weight})
    });
    let producers: Value = producers.collect();
    let rebalance = rng.choice(["", "", "never", "always"]);
    json!({"fanout": rng.u8(1..=3), "rebalance": rebalance, "consumers": consumers, "producers": producers})
}

fn submitted(previous: Option<&Arc<Plan>>, pool: &Value) -> Arc<Plan> {
    planned(submit(previous, pool))
}

pub fn with_drain(plan: Arc<Plan>, consumer: usize, drains: bool) -> Arc<Plan> {
    let name = format!("c{consumer}");
    let change = Change::set_drained(&plan, drains, |id, _| id.as_str() == name).unwrap();
    change.map_or(plan, planned)
}

#[test]
fn drains_that_are_undone_in_any_order_give_every_list_back() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let mut pool = random_pool(&mut rng);
        let first = submitted(None, &pool);
        // So that the lists are not those of a fresh plan, nor even.
        pool["producers"].as_array_mut().unwrap().retain(|_| rng.u8(..4) > 0);
        let (start, mut plan) = (submitted(Some(&first), &pool), submitted(Some(&first), &pool));
        let mut drained = Vec::new();
        for _ in 0..8 {
            let consumer = rng.usize(..6);
            let drains = drained.len() < 3 && !drained.contains(&consumer);
            drained.retain(|&other| other != consumer);
            drained.extend(drains.then_some(consumer));
            plan = with_drain(plan, consumer, drains);
        }
        rng.shuffle(&mut drained);
        let end =
            drained.into_iter().fold(plan, |plan, consumer| with_drain(plan, consumer, false));
        assert!(end == start, "seed {seed}");
    }
}

#[test]
fn after_other_changes_most_lists_still_go_back() {
    let (mut disturbed, mut lost) = (0, 0);
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let mut pool = random_pool(&mut rng);
        let start = submitted(None, &pool);
        let drained = with_drain(submitted(None, &pool), 0, true);
        disturbed += changes(&start, &drained).producers_changed.len();
        pool["producers"].as_array_mut().unwrap().push("newcomer".into());
        let grown = submitted(Some(&drained), &pool);
        assert!(grown.document.consumers[0].1.is_drained, "seed {seed}");
        let end = with_drain(grown, 0, false);
        assert_eq!(end.drains, Default::default(), "seed {seed}");
        lost += changes(&start, &end).producers_changed.len();
    }
    println!("{lost} of {disturbed} lists did not go back");
    assert!(lost * 5 < disturbed);
}

#[test]
fn a_pool_that_has_been_evened_out_is_never_called_uneven() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let mut pool = random_pool(&mut rng);
        pool["consumers"][0]["weight"] = rng.u8(1..20).into();
        let first = submitted(None, &pool);
        pool["producers"].as_array_mut().unwrap().retain(|_| rng.u8(..4) > 0);
        let drifted = with_drain(submitted(Some(&first), &pool), 1, true);
        let evened = planned(Change::rebalance(&drifted).unwrap());
        for plan in [first, evened] {
            let troubles = Judgement::of(&"p", &plan, &Report::of(&plan)).verdict_with([]).problems;
            assert!(troubles.is_empty(), "seed {seed}: {troubles:?}");
        }
    }
}

#[test]
fn consumers_that_stop_leaving_get_every_list_back() {
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let mut pool = random_pool(&mut rng);
        let start = submitted(None, &pool);
        let mut plan = start.clone();
        for (consumer, leaving) in [(0, true), (1, true), (0, false), (1, false)] {
            pool["consumers"][consumer]["leaving"] = leaving.into();
            pool["consumers"][consumer]["address"] = format!("{consumer}:{leaving}").into();
            plan = with_drain(submitted(Some(&plan), &pool), 2, leaving);
            let load = Report::of(&plan).consumers[format!("c{consumer}").as_str()].load;
            assert!(!leaving || load == 0, "seed {seed}");
        }
        assert!(plan.lists().eq(start.lists()), "seed {seed}");
    }
}

#[test]
fn a_leaver_gets_most_lists_back_if_the_same_writes_change_more() {
    let (mut disturbed, mut lost) = (0, 0);
    for seed in 0..200 {
        let mut pool = random_pool(&mut Rng::with_seed(seed));
        let start = submitted(None, &pool);
        let mut write = |plan: &Arc<Plan>, leaving: bool| {
            pool["consumers"][0]["leaving"] = leaving.into();
            pool["producers"].as_array_mut().unwrap().push(format!("new-{leaving}").into());
            let spare = json!({"id": format!("a-{leaving}"), "weight": 0});
            pool["consumers"].as_array_mut().unwrap().push(spare);
            submitted(Some(plan), &pool)
        };
        let emptied = write(&start, true);
        disturbed += changes(&start, &emptied).producers_changed.len();
        lost += changes(&start, &write(&emptied, false)).producers_changed.len();
    }
    println!("{lost} of {disturbed} lists did not go back");
    assert!(lost * 4 < disturbed);
}
