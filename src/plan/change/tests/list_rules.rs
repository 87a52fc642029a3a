//! Pins and `self: avoid` over random histories. The checker refuses any plan that breaks them, and
//! these tests also look for themselves.

use fastrand::Rng;
use itertools::Itertools;
use serde_json::json;

use super::traffic::{heavy_tailed, weighed};
use super::*;
use crate::plan::pacing::{self, CheckIns, Facts, RolloutMode};
use crate::plan::{Breaks, Diff, Judgement, Report, Urgency, check_valid};
use crate::pool::{Id, Producer};

/// The hosts `h0`, `h1`, … of which the first few are consumers.
fn random_pool(rng: &mut Rng, has_zones: bool, avoids_self: bool, pins: usize) -> Value {
    let fanout = rng.usize(1..=4);
    let (consumers, producers) = (rng.usize(fanout + 1..14), rng.usize(1..50));
    let zone = |rng: &mut Rng| has_zones.then(|| format!("z{}", rng.usize(..3)));
    let mut pool = json!({"fanout": fanout, "self": if avoids_self { "avoid" } else { "allow" }});
    for number in 0..consumers {
        pool["consumers"][format!("h{number}")] = json!({"zone": zone(rng)});
    }
    let have_homes = rng.bool();
    for number in 0..producers {
        pool["producers"][format!("h{number}")] = json!({"zone": zone(rng).filter(|_| have_homes)});
    }
    for _ in 0..pins {
        let (producer, consumer) = (rng.usize(..producers), rng.usize(..consumers));
        if producer != consumer {
            pool["producers"][format!("h{producer}")]["pin"] = format!("h{consumer}").into();
        }
    }
    pool
}

#[track_caller]
fn assert_rules_hold(plan: &Arc<Plan>, seed: u64) {
    assert_eq!(check_valid(plan), Ok(()), "seed {seed}");
    let plan = plan.destination();
    for (id, producer) in plan.producers_described() {
        let list = plan.consumers_of(id.as_str()).unwrap();
        assert!(
            !plan.document.settings.avoids_self() || !list.contains(&id.as_str()),
            "seed {seed}"
        );
        if let Some(pin) = &producer.pin {
            let is_active = plan.document.consumer(pin).unwrap().is_active();
            assert_eq!(list[0] == pin.as_str(), is_active, "seed {seed}: {id}");
        }
    }
}

#[track_caller]
fn assert_within_one(plan: &Plan, seed: u64) {
    for (id, row) in Report::of(plan).consumers {
        let gaps = [row.carries() - row.share, row.leads() - row.primary_share];
        assert!(gaps.iter().all(|gap| gap.abs() < 1.0), "seed {seed}: {id} has {row:?}");
    }
}

#[test]
fn hosts_that_avoid_themselves_stay_within_one() {
    for seed in seeds(400) {
        let mut rng = Rng::with_seed(seed);
        let mut pool = random_pool(&mut rng, false, true, 0);
        let first = planned(submit(None, &pool));
        pool["consumers"]["h20"] = json!({});
        pool["producers"]["h20"] = json!({});
        for plan in [planned(submit(Some(&first), &pool)), first] {
            assert_rules_hold(&plan, seed);
            assert_within_one(&plan, seed);
        }
    }
}

#[test]
fn a_mesh_over_equal_zones_stays_within_one() {
    for (zones, size, fanout) in itertools::iproduct!(2..5, 2..6, 1..4) {
        let hosts =
            (0..zones).map(|zone| json!({"id": format!("z{zone}h[1:{size}]"), "zone": zone}));
        let hosts = Vec::from_iter(hosts);
        let pool =
            json!({"self": "avoid", "fanout": fanout, "consumers": hosts, "producers": hosts});
        let plan = planned(submit(None, &pool));
        assert_rules_hold(&plan, 0);
        assert_within_one(&plan, (100 * zones + 10 * size + fanout) as u64);
        assert_eq!(Report::of(&plan).cross_zone, Some(0));
    }
}

#[test]
fn the_others_are_balanced_around_pins() {
    for seed in seeds(400) {
        let mut rng = Rng::with_seed(seed);
        let pool = random_pool(&mut rng, seed % 2 == 0, false, seed as usize % 20);
        let mut unpinned = pool.clone();
        for producer in unpinned["producers"].as_object_mut().unwrap().values_mut() {
            producer["pin"] = Value::Null;
        }
        let before = planned(submit(None, &unpinned));
        for plan in [planned(submit(None, &pool)), planned(submit(Some(&before), &pool))] {
            assert_rules_hold(&plan, seed);
            if !plan.model().shares.is_capped || plan.model().mix.is_some() {
                assert_within_one(&plan, seed);
            }
            let again = planned(Change::rebalance(&plan).unwrap());
            assert_eq!(changes(&plan, &again).producers_changed, [], "seed {seed}");
        }
    }
}

#[test]
fn the_rules_hold_whatever_happens() {
    for seed in seeds(150) {
        let mut history = History::new(seed);
        for _ in 0..14 {
            history.go_on();
            assert_rules_hold(history.current(), seed);
        }
        let mended = planned(Change::rebalance(history.current()).unwrap());
        let verdict = Judgement::of(&"p", &mended, &Report::of(&mended)).verdict_with([]);
        assert!(verdict.healthy, "seed {seed}: {verdict:?}");
    }
}

struct History {
    rng: Rng,
    plans: Vec<Arc<Plan>>,
    is_paced: bool,
}

impl History {
    fn new(seed: u64) -> Self {
        let mut history =
            Self { rng: Rng::with_seed(seed), plans: Vec::new(), is_paced: seed.is_multiple_of(2) };
        let pool = history.another_pool();
        history.plans.push(planned(submit(None, &pool)));
        history
    }

    fn current(&self) -> &Arc<Plan> {
        self.plans.last().unwrap()
    }

    fn another_pool(&mut self) -> Value {
        let (has_zones, avoids_self, pins) =
            (self.rng.bool(), self.rng.bool(), self.rng.usize(..8));
        let mut pool = random_pool(&mut self.rng, has_zones, avoids_self, pins);
        pool["consumers"]["h0"]["weight"] = self.rng.choice([1, 1, 2, 9]).into();
        pool["rebalance"] = self.rng.choice(["never", "always", "on-consumer-change"]).into();
        if self.is_paced {
            pool["rollout"] = json!({"batch": 2});
        }
        pool
    }

    /// Makes a random change, unless the pool refuses it for leaving too few consumers.
    fn go_on(&mut self) {
        let (served, check_ins) = (self.current().clone(), CheckIns::default());
        let version = self.plans.len() as i64 + 1;
        let facts =
            Facts { check_ins: &check_ins, breaks: Breaks::NONE, now: version << 20, version };
        let drains = StandingDrains::of(&served, 0);
        let host: Id = format!("h{}", self.rng.usize(..6)).parse().unwrap();
        let drain =
            |is_drained| Change::set_drained(&served, is_drained, |id, _| *id == host).ok()?;
        let target = self.plans[self.rng.usize(..self.plans.len())].clone();
        let (mut mode, kind) = (RolloutMode::InSteps, self.rng.usize(..9));
        let change = match kind {
            0 | 1 => drain(true),
            2 | 3 => Change::set_drained(&served, false, |_, _| true).unwrap(),
            4 => {
                let submission = Submission::read(self.another_pool().to_string().as_bytes());
                Change::submit(Some(&served), submission.unwrap(), &drains).ok()
            }
            5 => weighed(&served, &heavy_tailed(&served, &mut self.rng)),
            6 => {
                mode = RolloutMode::BackTo(&target);
                Change::roll_back(Some(&served), &target, &drains).ok()
            }
            7 if !served.has_producer(&host) => {
                mode = RolloutMode::Enrolment { at_once: false };
                Some(Change::enrol(&served, &[(host.clone(), Producer::default())]))
            }
            _ => {
                let stepped = pacing::advance(Diff::unchanged(&served), 2, facts);
                return self.plans.push(stepped.into_plan());
            }
        };
        let Some(change) = change else { return };
        let urgency = Urgency { leavers: vec![host.clone()], suspects: Vec::new() };
        let paced = match kind {
            0 => {
                pacing::pace_urgently(run(change.urgently(&urgency)).diff, &served, &urgency, facts)
            }
            _ => pacing::pace(run(change).diff, &served, mode, facts),
        };
        self.plans.push(paced.into_plan());
    }
}

#[test]
fn a_pinned_producer_returns_with_every_list_as_it_was() {
    let producers = json!(["web[1:70]", {"id": "web7", "pin": "db3"}]);
    let first = planned(submit(None, &json!({"consumers": "db[0:9]", "producers": producers})));
    let set =
        |plan, to| Change::set_drained(plan, to, |id, _| id.as_str() == "db3").unwrap().unwrap();
    let urgency = Urgency { leavers: vec!["db3".parse().unwrap()], suspects: Vec::new() };
    for drained in &[set(&first, true), set(&first, true).urgently(&urgency)].map(planned) {
        assert!(!drained.consumers_of("web7").unwrap().iter().contains(&"db3"));
        assert_eq!(changes(&first, &planned(set(drained, false))).producers_changed, []);
    }
}
