//! Which enrolments have run out, and how many of them may end.

use super::{Blockers, Facts, Heard, ListeningWindow};
use crate::plan::diff::Diff;
use crate::plan::state::{Expiry, Millis, Plan};
use crate::pool::{Id, Percent, Period};

/// This part of the enrolled producers may expire in one lease's time.
const ALLOWED_PART: Percent = Percent::new(15);
/// This many may expire in that time however small the pool is.
const ALWAYS_ALLOWED: usize = 3;
/// A renewal that came just in time may take this long to reach the database.
const IN_TRANSIT: Millis = 500;

/// The leases of a pool's enrolled producers at one moment.
#[derive(Clone, Copy)]
pub struct Leases<'a> {
    plan: &'a Plan,
    facts: Facts<'a>,
}

impl<'a> Leases<'a> {
    pub fn of(plan: &'a Plan, facts: Facts<'a>) -> Self {
        Self { plan, facts }
    }

    /// Returns the producers that are a whole lease behind with their check-in, the longest silent
    /// first.
    pub fn overdue(self) -> Vec<&'a Id> {
        self.silent_for_a_lease_before(self.facts.now - IN_TRANSIT)
    }

    /// Returns those of the overdue that a sweep ends now.
    ///
    /// If nobody is heard, the fault is probably ours. So silence counts only up to when somebody
    /// else was last heard, and after a silence of all, each has time to check in once.
    pub fn expiring(self) -> Vec<&'a Id> {
        let Facts { check_ins, now, .. } = self.facts;
        let ListeningWindow { heard_since, heard_until, .. } = check_ins.window;
        let lease = self.plan.document.settings.lease.map_or(0, Period::millis);
        if now < heard_since + lease * 2 / 5 {
            return Vec::new();
        }
        let mut expiring = self.silent_for_a_lease_before(heard_until.min(now - IN_TRANSIT));
        // The rollout would go on as if nothing had happened, though they may have died of it.
        if self.plan.remaining() > 0 && !expiring.is_empty() {
            let blockers = Blockers::of(self.plan, self.facts).all();
            expiring.retain(|producer| blockers.binary_search(producer).is_err());
        }
        expiring.truncate(self.allowance());
        expiring
    }

    /// Returns how many more enrolments may end now.
    pub fn allowance(self) -> usize {
        let recent = recent_expiries(self.plan, self.facts.now);
        let ended: usize = recent.map(|expiry| expiry.count).sum();
        let enrolled = self.plan.enrolled_count() + ended;
        (ALLOWED_PART.of(enrolled as i64) as usize).max(ALWAYS_ALLOWED).saturating_sub(ended)
    }

    /// Returns when somebody is next overdue or can expire, if nothing more is heard.
    pub(super) fn next_turn(self) -> Option<Millis> {
        let Facts { check_ins, now, .. } = self.facts;
        let turns = self.ends().filter_map(|(_, end)| match end <= check_ins.window.heard_until {
            true => Some(now),
            false => Some(end + IN_TRANSIT).filter(|&overdue| overdue > now),
        });
        turns.min()
    }

    fn silent_for_a_lease_before(self, time: Millis) -> Vec<&'a Id> {
        let mut silent = Vec::from_iter(self.ends().filter(|it| it.1 <= time).map(|(id, _)| id));
        silent.sort_by_cached_key(|&id| self.facts.heard(id).map(|heard| heard.at));
        silent
    }

    /// Returns when each producer's lease runs out. None does while no server listens.
    fn ends(self) -> impl Iterator<Item = (&'a Id, Millis)> {
        let Self { plan, facts } = self;
        let lease = plan.document.settings.lease;
        let listening = lease.and_then(|lease| facts.check_ins.window.open_since(lease, facts.now));
        lease.zip(listening).into_iter().flat_map(move |(lease, listening)| {
            let began = listening.max(plan.pacing.leases_began).max(facts.restored_at());
            // A producer knows nothing of a shorter lease until the time that it was last told.
            let expected = move |heard: &Heard| heard.at.max(began) + heard.repeat.unwrap_or(0);
            plan.enrolled()
                .map(move |id| (id, facts.heard(id).map_or(began, expected) + lease.millis()))
        })
    }
}

/// Gives the new plan what `served` remembers of leases. They all start anew under another setting,
/// or if a listed producer becomes an enrolled one, which had no reason to be heard before.
pub(super) fn carry_leases_over(diff: &mut Diff, served: &Plan, now: Millis) {
    let document = &diff.after().document;
    if document.settings.lease.is_none() {
        return;
    }
    let start_anew = document.settings.lease != served.document.settings.lease
        || diff.switched_sources().iter().any(|producer| !document.lists(producer));
    let pacing = diff.pacing_mut();
    pacing.expiries.clone_from(&served.pacing.expiries);
    pacing.leases_began = if start_anew { now } else { served.pacing.leases_began };
}

/// Gives every enrolled producer of the new plan a whole lease.
pub fn restart_leases(diff: &mut Diff, now: Millis) {
    if diff.after().document.settings.lease.is_some() {
        diff.pacing_mut().leases_began = now;
    }
}

/// Counts a sweep against the allowance of the new plan.
pub fn note_expiry(diff: &mut Diff, expiry: Expiry) {
    let expiries = recent_expiries(diff.after(), expiry.at).chain([expiry]).collect();
    diff.pacing_mut().expiries = expiries;
}

fn recent_expiries(plan: &Plan, now: Millis) -> impl Iterator<Item = Expiry> {
    let lease = plan.document.settings.lease.map_or(0, Period::millis);
    plan.pacing.expiries.iter().copied().filter(move |expiry| now - expiry.at <= lease + IN_TRANSIT)
}
