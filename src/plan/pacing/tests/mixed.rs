//! Drains, removals, rollouts, rollbacks, restores and dying hosts in any order, against a model
//! that knows only what was asked for and what each host runs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::plan::change::tests::{planned, roll_back, run, seeds, submit};
use crate::plan::pacing::{
    Blockers, CheckIn, CheckIns, Facts, Heard, Leases, RolloutMode, RolloutState, advance, finish,
    lists_due, pace, pace_urgently, pause, resume,
};
use crate::plan::{
    Breaks, Change, Diff, Millis, Moment, Plan, Restore, StandingDrains, Urgency, Version,
    check_drains, check_valid, set_absent_drained,
};
use crate::pool::{Id, Submission};

const MINUTE: Millis = 60_000;

/// Any of the first four consumers may be missing, and any may have another weight.
fn random_pool(rng: &mut Rng, has_zones: bool) -> Value {
    let fanout = rng.choice([1, 2, 2, 2, 2, 2, 2, 2]);
    let consumers = (0..8).filter_map(|n| {
        let weight = if n < 4 { rng.choice([0, 1, 1, 1, 1, 2]) } else { rng.choice([1, 1, 2]) };
        let consumer = json!({"zone": has_zones.then_some(n % 3), "weight": weight});
        (n >= 4 || rng.u8(..4) > 0).then_some((format!("c{n}"), consumer))
    });
    let consumers = Value::from_iter(consumers);
    let rollout = json!({"batch": 2, "interval": "1s"});
    json!({"fanout": fanout, "rollout": rollout, "lease": "1m", "consumers": consumers, "producers": "p[1:9]"})
}

#[derive(Clone)]
struct Generation {
    version: Version,
    plan: Arc<Plan>,
    /// These consumers were drained and not undrained, whether or not the pool has them.
    drained: BTreeSet<Id>,
}

struct World {
    rng: Rng,
    has_zones: bool,
    now: Millis,
    history: Vec<Generation>,
    breaks: Breaks,
    check_ins: CheckIns,
    /// The version whose list each host really runs.
    running: BTreeMap<Id, Version>,
    dead: BTreeSet<Id>,
    /// The last time at which each producer's list changed.
    changed_at: BTreeMap<Id, Millis>,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let has_zones = rng.bool();
        let first = planned(submit(None, &random_pool(&mut rng, has_zones)));
        let guests = ["g1", "g2", "g3"].map(|id| (id.parse().unwrap(), Default::default()));
        let plan = planned(Change::enrol(&first, &guests));
        let history = vec![Generation { version: 1, plan, drained: BTreeSet::new() }];
        let (breaks, check_ins, running, dead, changed_at) = Default::default();
        Self {
            rng,
            has_zones,
            now: 10 * MINUTE,
            history,
            breaks,
            check_ins,
            running,
            dead,
            changed_at,
        }
    }

    fn head(&self) -> &Generation {
        self.history.last().unwrap()
    }

    fn facts(&self) -> Facts<'_> {
        let Self { check_ins, breaks, now, .. } = self;
        Facts { check_ins, breaks, now: *now, version: self.head().version + 1 }
    }

    fn paced(&self, change: Change, mode: RolloutMode) -> Diff {
        pace(run(change).diff, &self.head().plan, mode, self.facts())
    }

    fn write(&mut self) {
        let Generation { plan, version, mut drained } = self.head().clone();
        let diff = match self.rng.u8(..13) {
            0 | 1 => {
                let pool = random_pool(&mut self.rng, self.has_zones);
                self.paced(submit(Some(&plan), &pool), RolloutMode::InSteps)
            }
            2 | 3 => {
                let target = &self.rng.choice(&self.history).unwrap().plan;
                self.paced(roll_back(&plan, target), RolloutMode::BackTo(target))
            }
            4 | 5 => {
                let id: Id = format!("c{}", self.rng.u8(..4)).parse().unwrap();
                let is_drained = !drained.remove(&id);
                drained.extend(is_drained.then(|| id.clone()));
                match Change::set_drained(&plan, is_drained, |other, _| *other == id).unwrap() {
                    Some(change) => self.paced(change, RolloutMode::InSteps),
                    None => {
                        let mut diff = Diff::unchanged(&plan);
                        set_absent_drained(&mut diff, &[id], is_drained, self.now);
                        diff
                    }
                }
            }
            6 if self.rng.bool() => pause(&plan),
            6 => finish(Diff::unchanged(&plan), self.facts()),
            12 => {
                let id = plan.document.consumers[self.rng.usize(..4)].0.clone();
                if id.as_str() >= "c4" {
                    return;
                }
                drained.insert(id.clone());
                self.drain_urgently(id)
            }
            7 => resume(&plan, self.facts()),
            _ => advance(Diff::unchanged(&plan), lists_due(&plan, self.facts()), self.facts()),
        };
        self.changed_at.extend(diff.lists().map(|list| (list.id.clone(), self.now)));
        self.history.push(Generation { version: version + 1, plan: diff.into_plan(), drained });
    }

    fn drain_urgently(&self, leaver: Id) -> Diff {
        let served = &self.head().plan;
        let urgency = Urgency { leavers: vec![leaver.clone()], suspects: Vec::new() };
        let diff = match Change::set_drained(served, true, |id, _| *id == leaver).unwrap() {
            Some(change) => run(change.urgently(&urgency)).diff,
            None => Diff::unchanged(&served.destination()),
        };
        let diff = pace_urgently(diff, served, &urgency, self.facts());

        let plan = diff.after();
        for producer in plan.producers() {
            let [mut old, new] = [served, plan].map(|plan| plan.consumers_of(producer).unwrap());
            old.retain(|&member| member != leaver.as_str());
            assert!(new.starts_with(&old) && !new.contains(&leaver.as_str()), "{old:?} {new:?}");
        }
        let (before, after) = (served.rollout(), plan.rollout());
        for (producer, pending) in after.pending.iter() {
            assert!(!pending.list.contains(&leaver));
            assert_eq!(before.pending.get(producer).unwrap().rank, pending.rank);
        }
        assert!(
            plan.remaining() == 0 || (before.timing, &before.waits) == (after.timing, &after.waits)
        );
        diff
    }

    fn restore(&mut self) {
        let lost = self.head().version;
        self.history.truncate(self.rng.usize(1..=self.history.len()));
        let to = Moment { version: self.head().version, at: 0 };
        let generation = Moment { version: Restore::version_at(self.now, 0), at: self.now };
        assert!(generation.version > lost);
        self.breaks.restores.retain(|restore| restore.generation.version <= to.version);
        self.breaks.restores.push(Restore { generation, to });
        self.history.push(Generation { version: generation.version, ..self.head().clone() });
    }

    /// Lets up to a minute pass. Most hosts take their new list, some fail to, and a few die.
    fn live(&mut self) {
        self.now += self.rng.i64(1..MINUTE);
        let Generation { plan, version, .. } = self.head().clone();
        for id in plan.roster.iter() {
            let (fate, old) = (self.rng.u8(..100), self.running.get(id).copied());
            self.dead.extend((fate == 0).then(|| id.clone()));
            if self.dead.contains(id) {
                continue;
            }
            let error = (fate < 4).then(|| "no".to_owned());
            let version = old.filter(|_| fate > 80).unwrap_or(version);
            if error.is_none() {
                self.running.insert(id.clone(), version);
            }
            let heard = Heard::checking_in(CheckIn { at: self.now, version, error });
            self.check_ins.add(id, heard);
        }
        let window = &mut self.check_ins.window;
        (window.listened_until, window.heard_until) = (self.now, self.now);
    }

    fn assert_drains_hold(&self, seed: u64) {
        let [.., before, Generation { plan, drained, .. }] = &self.history[..] else { return };
        check_valid(plan).unwrap();
        check_drains(&before.plan, plan).unwrap();
        for (id, consumer) in &plan.document.consumers {
            assert_eq!(consumer.is_drained, drained.contains(id), "seed {seed}: `{id}`");
        }
        for producer in plan.producers() {
            let [old, new] = [&before.plan, plan].map(|plan| plan.consumers_of(producer).unwrap());
            let mut gained = new.iter().filter(|member| !old.contains(member));
            assert!(gained.all(|&id| !drained.contains(&id.parse::<Id>().unwrap())), "seed {seed}");
        }
    }

    /// Returns whether a dead host halts the rollout.
    fn assert_blockers_are_right(&self, seed: u64) -> bool {
        let (plan, facts) = (&self.head().plan, self.facts());
        let (blockers, began) = (Blockers::of(plan, facts), plan.rollout().timing.began);
        for &id in blockers.failed.iter().chain(&blockers.late) {
            assert!(self.changed_at.get(id) >= Some(&began), "seed {seed}: `{id}` was not changed");
        }
        for (id, wait) in plan.rollout().waits.iter() {
            let is_awaited = facts.is_awaited(id, *wait);
            assert!(
                is_awaited
                    || wait.until.is_none()
                    || self.history.iter().any(|it| it.version == self.running[id]),
                "seed {seed}: a lost version confirms"
            );
        }
        if RolloutState::of(plan, blockers.halt()) == Some(RolloutState::Running) {
            for id in blockers.unconfirmed.iter().filter(|id| self.dead.contains(**id)) {
                let last = [facts.heard(id).unwrap().at, self.changed_at[*id], facts.restored_at()];
                assert!(
                    last.iter().any(|at| self.now - at <= 3 * MINUTE),
                    "seed {seed}: it stalls on `{id}`"
                );
            }
        }
        if plan.remaining() > 0 {
            let expiring = Leases::of(plan, facts).expiring();
            assert!(blockers.all().iter().all(|id| !expiring.contains(id)), "seed {seed}");
        }
        plan.remaining() > 0 && !blockers.late.is_empty()
    }

    /// An enrolment builds on the lists that are served, and must end where it would have if the
    /// rollout had been over.
    fn assert_enrolments_ignore_the_rollout(&self, seed: u64) {
        let served = &self.head().plan;
        let changes: [fn(&Arc<Plan>) -> Change; 2] = [
            |plan| Change::enrol(plan, &[("new".parse().unwrap(), Default::default())]),
            |plan| Change::unenrol(plan, vec!["g1".parse().unwrap()]),
        ];
        for change in changes {
            let paced = self.paced(change(served), RolloutMode::Enrolment { at_once: false });
            check_valid(paced.after()).unwrap();
            let (ending, expected) =
                (paced.after().destination(), planned(change(&served.destination())));
            assert!(ending.lists().eq(expected.lists()), "seed {seed}");
        }
    }

    fn assert_what_is_in_use_is_known(&self, seed: u64) {
        for (id, &version) in &self.running {
            let is_lost = self.history.iter().all(|it| it.version != version);
            let oldest = self.facts().oldest_in_use(id);
            assert!(
                oldest.is_none_or(|oldest| !is_lost && oldest <= version),
                "seed {seed}: `{id}`"
            );
        }
    }
}

#[test]
fn every_promise_holds_over_mixed_histories() {
    let (mut halted_by_the_dead, mut drained_and_absent) = (0, 0);
    for seed in seeds(150) {
        let mut world = World::new(seed);
        for _ in 0..60 {
            world.live();
            world.now += 1;
            if world.rng.u8(..25) == 0 {
                world.restore()
            } else {
                world.write()
            }
            world.assert_drains_hold(seed);
            world.assert_enrolments_ignore_the_rollout(seed);
            world.assert_what_is_in_use_is_known(seed);
            halted_by_the_dead += usize::from(world.assert_blockers_are_right(seed));
            drained_and_absent += world.head().plan.drains.absent.len();
        }
    }
    assert!(
        halted_by_the_dead > 5 && drained_and_absent > 100,
        "{halted_by_the_dead}, {drained_and_absent}"
    );
}

#[test]
fn a_drain_outlives_its_consumer_by_thirty_days() {
    const DAY: Millis = 24 * 60 * MINUTE;
    let put = |plan: &Arc<Plan>, consumers: &str, now| {
        let submission =
            Submission::read(format!("{{fanout: 1, consumers: {consumers}}}").as_bytes());
        planned(
            Change::submit(Some(plan), submission.unwrap(), &StandingDrains::of(plan, now))
                .unwrap(),
        )
    };
    let first = planned(submit(None, &json!({"fanout": 1, "consumers": "a b"})));
    let drained = Change::set_drained(&first, true, |id, _| id.as_str() == "a").unwrap().unwrap();
    let removed = put(&put(&planned(drained), "b", DAY), "b c", 20 * DAY);
    let comes_back_drained = |now| put(&removed, "a b", now).document.has_drains();
    assert!(comes_back_drained(31 * DAY - 1) && !comes_back_drained(31 * DAY));

    let mut repeated = Diff::unchanged(&removed);
    set_absent_drained(&mut repeated, &["a".parse().unwrap()], true, 30 * DAY);
    assert!(put(repeated.after(), "a b", 59 * DAY).document.has_drains());
}
