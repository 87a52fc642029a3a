//! The decision over random reports, partitions, flaps and clocks, against a model that keeps every
//! report that was ever made.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use itertools::Itertools;
use serde_json::{Value, json};

use super::{Decision, ProbeReport, Reports, Votes, troubles};
use crate::plan::change::tests::{planned, roll_back, seeds, submit};
use crate::plan::{Change, Millis, Plan};
use crate::pool::{Id, ProbeBody};

const SECOND: Millis = 1000;
const MINUTE: Millis = 60 * SECOND;

fn id(name: impl ToString) -> Id {
    name.to_string().parse().unwrap()
}

/// One report, as the model remembers it.
struct Said {
    at: Millis,
    /// The clock has shown no earlier time than this since the report.
    earliest: Millis,
    down: BTreeSet<Id>,
    is_cut_off: bool,
}

struct World {
    plan: Arc<Plan>,
    reports: Reports,
    now: Millis,
    said: BTreeMap<Id, Vec<Said>>,
    /// Each decision has its time, its consumers, and whether they went out.
    decisions: Vec<(Millis, Vec<Id>, bool)>,
}

impl World {
    fn new(pool: &Value) -> Self {
        let (reports, said, decisions) = Default::default();
        Self { plan: planned(submit(None, pool)), reports, now: 1000 * MINUTE, said, decisions }
    }

    fn of_ten(health: Value) -> Self {
        Self::new(&json!({"health": health, "consumers": "c[0:9]", "producers": "p[1:30]"}))
    }

    fn report(&mut self, reporter: &str, down: impl IntoIterator<Item = impl ToString>) {
        let down = BTreeSet::from_iter(down.into_iter().map(id));
        let symptoms = down.iter().map(|id| (id.clone(), "refused".to_owned())).collect();
        let body = ProbeBody { version: 1, down: symptoms, unchecked: BTreeSet::new() };
        let report = ProbeReport::new(body, self.reports.get(reporter), &self.plan, self.now);
        self.reports.insert(id(reporter), report);
        // The store forgets these as it takes a report.
        self.reports.retain(|_, report| report.at <= self.now + ProbeReport::LIFETIME);
        self.said.retain(|reporter, _| self.reports.contains_key(reporter));

        let in_service = self.plan.document.consumers.iter().filter(|(_, it)| it.is_in_service());
        let seen_down = in_service.clone().filter(|(id, _)| down.contains(id)).count();
        let is_cut_off = 2 * seen_down > in_service.count();
        let said = Said { at: self.now, earliest: self.now, down, is_cut_off };
        self.said.entry(id(reporter)).or_default().push(said);
    }

    fn set_clock(&mut self, now: Millis) {
        self.now = now;
        self.said.values_mut().flatten().for_each(|said| said.earliest = said.earliest.min(now));
    }

    fn votes(&self) -> Votes<'_> {
        Votes::of(&self.plan, &self.reports, self.now)
    }

    fn decide(&mut self) {
        let Some(decision) = Decision::of(&self.votes(), 0) else { return };
        self.plan = planned(decision.change(&self.plan).unwrap());
        let consumers = decision.outages.into_iter().map(|(id, _)| id).collect();
        self.decisions.push((self.now, consumers, decision.urgency.is_some()));
    }

    /// Has each reporter repeat itself every second, for a while.
    fn keep_reporting(&mut self, seconds: i64, reporters: &[(&str, &[&str])]) {
        for _ in 0..seconds {
            reporters.iter().for_each(|(reporter, down)| self.report(reporter, *down));
            self.decide();
            self.now += SECOND;
        }
    }

    fn out(&self) -> Vec<&str> {
        self.plan.outages().map(|(id, _)| id.as_str()).collect()
    }

    fn codes(&self) -> Vec<String> {
        troubles(&"p", &self.votes()).into_iter().map(|trouble| trouble.code).collect()
    }

    /// Counts the reporters that count now, and those of them that have said for all of `period`
    /// that a consumer is down, or that it is not.
    fn support(&self, consumer: &Id, is_down: bool, period: Millis) -> (usize, usize) {
        let is_near = |a: Millis, b: Millis| (a - b).abs() <= 15 * SECOND;
        let counting = self.said.values().filter(|all| {
            all.last().is_some_and(|last| is_near(last.at, self.now) && !last.is_cut_off)
        });
        let has_said_so = |all: &&Vec<Said>| {
            let mut later = self.now;
            let mut streak = all.iter().rev().take_while(|said| {
                let is_unbroken = is_near(said.at, std::mem::replace(&mut later, said.at));
                is_unbroken && !said.is_cut_off && said.down.contains(consumer) == is_down
            });
            streak.any(|said| said.earliest <= self.now - period)
        };
        (counting.clone().count(), counting.filter(has_said_so).count())
    }

    /// Decides, and holds the decision to the rules.
    fn decide_and_check(&mut self, seed: u64) {
        let (before, decisions) = (self.plan.clone(), self.decisions.len());
        let health = before.document.settings.health.unwrap();
        self.decide();
        let Some((_, consumers, went_out)) = self.decisions.get(decisions) else { return };
        for consumer in consumers {
            let (period, quorum) = match before.drains.outage(consumer) {
                Some(outage) => (outage.wait(health), 1),
                None => (health.after, health.reporters),
            };
            let (counting, agreeing) = self.support(consumer, *went_out, period.millis());
            assert!(2 * agreeing > counting && agreeing >= quorum, "seed {seed}: `{consumer}`");
        }

        let all = self.plan.document.consumers.iter().map(|(_, consumer)| consumer);
        let drains = before.document.consumers.iter().map(|(_, consumer)| consumer.is_drained);
        assert!(all.clone().map(|consumer| consumer.is_drained).eq(drains), "seed {seed}");
        if *went_out && self.plan.active_consumers() < before.active_consumers() {
            let in_service = all.filter(|consumer| consumer.is_in_service());
            let weight = |it: &crate::pool::Consumer| it.weight.thousandths() as i64;
            let out = in_service.clone().filter(|it| it.is_down).map(weight).collect_vec();
            let allowed = health.max_down.of(in_service.map(weight).sum());
            assert!(out.len() == 1 || out.iter().sum::<i64>() <= allowed, "seed {seed}");
        }
        for producer in before.producers().filter(|_| *went_out) {
            let mut staying = before.consumers_of(producer).unwrap();
            staying.retain(|member| !consumers.contains(&id(member)));
            assert!(self.plan.consumers_of(producer).unwrap().starts_with(&staying), "seed {seed}");
        }
    }
}

fn random_pool(rng: &mut Rng) -> Value {
    let has_zones = rng.bool();
    let consumers = (0..rng.usize(4..10)).map(|n| {
        (format!("c{n}"), json!({"weight": rng.u8(1..4), "zone": has_zones.then_some(n % 3)}))
    });
    let consumers = Value::from_iter(consumers);
    let health = json!({
        "after": rng.choice([0, 3, 10]), "back": rng.choice([1, 5, 20]), "reporters": rng.u8(1..=2),
        "max_down": rng.choice(["0%", "35%", "35%", "100%"]),
    });
    json!({"fanout": rng.u8(1..=3), "health": health, "consumers": consumers, "producers": "p[1:12]"})
}

#[test]
fn every_decision_has_the_reports_for_it_and_the_pool_ends_as_it_began() {
    let (mut taken_out, mut held_back) = (0, 0);
    for seed in seeds(120) {
        let mut rng = Rng::with_seed(seed);
        let mut world = World::new(&random_pool(&mut rng));
        let start = world.plan.clone();
        let consumers = start.document.consumers.iter().map(|(id, _)| id).collect_vec();
        let (mut dead, mut unreachable) = (BTreeSet::new(), BTreeSet::new());
        let mut are_silent = [false; 3];
        for _ in 0..400 {
            let (consumer, reporter) = (*rng.choice(&consumers).unwrap(), rng.usize(..3));
            match rng.u8(..120) {
                0..4 => _ = dead.insert(consumer),
                4..12 => _ = dead.remove(consumer),
                12..15 => _ = unreachable.insert((reporter, consumer)),
                15 => unreachable.extend(consumers.iter().map(|&id| (reporter, id))),
                16..20 => unreachable.retain(|&(from, _)| from != reporter),
                20..23 => are_silent[reporter] ^= true,
                23 if rng.bool() => world.set_clock(world.now + rng.i64(-MINUTE..MINUTE)),
                24 => {
                    let is_drained = rng.bool();
                    let change =
                        Change::set_drained(&world.plan, is_drained, |id, _| id == consumer);
                    world.plan = change.ok().flatten().map_or(world.plan, planned);
                }
                _ => {}
            }
            world.now += rng.i64(0..1200);
            if !are_silent[reporter] {
                let seems_down =
                    |id: &&&Id| dead.contains(**id) || unreachable.contains(&(reporter, **id));
                world.report(&format!("r{reporter}"), consumers.iter().filter(seems_down));
            }
            world.decide_and_check(seed);
            held_back += usize::from(world.codes().contains(&"too_many_down".into()));
        }
        taken_out += world.decisions.iter().filter(|(.., went_out)| *went_out).count();

        while !world.out().is_empty() {
            assert!(world.now < 1200 * MINUTE, "seed {seed}: {:?} never return", world.out());
            world.now += 10 * SECOND;
            world.report("r0", [""; 0]);
            world.decide_and_check(seed);
        }
        let undrain = Change::set_drained(&world.plan, false, |_, _| true).unwrap();
        assert!(undrain.map_or(world.plan, planned).roster == start.roster, "seed {seed}");
    }
    assert!(taken_out > 150 && held_back > 500, "{taken_out}, {held_back}");
}

#[test]
fn a_consumer_goes_after_ten_seconds_and_each_relapse_doubles_its_wait_up_to_an_hour() {
    let mut world = World::of_ten(json!(true));
    let mut wait_after_a_death = |pause| {
        world.keep_reporting(pause, &[("r", &[])]);
        world.keep_reporting(10, &[("r", &["c1"])]);
        assert!(world.out().is_empty());
        world.keep_reporting(1, &[("r", &["c1"])]);
        let recovered = world.now;
        while world.out() == ["c1"] {
            world.keep_reporting(1, &[("r", &[])]);
        }
        (world.now - SECOND - recovered) / MINUTE
    };
    assert_eq!(
        [0, 0, 3580, 0, 0, 0, 0, 0].map(&mut wait_after_a_death),
        [1, 2, 4, 8, 16, 32, 60, 60]
    );
    assert_eq!(wait_after_a_death(3600), 1);
}

#[test]
fn a_consumer_that_flaps_neither_goes_nor_comes_back() {
    let mut world = World::of_ten(json!(true));
    let flap = |world: &mut World| {
        for _ in 0..100 {
            world.keep_reporting(9, &[("r", &["c1"])]);
            world.keep_reporting(1, &[("r", &[])]);
        }
    };
    flap(&mut world);
    world.keep_reporting(11, &[("r", &["c1"])]);
    flap(&mut world);
    assert_eq!((world.decisions.len(), world.out()), (1, vec!["c1"]));
}

#[test]
fn those_that_are_seen_a_round_apart_go_together_and_come_back_together() {
    let mut world = World::of_ten(json!(true));
    world.keep_reporting(2, &[("r", &["c1"])]);
    world.keep_reporting(20, &[("r", &["c1", "c2"])]);
    world.keep_reporting(2, &[("r", &["c1"])]);
    world.keep_reporting(70, &[("r", &[])]);
    let times =
        world.decisions.iter().map(|(at, ids, _)| ((at - 1000 * MINUTE) / SECOND, ids.len()));
    assert_eq!(times.collect_vec(), [(12, 2), (84, 2)]);
}

#[test]
fn the_limits_hold_the_rest_back_and_no_dead_consumer_stands_in() {
    let mut world = World::of_ten(json!(true));
    let loads = |world: &World| world.plan.holders().iter().map(<[_]>::len).collect_vec();
    world.keep_reporting(30, &[("r", &["c1", "c2", "c3", "c4", "c5"])]);
    assert_eq!(world.out(), ["c1", "c2", "c3"]);
    assert_eq!(loads(&world)[4..6], [9, 9]);
    assert_eq!(world.codes(), ["consumers_down", "too_many_down"]);

    let mut small = World::new(&json!({"health": true, "fanout": 1, "consumers": "a b"}));
    small.keep_reporting(11, &[("r", &["a"])]);
    small.keep_reporting(30, &[("r", &["b"])]);
    assert_eq!((small.out(), &*small.codes()[1]), (vec!["a"], "too_many_down"));
}

#[test]
fn a_reporter_that_is_cut_off_or_first_after_an_outage_decides_nothing() {
    let mut world = World::of_ten(json!(true));
    world.keep_reporting(60, &[("r", &["c0", "c1", "c2", "c3", "c4", "c5"])]);
    assert_eq!(world.codes(), ["probes_silent"]);
    world.keep_reporting(10, &[("r", &["c0"])]);
    let all: [(_, &[_]); 3] = [("r", &["c0"]), ("s", &[]), ("t", &[])];
    world.keep_reporting(60, &all);
    world.now += 13 * SECOND;
    world.keep_reporting(5, &all[..1]);
    world.keep_reporting(5, &all);
    assert_eq!((world.decisions.len(), world.codes().len()), (0, 0));

    // The server was away, and cannot have heard that the consumer is up again.
    let mut world = World::of_ten(json!(true));
    world.report("r", ["c0"]);
    world.now += 12 * SECOND;
    assert!(Decision::of(&world.votes(), 0).is_some());
    assert!(Decision::of(&world.votes(), world.now - SECOND).is_none());
}

#[test]
fn only_removing_the_setting_brings_back_what_is_down() {
    let pool = |consumers, health| json!({"health": health, "consumers": consumers, "producers": "p[1:30]"});
    let mut world = World::of_ten(json!(true));
    let start = world.plan.clone();
    world.keep_reporting(11, &[("r", &["c9"])]);
    let out = world.plan.clone();

    let set_drained = |plan: &Arc<Plan>, is_drained| {
        planned(
            Change::set_drained(plan, is_drained, |id, _| id.as_str() == "c9").unwrap().unwrap(),
        )
    };
    assert!(set_drained(&set_drained(&out, true), false) == out);
    assert!(planned(roll_back(&out, &start)) == out);
    let removed = planned(submit(Some(&out), &pool("c[0:8]", true)));
    for change in [submit(Some(&removed), &pool("c[0:9]", true)), roll_back(&removed, &start)] {
        assert_eq!(planned(change).holders()[9], [0; 0]);
    }
    let without_health = planned(submit(Some(&out), &pool("c[0:9]", false)));
    assert!(without_health.roster == start.roster && without_health.drains == start.drains);
}
