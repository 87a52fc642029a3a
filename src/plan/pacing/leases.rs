//! Which enrolments have run out, and how many of them may end.

use super::{Facts, ListeningWindow};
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

    /// Returns the producers that have been silent for a whole lease, the longest silent first.
    pub fn overdue(self) -> Vec<&'a Id> {
        self.silent_for_a_lease_before(self.facts.now - IN_TRANSIT)
    }

    /// Returns those of the overdue that a sweep ends now.
    ///
    /// If nobody is heard, the fault is probably ours. So silence counts only up to when somebody
    /// else was last heard, and after a silence of all, each has time to check in once.
    pub fn expiring(self) -> Vec<&'a Id> {
        let Facts { check_ins, now, .. } = self.facts;
        let ListeningWindow { lease, heard_since, heard_until, .. } = check_ins.window;
        if now < heard_since + lease * 2 / 5 {
            return Vec::new();
        }
        let mut expiring = self.silent_for_a_lease_before(heard_until.min(now - IN_TRANSIT));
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

    fn silent_for_a_lease_before(self, end: Millis) -> Vec<&'a Id> {
        let Facts { check_ins, now, .. } = self.facts;
        let Some(lease) = self.plan.document.settings.lease else { return Vec::new() };
        let start = end - lease.millis();
        if !check_ins.window.covers(lease, start, now) {
            return Vec::new();
        }
        let last_heard = |id| check_ins.producers.get(id).map(|heard| heard.at);
        let mut silent =
            Vec::from_iter(self.plan.enrolled().filter(|&id| last_heard(id) <= Some(start)));
        silent.sort_by_cached_key(|&id| last_heard(id));
        silent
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
