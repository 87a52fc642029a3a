use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use itertools::Itertools;
use serde_json::json;

use crate::plan::change::tests::{planned, run, seeds, submit};
use crate::plan::pacing::{
    CheckIns, Facts, Heard, Leases, ListeningWindow, RolloutMode, note_expiry, pace,
};
use crate::plan::{Change, Expiry, Millis, Plan};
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

/// Does what the database does with a check-in.
fn hear(check_ins: &mut CheckIns, id: &Id, now: Millis) {
    check_ins.producers.insert(id.clone(), Heard { at: now, ..Heard::default() });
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
        let window = ListeningWindow { lease: LEASE, ..ListeningWindow::default() };
        let (mut check_ins, mut sweeps) = (CheckIns { window, ..CheckIns::default() }, Vec::new());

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
            let facts = Facts { check_ins: &check_ins, now, version: 0 };
            let (expiring, overdue) =
                (Leases::of(&plan, facts).expiring(), Leases::of(&plan, facts).overdue());
            if expiring.is_empty() {
                continue;
            }
            assert!(overdue.starts_with(&expiring), "seed {seed}: the longest silent go first");
            assert!(now >= check_ins.window.listened_since + LEASE, "seed {seed}");
            for id in &expiring {
                assert!(deaths[id.as_str()] <= now, "seed {seed}: `{id}` is alive");
                assert!(check_ins.producers.get(*id).is_none_or(|heard| heard.at + LEASE <= now));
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
    let mut check_ins = CheckIns {
        window: ListeningWindow { lease: LEASE, ..ListeningWindow::default() },
        ..Default::default()
    };
    plan.enrolled()
        .zip(0..)
        .for_each(|(id, phase)| hear(&mut check_ins, id, 5 * LEASE + phase * TICK));
    for now in (5 * LEASE..9 * LEASE).step_by(TICK as usize) {
        check_ins.window.listened_until = now;
        assert!(
            Leases::of(&plan, Facts { check_ins: &check_ins, now, version: 0 })
                .expiring()
                .is_empty()
        );
    }
    assert_eq!(
        Leases::of(&plan, Facts { check_ins: &check_ins, now: 9 * LEASE, version: 0 })
            .overdue()
            .len(),
        10
    );
}
