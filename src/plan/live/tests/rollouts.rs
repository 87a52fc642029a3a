use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Value, json};

use super::{planned, seeds, submission};
use crate::plan::live::{Attendance, CheckIn, Facts, Heard, Manner, Millis, RolloutState};
use crate::plan::{Changes, Enrolments, Plan, Report, Transition, Version, check_valid};
use crate::pool::Id;

const INTERVAL: Millis = 3_000;

/// A pool whose producers check in as real ones would.
struct Fleet {
    rng: Rng,
    pool: Value,
    plan: Plan,
    version: Version,
    now: Millis,
    attendance: Attendance,
    /// Those that run, and have not confirmed their list yet.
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
        let plan = planned(Transition::to_document(None, submission(&pool)).unwrap());
        let (attendance, restarting) = Default::default();
        let mut fleet =
            Self { rng, pool, plan, version: 1, now: 1_000_000, attendance, restarting };
        for id in fleet.plan.roster.clone().iter().skip(5) {
            fleet.check_in(id, None);
        }
        fleet
    }

    fn facts(&self) -> Facts<'_> {
        Facts { attendance: &self.attendance, now: self.now, version: self.version + 1 }
    }

    fn check_in(&mut self, id: &Id, error: Option<&str>) {
        self.now += 1;
        let said = CheckIn { at: self.now, version: self.version, error: error.map(Into::into) };
        self.attendance.producers.entry(id.clone()).or_default().add(Heard::checking_in(said));
        self.restarting.retain(|other| other != id || error.is_some());
    }

    /// The final plan after the present `pool` is written, or these consumers are drained.
    fn at_once(&self, drained: &[&str]) -> Plan {
        let end = self.plan.destination();
        let previous = end.as_ref().unwrap_or(&self.plan);
        let transition = match drained {
            [] => Transition::to_document(Some(previous), submission(&self.pool)).unwrap(),
            _ => Transition::to_drained(previous, true, |id, _| drained.contains(&id.as_str()))
                .unwrap()
                .unwrap(),
        };
        planned(transition.in_mid_rollout(end.as_ref().map(|_| &self.plan)))
    }

    fn write(&mut self, end: Plan, manner: Manner) -> Changes {
        self.commit(end.paced(&self.plan, manner, self.facts()))
    }

    fn commit(&mut self, next: Plan) -> Changes {
        check_valid(&next).unwrap();
        let changes = Changes::between(Some(&self.plan), Some(&next));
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
        let lists = self.plan.lists_due(self.facts());
        (lists > 0).then(|| self.commit(self.plan.clone().advanced(lists, self.facts())))
    }

    fn add_consumers(&mut self, count: u8) {
        for _ in 0..count {
            let twin = self.pool["consumers"][format!("c{}", self.rng.u8(..8))].clone();
            self.pool["consumers"][format!("new{}", self.rng.u32(..))] = twin;
        }
    }

    fn state(&self) -> Option<RolloutState> {
        self.plan.rollout_state(&self.plan.blockers(self.facts()))
    }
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
        let (start, end) = (fleet.plan.clone(), fleet.at_once(drained));
        let (batch, whole) = (end.batch().unwrap(), Changes::between(Some(&start), Some(&end)));
        let (mut step, mut last_step) =
            (Some(fleet.write(end.clone(), Manner::InSteps)), fleet.now - INTERVAL);
        assert!(
            fleet.plan.destination().unwrap_or(fleet.plan.clone()).is_planned_like(&end),
            "seed {seed}"
        );
        let (mut changed, mut moves, limits) = (Vec::new(), 0, [&start, &end].map(loads));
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
        assert!(fleet.plan.is_planned_like(&end), "seed {seed}");
    }
}

#[test]
fn a_drained_consumer_is_left_first() {
    for seed in seeds(60) {
        let mut fleet = Fleet::new(seed);
        fleet.add_consumers(3);
        fleet.pool["consumers"]["c0"]["weight"] = 0.into();
        fleet.write(fleet.at_once(&[]), Manner::InSteps);
        let (plan, pending) = (&fleet.plan, &fleet.plan.live.rollout.pending);
        let holds_it = |id: &Id| plan.consumers_of(id.as_str()).unwrap().contains(&"c0");
        let last = pending.iter().filter(|(id, _)| holds_it(id)).map(|(_, turn)| turn.rank).max();
        // Another list goes before those only to make room in a consumer that they need.
        let needed: BTreeSet<_> = pending
            .iter()
            .filter(|(id, _)| holds_it(id))
            .flat_map(|(_, turn)| &turn.list)
            .collect();
        for (id, turn) in
            pending.iter().filter(|(id, turn)| !holds_it(id) && Some(turn.rank) < last)
        {
            let mut left = plan.assignment(id).unwrap().consumers().cloned().collect::<Vec<_>>();
            left.retain(|member| !turn.list.contains(member));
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
        fleet.write(fleet.at_once(&[]), Manner::InSteps);
        let Some(victim) = fleet.restarting.first().cloned() else { continue };
        fleet.now += INTERVAL;
        assert_eq!(fleet.plan.lists_due(fleet.facts()), 2 - fleet.restarting.len(), "seed {seed}");
        fleet.restarting.clone().iter().for_each(|id| fleet.check_in(id, None));
        fleet.check_in(&victim, Some("no"));
        assert_eq!(
            (fleet.state(), fleet.plan.lists_due(fleet.facts())),
            (Some(RolloutState::Halted), 0)
        );
        match seed % 2 {
            0 => fleet.check_in(&victim, None),
            _ => {
                fleet.commit(fleet.plan.clone().resumed(fleet.facts()));
                fleet.check_in(&victim, Some("still no"));
            }
        }
        assert_eq!(
            (fleet.state(), fleet.plan.lists_due(fleet.facts())),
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
        fleet.write(fleet.at_once(&[]), Manner::InSteps);
        fleet.commit(fleet.plan.clone().paused());
        assert!((0..9).all(|_| fleet.tick().is_none()), "seed {seed}");

        let holds = |id: &&Id| {
            fleet.plan.consumers_of(id.as_str()).unwrap().iter().any(|c| ["c0", "c1"].contains(c))
        };
        let urgent: Vec<_> = fleet.plan.roster.iter().filter(holds).cloned().collect();
        fleet.pool["consumers"].as_object_mut().unwrap().remove("c0");
        fleet.pool["consumers"]["c1"]["address"] = "elsewhere".into();
        assert_eq!(
            fleet.write(fleet.at_once(&[]), Manner::InSteps).producers_changed,
            urgent,
            "seed {seed}"
        );
        assert!(
            urgent.iter().all(|id| fleet.plan.live.rollout.turn_of(id).is_none()),
            "seed {seed}"
        );
        assert_ne!(fleet.state(), Some(RolloutState::Running), "seed {seed}");

        fleet.pool["fanout"] = 4.into();
        fleet.write(fleet.at_once(&[]), Manner::InSteps);
        assert_eq!(fleet.state(), None, "seed {seed}");
    }
}

#[test]
fn other_writes_in_mid_rollout_lose_nothing_of_it() {
    for seed in seeds(60) {
        let mut fleet = Fleet::new(seed);
        fleet.pool["rollout"]["batch"] = 2.into();
        fleet.add_consumers(4);
        fleet.write(fleet.at_once(&[]), Manner::InSteps);
        let (halfway, pending) = (fleet.plan.clone(), fleet.plan.live.rollout.pending.clone());

        let (end, guest) =
            (halfway.destination().unwrap(), [("guest".parse().unwrap(), Default::default())]);
        let enrolled = planned(Transition::to_enrolled(&end, Enrolments::Begin(&guest)));
        assert_eq!(fleet.write(enrolled, Manner::Aside { at_once: false }).producers_changed, []);
        fleet.pool["producers"]["listed"] = json!({});
        assert_eq!(fleet.write(fleet.at_once(&[]), Manner::InSteps).producers_changed, []);
        assert_eq!(fleet.plan.live.rollout.pending, pending, "seed {seed}");

        while fleet.plan.remaining() > 0 {
            fleet.tick();
        }
        let back = planned(Transition::back_to(&end, Some(&fleet.plan)).unwrap());
        fleet.write(back, Manner::BackTo(&halfway));
        assert_eq!(Changes::between(Some(&halfway), Some(&fleet.plan)).producers_changed, []);
        assert_eq!(
            (fleet.state(), &fleet.plan.live.rollout.pending),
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
        fleet.write(fleet.at_once(&[]), Manner::InSteps);
        fleet.add_consumers(1);
        let standing =
            fleet.plan.clone().with_memories(fleet.plan.drains().clone(), Default::default());
        let expected =
            planned(Transition::to_document(Some(&standing), submission(&fleet.pool)).unwrap());
        assert!(fleet.at_once(&[]).is_planned_like(&expected), "seed {seed}");
    }
}
