//! Holds the diff that a write hands on to a plain comparison of every answer.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{planned, roll_back, run, seeds, submit};
use crate::plan::change::Change;
use crate::plan::diff::Diff;
use crate::plan::pacing::{CheckIns, Facts, RolloutMode, advance, pace};
use crate::plan::report::Assignment;
use crate::plan::state::{Breaks, Plan};
use crate::pool::{Id, Producer};

fn random_pool(rng: &mut Rng) -> Value {
    let mut member = |prefix: &str, n: u8| {
        let address = (rng.u8(..12) == 0).then(|| format!("{prefix}{n}:1"));
        let weight = 1 + u8::from(rng.u8(..12) == 0);
        let member = json!({"id": format!("{prefix}{n}"), "zone": n % 3, "address": address, "weight": weight});
        (n < 5 || rng.u8(..8) > 0).then_some(member)
    };
    let consumers = Value::from_iter((0..9).filter_map(|n| member("c", n)));
    let producers = Value::from_iter((0..30).filter_map(|n| member("p", n)));
    let rollout = (rng.u8(..4) > 0).then(|| json!({"batch": 2}));
    json!({"fanout": 2, "rollout": rollout, "consumers": consumers, "producers": producers})
}

fn random_write(rng: &mut Rng, history: &[Arc<Plan>], facts: Facts) -> Diff {
    let (current, target) = (history.last().unwrap(), rng.choice(history).unwrap());
    let guest: Id = format!("p{}", rng.u8(5..40)).parse().unwrap();
    let enrolment = RolloutMode::Enrolment { at_once: false };
    let (change, mode) = match rng.u8(..7) {
        0 => return advance(Diff::unchanged(current), rng.usize(..5), facts),
        1 => (roll_back(current, target), RolloutMode::BackTo(target)),
        2 if !current.document.lists(&guest) => {
            let zone = rng.bool().then(|| "1".parse().unwrap());
            (
                Change::enrol(current, &[(guest, Producer { zone, ..Producer::default() })]),
                enrolment,
            )
        }
        3 => (Change::unenrol(current, current.enrolled().take(2).cloned().collect()), enrolment),
        4 => {
            let is_drained = !current.document.consumers[0].1.is_drained;
            let change = Change::set_drained(current, is_drained, |id, _| id.as_str() == "c0");
            (change.unwrap().unwrap(), RolloutMode::InSteps)
        }
        _ => (submit(Some(current), &random_pool(rng)), RolloutMode::InSteps),
    };
    pace(run(change).diff, current, mode, facts)
}

/// Returns the producers for which `read` gives another value in each of the plans.
fn differing<T: PartialEq>(plans: [&Plan; 2], read: impl Fn(&Plan, &Id) -> T) -> Vec<Id> {
    let [old, new] = plans
        .map(|plan| BTreeMap::from_iter(plan.roster.iter().map(|id| (id.clone(), read(plan, id)))));
    let everyone = BTreeSet::from_iter(old.keys().chain(new.keys()));
    everyone.into_iter().filter(|&id| old.get(id) != new.get(id)).cloned().collect()
}

#[test]
fn the_diff_of_a_paced_write_is_what_comparing_every_producer_finds() {
    let (mut held_back, mut switched_sources) = (0, 0);
    for seed in seeds(60) {
        let (mut rng, check_ins) = (Rng::with_seed(seed), CheckIns::default());
        let mut history = vec![planned(submit(None, &random_pool(&mut rng)))];
        for version in 2..20 {
            let facts = Facts {
                check_ins: &check_ins,
                breaks: Breaks::NONE,
                now: version * 60_000,
                version,
            };
            let diff = random_write(&mut rng, &history, facts);
            let plans = [&**history.last().unwrap(), &**diff.after()];
            let stays = |id: &Id| plans.iter().all(|plan| plan.has_producer(id));

            let answers = differing(plans, |plan, id| json!(Assignment::of(plan, id)));
            assert!(diff.lists().map(|list| list.id).eq(&answers), "seed {seed}");
            for list in diff.lists() {
                let expected = plans.map(|plan| plan.roster.get(list.id.as_str()));
                assert_eq!([list.before, list.after], expected, "seed {seed}");
            }
            let mut redescribed = differing(plans, |plan, id| plan.description(id).clone());
            redescribed.retain(stays);
            assert!(diff.redescribed().map(|(id, ..)| id).eq(&redescribed), "seed {seed}");
            let mut sources = differing(plans, |plan, id| plan.document.lists(id));
            sources.retain(stays);
            assert_eq!(diff.switched_sources(), sources, "seed {seed}");
            assert_eq!(diff.is_empty(), plans[0] == plans[1], "seed {seed}");

            held_back += diff.after().remaining();
            switched_sources += sources.len();
            history.push(diff.into_plan());
        }
    }
    assert!(held_back > 100 && switched_sources > 5, "{held_back}, {switched_sources}");
}
