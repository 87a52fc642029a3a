use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use itertools::Itertools;
use serde_json::json;

use crate::plan::change::tests::{planned, roll_back, run, seeds, submit};
use crate::plan::pacing::{
    CheckIns, Facts, Heard, Leases, RolloutMode, next_turn, note_expiry, pace,
};
use crate::plan::{Breaks, Change, Expiry, Millis, Plan};
use crate::pool::Id;

const LEASE: Millis = 30_000;
const TICK: Millis = 1_000;

fn enrolled(count: usize) -> Arc<Plan> {
    let pool = json!({"lease": "30s", "consumers": "a b c", "producers": "listed"});
    let first = planned(submit(None, &pool));
    let ids = (0..count).map(|n| format!("p{n}").parse::<Id>().unwrap()).sorted();
    let joiners = Vec::from_iter(ids.map(|id| (id, Default::default())));
    planned(Change::enrol(&first, &joiners))
}

fn facts(check_ins: &CheckIns, now: Millis) -> Facts<'_> {
    Facts { check_ins, breaks: Breaks::NONE, now, version: 0 }
}

/// Returns who is overdue, if servers have listened all along.
fn overdue(plan: &Plan, check_ins: &CheckIns, now: Millis) -> Vec<String> {
    let mut check_ins = check_ins.clone();
    check_ins.window.listened_until = now;
    Leases::of(plan, facts(&check_ins, now)).overdue().iter().map(|id| id.to_string()).collect()
}

/// Does what the database does with a check-in.
fn hear(check_ins: &mut CheckIns, id: &Id, now: Millis) {
    check_ins.add(id, Heard { at: now, ..Heard::default() });
    let window = &mut check_ins.window;
    if now - std::mem::replace(&mut window.heard_until, now) > LEASE / 2 {
        window.heard_since = now;
    }
}

#[test]
fn only_the_dead_expire_and_never_too_many_whatever_befalls_us() {
    let mut all_expired = 0;
    for seed in seeds(60) {
        let mut rng = Rng::with_seed(seed);
        let mut plan = enrolled(rng.usize(5..80));
        let survivor = plan.roster[1].clone();
        let mut death = |id: &Id| {
            (
                id.clone(),
                if rng.bool() && *id != survivor { rng.i64(0..8 * LEASE) } else { i64::MAX },
            )
        };
        let deaths: BTreeMap<_, _> = plan.enrolled().map(&mut death).collect();
        // Either no server is up then, or no producer can reach one.
        let (trouble, is_outage) = (rng.i64(0..8 * LEASE), rng.bool());
        let trouble = trouble..trouble + rng.i64(0..3 * LEASE);
        let (mut check_ins, mut sweeps) = (CheckIns::default(), Vec::new());

        for now in (0..40 * LEASE).step_by(TICK as usize) {
            if is_outage && trouble.contains(&now) {
                continue;
            }
            if now - std::mem::replace(&mut check_ins.window.listened_until, now) > LEASE / 5 {
                check_ins.window.listened_since = now;
            }
            for (phase, (id, &death)) in deaths.iter().enumerate() {
                if now < death
                    && !trouble.contains(&now)
                    && (now + phase as i64 * TICK) % (LEASE / 3) == 0
                {
                    hear(&mut check_ins, id, now);
                }
            }
            let facts = facts(&check_ins, now);
            let (expiring, overdue) =
                (Leases::of(&plan, facts).expiring(), Leases::of(&plan, facts).overdue());
            if expiring.is_empty() {
                continue;
            }
            assert!(overdue.starts_with(&expiring), "seed {seed}: the longest silent go first");
            assert!(now >= check_ins.window.listened_since + LEASE, "seed {seed}");
            for id in &expiring {
                assert!(deaths[id.as_str()] <= now, "seed {seed}: `{id}` is alive");
                assert!(check_ins.producers().get(id).is_none_or(|heard| heard.at + LEASE <= now));
            }
            sweeps.push((now, expiring.len(), plan.enrolled().count()));
            let leavers = Vec::from_iter(expiring.iter().copied().cloned().sorted());
            let diff = run(Change::unenrol(&plan, leavers)).diff;
            let mut diff = pace(diff, &plan, RolloutMode::Enrolment { at_once: false }, facts);
            note_expiry(&mut diff, Expiry { at: now, count: expiring.len() });
            plan = diff.into_plan();
        }
        for &(start, _, enrolled) in &sweeps {
            let within = sweeps.iter().filter(|(at, ..)| (start..=start + LEASE).contains(at));
            let ended: usize = within.map(|&(_, count, _)| count).sum();
            assert!(ended <= (enrolled * 15 / 100).max(3), "seed {seed}: {ended} of {enrolled}");
            all_expired += 1;
        }
        let living = deaths.iter().filter(|&(_, &death)| death == i64::MAX).map(|(id, _)| id);
        assert!(plan.enrolled().eq(living) && plan.roster[0].as_str() == "listed", "seed {seed}");
    }
    assert!(all_expired > 100);
}

#[test]
fn nothing_expires_while_nobody_is_heard() {
    let plan = enrolled(10);
    let mut check_ins = CheckIns::default();
    plan.enrolled()
        .zip(0..)
        .for_each(|(id, phase)| hear(&mut check_ins, id, 5 * LEASE + phase * TICK));
    for now in (5 * LEASE..9 * LEASE).step_by(TICK as usize) {
        check_ins.window.listened_until = now;
        assert!(Leases::of(&plan, facts(&check_ins, now)).expiring().is_empty());
    }
    assert_eq!(Leases::of(&plan, facts(&check_ins, 9 * LEASE)).overdue().len(), 10);
}

#[test]
fn nobody_becomes_overdue_or_expires_before_the_next_turn() {
    let (plan, mut check_ins) = (enrolled(4), CheckIns::default());
    plan.enrolled().zip([1, 5, 9, 40]).for_each(|(id, tick)| hear(&mut check_ins, id, tick * TICK));
    let (mut seen, mut turn, mut turns) = (None, Some(0), 0);
    for now in (40 * TICK..4 * LEASE).step_by(100) {
        check_ins.window.listened_until = now;
        let leases = Leases::of(&plan, facts(&check_ins, now));
        let state = Some((leases.overdue().len(), leases.expiring().len()));
        assert!(state == seen || turn.is_some_and(|turn| turn <= now), "at {now}");
        (seen, turn) = (state, next_turn(&plan, facts(&check_ins, now)));
        turns += usize::from(turn.is_some());
        // From here on, it is as if all had fallen silent together.
        if now == 60 * TICK {
            check_ins.window.heard_until = 0;
            seen = seen.map(|(overdue, _)| (overdue, 0));
        }
    }
    assert!(turns > 0 && turn.is_none());
}

#[test]
fn a_lease_runs_from_the_time_that_a_producer_was_last_told() {
    let (plan, mut check_ins) = (enrolled(2), CheckIns::default());
    for (id, repeat) in plan.enrolled().zip([60_000, LEASE / 3]) {
        check_ins.add(id, Heard { at: 1_000, repeat: Some(repeat), ..Heard::default() });
    }
    assert!(overdue(&plan, &check_ins, LEASE + LEASE / 3).is_empty());
    assert_eq!(overdue(&plan, &check_ins, LEASE + 60_000), ["p1"]);
    assert_eq!(overdue(&plan, &check_ins, LEASE + 62_000), ["p0", "p1"]);
}

#[test]
fn a_lease_is_whole_when_it_is_put_back_and_when_a_rollback_makes_an_enrolment() {
    const NOW: Millis = 100 * LEASE;
    let (start, check_ins) = (enrolled(1), CheckIns::default());
    let write = |served: &Arc<Plan>, change, mode| {
        pace(run(change).diff, served, mode, facts(&check_ins, NOW)).into_plan()
    };
    let put = |served: &Arc<Plan>, lease: Option<&str>, producers: &str| {
        let pool = json!({"lease": lease, "consumers": "a b c", "producers": producers});
        write(served, submit(Some(served), &pool), RolloutMode::InSteps)
    };
    let put_back = put(&put(&start, None, "listed"), Some("30s"), "listed");
    let listed = put(&start, Some("30s"), "listed p0");
    let enrolled_again = write(&listed, roll_back(&listed, &start), RolloutMode::BackTo(&start));
    for plan in [put_back, enrolled_again] {
        assert!(overdue(&plan, &check_ins, NOW + LEASE).is_empty());
        assert_eq!(overdue(&plan, &check_ins, NOW + LEASE + TICK), ["p0"]);
    }
    assert_eq!(overdue(&put(&start, Some("30s"), "listed more"), &check_ins, NOW), ["p0"]);
}
