//! Seeded property tests of urgent drains.

use std::sync::Arc;

use fastrand::Rng;
use itertools::Itertools;
use serde_json::{Value, json};

use super::drains::{random_pool, with_drain};
use super::{changes, planned, roll_back, seeds, submit};
use crate::plan::{Change, Judgement, Plan, Report, Trouble, Urgency};
use crate::pool::Id;

fn with_urgent_drain(plan: &Arc<Plan>, is_chosen: impl Fn(&str) -> bool) -> Arc<Plan> {
    let change = Change::set_drained(plan, true, |id, _| is_chosen(id.as_str())).unwrap();
    planned(change.unwrap().urgently(&Urgency::default()))
}

fn without(plan: &Arc<Plan>, consumer: usize) -> Arc<Plan> {
    with_urgent_drain(plan, |id| id == format!("c{consumer}"))
}

fn pool_of_any_strategy(rng: &mut Rng) -> Value {
    match rng.u8(..6) {
        0 => json!({"strategy": "rotation", "consumers": "c[0:8]", "producers": "p[1:40]"}),
        _ => random_pool(rng),
    }
}

fn troubles(plan: &Arc<Plan>) -> Vec<Trouble> {
    Judgement::of(&"p", plan, &Report::of(plan)).verdict_with([]).problems
}

#[test]
fn only_holders_change_and_the_stand_in_goes_last() {
    for seed in seeds(100) {
        let mut rng = Rng::with_seed(seed);
        let mut pool = pool_of_any_strategy(&mut rng);
        pool["tolerance"] = "0%".into();
        let before = planned(submit(None, &pool));
        let leavers = ["c0", "c3", "c5"].into_iter().take(rng.usize(1..=3)).collect_vec();
        let after = with_urgent_drain(&before, |id| leavers.contains(&id));
        for producer in before.producers() {
            let mut staying = before.consumers_of(producer).unwrap();
            staying.retain(|member| !leavers.contains(member));
            assert!(after.consumers_of(producer).unwrap().starts_with(&staying), "seed {seed}");
        }
        assert!(troubles(&after).is_empty(), "seed {seed}");

        // Neither `tolerance` nor `rebalance: always` takes the next write as an excuse.
        pool["unlisted"] = "hash".into();
        let mut next = planned(submit(Some(&after), &pool));
        if pool["strategy"].is_null() {
            next = planned(Change::enrol(&next, &[("guest".parse().unwrap(), Default::default())]));
        }
        assert_eq!(changes(&after, &next).producers_changed, [], "seed {seed}");
    }
}

#[test]
fn stand_ins_leave_equal_consumers_within_one_of_each_other() {
    for (producers, consumers, fanout) in itertools::iproduct!([30, 70, 400], 7..=16, 1..=3) {
        let (producers, consumers) = (format!("p[1:{producers}]"), format!("c[1:{consumers}]"));
        let pool = json!({"fanout": fanout, "producers": producers, "consumers": consumers});
        let report = Report::of(&without(&planned(submit(None, &pool)), 2));
        let loads = report.consumers.values().filter(|row| !row.drained).map(|row| row.load);
        let (least, most) = loads.minmax().into_option().unwrap();
        assert!(most - least <= 1, "{pool}: {least} to {most}");
    }
}

#[test]
fn a_consumer_gets_exactly_its_places_back_whoever_else_is_drained() {
    for seed in seeds(100) {
        let mut rng = Rng::with_seed(seed);
        let mut plan = planned(submit(None, &pool_of_any_strategy(&mut rng)));
        let mut consumers = Vec::from_iter(0..6);
        rng.shuffle(&mut consumers);
        if rng.bool() {
            plan = with_drain(plan, consumers[2], true);
        } else {
            plan = without(&plan, consumers[2]);
        }
        plan = planned(Change::enrol(&plan, &[("guest".parse().unwrap(), Default::default())]));
        let was_rebalanced_or_unchanged = !plan.has_stand_ins();

        let first_out = without(&plan, consumers[0]);
        let both_out = without(&first_out, consumers[1]);
        assert!(
            with_drain(both_out.clone(), consumers[1], false).roster == first_out.roster,
            "seed {seed}"
        );
        let end = consumers[..2].iter().fold(both_out, |plan, &it| with_drain(plan, it, false));
        assert!(end.roster == plan.roster, "seed {seed}");
        assert_eq!(end.has_stand_ins(), !was_rebalanced_or_unchanged, "seed {seed}");
    }
}

#[test]
fn urgent_and_ordinary_drains_that_are_undone_in_any_order_give_every_list_back() {
    for seed in seeds(100) {
        let mut rng = Rng::with_seed(seed);
        let start = planned(submit(None, &pool_of_any_strategy(&mut rng)));
        let (mut plan, mut drained) = (start.clone(), Vec::new());
        for _ in 0..10 {
            let consumer = rng.usize(..6);
            let drains = drained.len() < 3 && !drained.contains(&consumer);
            drained.retain(|&other| other != consumer);
            drained.extend(drains.then_some(consumer));
            plan = match drains && rng.u8(..3) > 0 {
                true => without(&plan, consumer),
                false => with_drain(plan, consumer, drains),
            };
        }
        rng.shuffle(&mut drained);
        let end = drained.into_iter().fold(plan, |plan, it| with_drain(plan, it, false));
        assert!(end == start, "seed {seed}");
    }
}

#[test]
fn a_zone_that_comes_back_one_by_one_ends_with_its_old_places() {
    let consumers = Value::from_iter((0..9).map(|n| (format!("c{n}"), json!({"zone": n % 3}))));
    let start = planned(submit(None, &json!({"consumers": consumers, "producers": "p[1:60]"})));
    let dead = with_urgent_drain(&start, |id| ["c0", "c3", "c6"].contains(&id));
    assert_eq!(changes(&start, &dead).moves, 60);
    let end = [3, 6, 0].into_iter().fold(dead, |plan, it| with_drain(plan, it, false));
    assert!(end == start);
}

#[test]
fn a_return_to_a_pool_that_has_changed_leaves_it_even() {
    let pool = json!({"consumers": "c[0:9]", "producers": "p[1:70]"});
    let out = without(&planned(submit(None, &pool)), 4);
    let guests = (10..50).map(|n| (format!("g{n}").parse::<Id>().unwrap(), Default::default()));
    let back = with_drain(planned(Change::enrol(&out, &guests.collect_vec())), 4, false);
    assert!(!back.has_stand_ins() && troubles(&back).is_empty());
    assert!(!planned(Change::rebalance(&out).unwrap()).has_stand_ins());
}

#[test]
fn a_rollback_neither_moves_stand_ins_nor_brings_them_back() {
    for seed in seeds(100) {
        let start = planned(submit(None, &pool_of_any_strategy(&mut Rng::with_seed(seed))));
        let out = without(&start, 1);
        assert!(planned(roll_back(&out, &start)) == out, "seed {seed}");
        assert!(planned(roll_back(&out, &out)) == out, "seed {seed}");
        let back = with_drain(out.clone(), 1, false);
        assert!(planned(roll_back(&back, &out)) == start, "seed {seed}");
    }
}
