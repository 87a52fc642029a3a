//! What is a problem, and what is only a note.

use serde_json::{Value, json};

use super::*;
use crate::plan::Change;
use crate::plan::change::tests::{planned, submit};

fn judged(plan: &Arc<Plan>) -> Verdict {
    Judgement::of(&"p", plan, &Report::of(plan)).verdict_with([])
}

fn codes(troubles: &[Trouble]) -> Vec<&str> {
    troubles.iter().map(|trouble| trouble.code.as_str()).collect()
}

fn with_one_heavy(others: usize, weight: usize) -> Value {
    let producers = json!([format!("web[1:{others}]"), {"id": "big", "weight": weight}]);
    json!({"consumers": "db[0:9]", "producers": producers})
}

fn leads(plan: &Plan) -> Vec<f64> {
    let rows = Report::of(plan).consumers.into_values();
    rows.map(|row| row.leads()).sorted_by(f64::total_cmp).collect()
}

#[test]
fn a_heavy_producer_gets_a_consumer_to_itself_and_a_note() {
    let even = planned(submit(None, &with_one_heavy(81, 1)));
    let grown = planned(submit(Some(&even), &with_one_heavy(81, 50)));
    for plan in [planned(submit(None, &with_one_heavy(81, 50))), grown] {
        let (verdict, leads) = (judged(&plan), leads(&plan));
        assert!(leads[0] >= 7.0 && leads[8] <= 11.0 && leads[9] <= 52.0, "{leads:?}");
        assert_eq!(
            (codes(&verdict.problems), codes(&verdict.notes)),
            (vec![], vec!["heavy_producer"])
        );
        let detail = &verdict.notes[0].detail;
        assert!(detail.starts_with("`big` alone weighs 50") && detail.ends_with("share of 13.1"));
    }
}

#[test]
fn a_heavy_producer_hides_no_drift_that_a_rebalance_mends() {
    let mut pool = with_one_heavy(180, 1);
    pool["rebalance"] = json!("never");
    let even = planned(submit(None, &pool));
    pool["producers"][1]["weight"] = json!(50);
    let crowded = planned(submit(Some(&even), &pool));
    let verdict = judged(&crowded);
    assert!(codes(&verdict.problems).contains(&"uneven_primaries"), "{verdict:?}");

    // Seven producers of one other consumer leave, which is far less than the heavy one weighs.
    let mended = planned(Change::rebalance(&crowded).unwrap());
    assert!(judged(&mended).healthy);
    let primary = mended.consumers_of("web1").unwrap()[0];
    let led = mended.producers().filter(|id| mended.consumers_of(id).unwrap()[0] == primary);
    let leavers = Vec::from_iter(led.take(7));
    let stayers = mended.producers().filter(|id| !leavers.contains(id) && *id != "big");
    pool["producers"] = stayers.map(Value::from).chain([pool["producers"][1].take()]).collect();
    let drifted = planned(submit(Some(&mended), &pool));
    let verdict = judged(&drifted);
    assert_eq!(codes(&verdict.problems), ["uneven_primaries"]);
    assert!(verdict.problems[0].detail.contains(primary), "{verdict:?}");
    assert!(judged(&planned(Change::rebalance(&drifted).unwrap())).healthy);
}

#[test]
fn a_capped_zone_is_a_note_with_the_share_of_the_report() {
    let zones = [("a", 18), ("b", 14), ("c", 8)];
    let consumers =
        zones.map(|(zone, size)| json!({"id": format!("{zone}[1:{size}]"), "zone": zone}));
    for weight in [1, 3] {
        let producers = json!(["web[1:200]", {"id": "api[1:80]", "weight": weight}]);
        let plan = planned(submit(None, &json!({"consumers": consumers, "producers": producers})));
        let (verdict, report) = (judged(&plan), Report::of(&plan));
        assert!(verdict.healthy, "{verdict:?}");
        assert_eq!(codes(&verdict.notes), ["zone_capped"; 2]);
        let share = format!("`c1` has a share of {} where", report.consumers["c1"].share);
        assert!(verdict.notes[0].detail.contains(&share), "{share} in {verdict:?}");
    }
}

#[test]
fn pins_that_overload_are_a_note() {
    let pool = |pinned: usize| {
        let pinned_ones = json!({"id": format!("web[1:{pinned}]"), "pin": "db0"});
        let producers = json!([pinned_ones, format!("web[{}:70]", pinned + 1)]);
        planned(submit(None, &json!({"consumers": "db[0:9]", "producers": producers})))
    };
    assert!(judged(&pool(7)).notes.is_empty());
    let verdict = judged(&pool(30));
    assert!(verdict.healthy);
    assert!(verdict.notes[0].detail.ends_with("`db0` leads 30 where its weight asks for 7"));
}

#[test]
fn few_producers_for_each_consumer_hide_no_doubled_share() {
    let producers = json!([{"id": "h[1:3]", "weight": 10}, {"id": "h4", "weight": 11}]);
    let adopt = json!({"h1": "c1", "h2": "c1", "h3": "c2", "h4": "c2"});
    let pool = json!({"fanout": 1, "consumers": "c[1:4]", "producers": producers, "adopt": adopt});
    let doubled = planned(submit(None, &pool));
    assert_eq!(codes(&judged(&doubled).problems), ["uneven_load", "uneven_primaries"]);
    assert!(judged(&planned(Change::rebalance(&doubled).unwrap())).healthy);
}
