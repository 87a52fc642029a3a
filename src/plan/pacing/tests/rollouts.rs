use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::plan::change::tests::{changes, planned, roll_back, run, seeds, submit};
use crate::plan::pacing::{
    Blockers, CheckIn, CheckIns, Facts, Heard, RolloutMode, RolloutState, advance, lists_due, pace,
    pause, resume,
};
use crate::plan::{
    Assignment, Breaks, Change, Changes, Diff, Millis, Plan, Report, Version, check_valid,
};
use crate::pool::Id;

const INTERVAL: Millis = 3_000;

/// A pool whose producers check in as real ones would.
struct Fleet {
    rng: Rng,
    pool: Value,
    plan: Arc<Plan>,
    version: Version,
    now: Millis,
    check_ins: CheckIns,
    /// The producers that run, and have not confirmed their list yet.
    restarting: BTreeSet<Id>,
}

impl Fleet {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (zones, has_homes) = (rng.choice([0, 0, 2, 3, 4]).unwrap(), rng.u8(..3) == 0);
        let mut zone = || (zones > 0).then(|| rng.u8(..zones));
        let consumers =
            Value::from_iter((0..8).map(|n| (format!("c{n}"), json!({"zone": zone()}))));
        let producers = (0..40 + seed % 40)
            .map(|n| (format!("p{n}"), json!({"zone": zone().filter(|_| has_homes)})));
        let producers = Value::from_iter(producers);
        let rollout = json!({"batch": rng.choice(["1", "3", "7", "10%"]), "interval": "3s"});
        let pool = json!({"fanout": rng.u8(1..=3), "rollout": rollout, "consumers": consumers, "producers": producers});
        let plan = planned(submit(None, &pool));
        let (check_ins, restarting) = Default::default();
        let mut fleet = Self { rng, pool, plan, version: 1, now: 1_000_000, check_ins, restarting };
        for id in fleet.plan.roster.clone().iter().skip(5) {
            fleet.check_in(id, None);
        }
        fleet
    }

    fn facts(&self) -> Facts<'_> {
        Facts {
            check_ins: &self.check_ins,
            breaks: Breaks::NONE,
            now: self.now,
            version: self.version + 1,
        }
    }

    fn check_in(&mut self, id: &Id, error: Option<&str>) {
        self.now += 1;
        let said = CheckIn { at: self.now, version: self.version, error: error.map(Into::into) };
        self.check_ins.add(id, Heard::checking_in(said));
        self.restarting.retain(|other| other != id || error.is_some());
    }

    /// Plans a write of the present `pool`, or else a drain of these consumers.
    fn at_once(&self, drained: &[&str]) -> Diff {
        let is_chosen = |id: &Id, _: &_| drained.contains(&id.as_str());
        let change = match drained {
            [] => submit(Some(&self.plan), &self.pool),
            _ => Change::set_drained(&self.plan, true, is_chosen).unwrap().unwrap(),
        };
        run(change).diff
    }

    fn write(&mut self, planned: Diff, mode: RolloutMode) -> Changes {
        self.commit(pace(planned, &self.plan, mode, self.facts()))
    }

    fn commit(&mut self, diff: Diff) -> Changes {
        let (changes, next) = (Changes::of(&diff), diff.into_plan());
        check_valid(&next).unwrap();
        let alive = changes.producers_changed.iter().filter(|id| self.facts().is_alive(id));
        self.restarting.extend(Vec::from_iter(alive.cloned()));
        (self.plan, self.version) = (next, self.version + 1);
        changes
    }

    /// Lets a second pass, in which some confirm; and takes the step that is due.
    fn tick(&mut self) -> Option<Changes> {
        self.now += 1_000;
        for id in self.plan.roster.clone().iter().skip(5) {
            if self.rng.u8(..3) == 0 {
                self.check_in(id, None);
            }
        }
        let lists = lists_due(&self.plan, self.facts());
        (lists > 0).then(|| self.commit(advance(Diff::unchanged(&self.plan), lists, self.facts())))
    }

    fn add_consumers(&mut self, count: u8) {
        for _ in 0..count {
            let twin = self.pool["consumers"][format!("c{}", self.rng.u8(..8))].clone();
            self.pool["consumers"][format!("new{}", self.rng.u32(..))] = twin;
        }
    }

    fn state(&self) -> Option<RolloutState> {
        RolloutState::of(&self.plan, Blockers::of(&self.plan, self.facts()).halt())
    }
}

fn are_planned_alike(a: &Plan, b: &Plan) -> bool {
    a.without_memories() == b.without_memories() && a.drains == b.drains
}

fn loads(plan: &Plan) -> BTreeMap<Id, u32> {
    Report::of(plan).consumers.into_iter().map(|(id, row)| (id, row.load)).collect()
}

#[test]
fn a_rollout_makes_the_same_change_a_batch_at_a_time() {
    for seed in seeds(150) {
        let mut fleet = Fleet::new(seed);
        let drained = [&[][..], &["c0"], &["c1", "c2"], &[]][seed as usize % 4];
        if drained.is_empty() {
            fleet.add_consumers(1 + seed as u8 % 3);
            fleet.pool["consumers"]["c3"]["weight"] = (seed % 8 / 4).into();
        }
        let planned = fleet.at_once(drained);
        let (start, end) = (fleet.plan.clone(), planned.after().clone());
        let (batch, whole) = (end.batch().unwrap(), changes(&start, &end));
        let (mut step, mut last_step) =
            (Some(fleet.write(planned, RolloutMode::InSteps)), fleet.now - INTERVAL);
        assert!(are_planned_alike(&fleet.plan.destination(), &end), "seed {seed}");
        let (mut changed, mut moves, limits) = (Vec::new(), 0, [&*start, &*end].map(loads));
        loop {
            if let Some(step) = step {
                assert!(
                    step.producers_changed.len() <= batch && fleet.restarting.len() <= batch,
                    "seed {seed}"
                );
                assert!(
                    fleet.now - std::mem::replace(&mut last_step, fleet.now) >= INTERVAL,
                    "seed {seed}"
                );
                for (id, load) in loads(&fleet.plan) {
                    let higher = limits[0].get(&id).max(limits[1].get(&id)).unwrap();
                    assert!(
                        load <= higher + 1,
                        "seed {seed}: `{id}` has {load}, and its limit is {higher}"
                    );
                }
                moves += step.moves;
                changed.extend(step.producers_changed);
            }
            if fleet.plan.remaining() == 0 {
                break;
            }
            step = fleet.tick();
        }
        changed.sort();
        assert_eq!((changed, moves), (whole.producers_changed, whole.moves), "seed {seed}");
        assert!(are_planned_alike(&fleet.plan, &end), "seed {seed}");
    }
}

#[test]
fn a_drained_consumer_is_left_first() {
    for seed in seeds(60) {
        let mut fleet = Fleet::new(seed);
        fleet.add_consumers(3);
        fleet.pool["consumers"]["c0"]["weight"] = 0.into();
        fleet.write(fleet.at_once(&[]), RolloutMode::InSteps);
        let (plan, pending) = (&fleet.plan, &fleet.plan.rollout().pending);
        let holds_it = |id: &Id| plan.consumers_of(id.as_str()).unwrap().contains(&"c0");
        let last =
            pending.iter().filter(|(id, _)| holds_it(id)).map(|(_, pending)| pending.rank).max();
        // Another list goes before those only to make room in a consumer that they need.
        let needed: BTreeSet<_> = pending
            .iter()
            .filter(|(id, _)| holds_it(id))
            .flat_map(|(_, pending)| pending.list.iter())
            .collect();
        for (id, pending) in
            pending.iter().filter(|(id, pending)| !holds_it(id) && Some(pending.rank) < last)
        {
            let mut left =
                Assignment::of(plan, id).unwrap().consumers().cloned().collect::<Vec<_>>();
            left.retain(|member| !pending.list.contains(member));
            assert!(left.iter().any(|member| needed.contains(member)), "seed {seed}: `{id}`");
        }
    }
}

#[test]
fn an_error_halts_it_and_a_frozen_producer_holds_one_place() {
    for seed in seeds(40) {
        let mut fleet = Fleet::new(seed);
        fleet.pool["rollout"]["batch"] = 2.into();
        fleet.add_consumers(4);
        fleet.write(fleet.at_once(&[]), RolloutMode::InSteps);
        let Some(victim) = fleet.restarting.first().cloned() else { continue };
        fleet.now += INTERVAL;
        assert_eq!(
            lists_due(&fleet.plan, fleet.facts()),
            2 - fleet.restarting.len(),
            "seed {seed}"
        );
        fleet.restarting.clone().iter().for_each(|id| fleet.check_in(id, None));
        fleet.check_in(&victim, Some("no"));
        assert_eq!(
            (fleet.state(), lists_due(&fleet.plan, fleet.facts())),
            (Some(RolloutState::Halted), 0)
        );
        match seed % 2 {
            0 => fleet.check_in(&victim, None),
            _ => {
                fleet.commit(resume(&fleet.plan, fleet.facts()));
                fleet.check_in(&victim, Some("still no"));
            }
        }
        assert_eq!(
            (fleet.state(), lists_due(&fleet.plan, fleet.facts())),
            (Some(RolloutState::Running), 2)
        );
    }
}

#[test]
fn in_a_pause_only_what_cannot_wait_happens() {
    for seed in seeds(60) {
        let mut fleet = Fleet::new(seed);
        fleet.pool["rollout"]["batch"] = 1.into();
        fleet.add_consumers(3);
        fleet.write(fleet.at_once(&[]), RolloutMode::InSteps);
        fleet.commit(pause(&fleet.plan));
        assert!((0..9).all(|_| fleet.tick().is_none()), "seed {seed}");

        let holds = |id: &&Id| {
            fleet.plan.consumers_of(id.as_str()).unwrap().iter().any(|c| ["c0", "c1"].contains(c))
        };
        let urgent: Vec<_> = fleet.plan.roster.iter().filter(holds).cloned().collect();
        fleet.pool["consumers"].as_object_mut().unwrap().remove("c0");
        fleet.pool["consumers"]["c1"]["address"] = "elsewhere".into();
        assert_eq!(
            fleet.write(fleet.at_once(&[]), RolloutMode::InSteps).producers_changed,
            urgent,
            "seed {seed}"
        );
        assert!(
            urgent.iter().all(|id| fleet.plan.rollout().pending.get(id).is_none()),
            "seed {seed}"
        );
        assert_ne!(fleet.state(), Some(RolloutState::Running), "seed {seed}");

        fleet.pool["fanout"] = 4.into();
        fleet.write(fleet.at_once(&[]), RolloutMode::InSteps);
        assert_eq!(fleet.state(), None, "seed {seed}");
    }
}

#[test]
fn other_writes_in_mid_rollout_lose_nothing_of_it() {
    for seed in seeds(60) {
        let mut fleet = Fleet::new(seed);
        fleet.pool["rollout"]["batch"] = 2.into();
        fleet.add_consumers(4);
        fleet.write(fleet.at_once(&[]), RolloutMode::InSteps);
        let (halfway, pending) = (fleet.plan.clone(), fleet.plan.rollout().pending.clone());

        let guest = [("guest".parse().unwrap(), Default::default())];
        let enrolled = run(Change::enrol(&halfway, &guest)).diff;
        assert_eq!(
            fleet.write(enrolled, RolloutMode::Enrolment { at_once: false }).producers_changed,
            []
        );
        fleet.pool["producers"]["listed"] = json!({});
        assert_eq!(fleet.write(fleet.at_once(&[]), RolloutMode::InSteps).producers_changed, []);
        assert_eq!(fleet.plan.rollout().pending, pending, "seed {seed}");

        while fleet.plan.remaining() > 0 {
            fleet.tick();
        }
        let back = run(roll_back(&fleet.plan, &halfway)).diff;
        fleet.write(back, RolloutMode::BackTo(&halfway));
        assert_eq!(changes(&halfway, &fleet.plan).producers_changed, []);
        assert_eq!(
            (fleet.state(), &fleet.plan.rollout().pending),
            (Some(RolloutState::Paused), &pending)
        );
    }
}

#[test]
fn a_change_of_consumers_in_mid_rollout_starts_from_the_lists_as_they_stand() {
    for seed in seeds(40) {
        let mut fleet = Fleet::new(seed);
        fleet.pool["rollout"]["batch"] = 2.into();
        fleet.add_consumers(4);
        fleet.write(fleet.at_once(&[]), RolloutMode::InSteps);
        fleet.add_consumers(1);
        let served = Arc::new(fleet.plan.without_memories());
        let expected = planned(submit(Some(&served), &fleet.pool));
        assert!(are_planned_alike(fleet.at_once(&[]).after(), &expected), "seed {seed}");
    }
}
