use std::collections::BTreeMap;

use fastrand::Rng;
use itertools::Itertools;
use serde_json::json;

use super::{planned, seeds, submission};
use crate::plan::live::{Attendance, Expiry, Facts, Heard, Manner, Millis, Vigil};
use crate::plan::{Enrolments, Plan, Transition};
use crate::pool::Id;

const LEASE: Millis = 30_000;
const TICK: Millis = 1_000;

fn enrolled(count: usize) -> Plan {
    let pool = json!({"lease": "30s", "consumers": "a b c", "producers": "listed"});
    let first = planned(Transition::to_document(None, submission(&pool)).unwrap());
    let ids = (0..count).map(|n| format!("p{n}").parse::<Id>().unwrap()).sorted();
    let joiners = Vec::from_iter(ids.map(|id| (id, Default::default())));
    planned(Transition::to_enrolled(&first, Enrolments::Begin(&joiners)))
}

/// Does what the database does with a check-in.
fn hear(attendance: &mut Attendance, id: &Id, now: Millis) {
    attendance.producers.insert(id.clone(), Heard { at: now, ..Heard::default() });
    let vigil = &mut attendance.vigil;
    if now - std::mem::replace(&mut vigil.heard_until, now) > LEASE / 2 {
        vigil.heard_since = now;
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
        let vigil = Vigil { lease: LEASE, ..Vigil::default() };
        let (mut attendance, mut sweeps) =
            (Attendance { vigil, ..Attendance::default() }, Vec::new());

        for now in (0..40 * LEASE).step_by(TICK as usize) {
            if is_outage && trouble.contains(&now) {
                continue;
            }
            if now - std::mem::replace(&mut attendance.vigil.kept_until, now) > LEASE / 5 {
                attendance.vigil.kept_since = now;
            }
            for (phase, (id, &death)) in deaths.iter().enumerate() {
                if now < death
                    && !trouble.contains(&now)
                    && (now + phase as i64 * TICK) % (LEASE / 3) == 0
                {
                    hear(&mut attendance, id, now);
                }
            }
            let facts = Facts { attendance: &attendance, now, version: 0 };
            let (expiring, overdue) = (plan.expiring(facts), plan.overdue(facts));
            if expiring.is_empty() {
                continue;
            }
            assert!(overdue.starts_with(&expiring), "seed {seed}: the longest silent go first");
            assert!(now >= attendance.vigil.kept_since + LEASE, "seed {seed}");
            for id in &expiring {
                assert!(deaths[id.as_str()] <= now, "seed {seed}: `{id}` is alive");
                assert!(attendance.producers.get(*id).is_none_or(|heard| heard.at + LEASE <= now));
            }
            sweeps.push((now, expiring.len(), plan.enrolled().count()));
            let leavers = Vec::from_iter(expiring.iter().copied().sorted());
            let next = planned(Transition::to_enrolled(&plan, Enrolments::End(&leavers)));
            let mut next = next.paced(&plan, Manner::Aside { at_once: false }, facts);
            next.note_expiry(Expiry(now, expiring.len()));
            plan = next;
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
    let mut attendance =
        Attendance { vigil: Vigil { lease: LEASE, ..Vigil::default() }, ..Default::default() };
    plan.enrolled()
        .zip(0..)
        .for_each(|(id, phase)| hear(&mut attendance, id, 5 * LEASE + phase * TICK));
    for now in (5 * LEASE..9 * LEASE).step_by(TICK as usize) {
        attendance.vigil.kept_until = now;
        assert!(plan.expiring(Facts { attendance: &attendance, now, version: 0 }).is_empty());
    }
    assert_eq!(
        plan.overdue(Facts { attendance: &attendance, now: 9 * LEASE, version: 0 }).len(),
        10
    );
}
