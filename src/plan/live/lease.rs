//! Which enrolments have run out, and how many of them may end.

use super::{Facts, Millis, Vigil};
use crate::plan::Plan;
use crate::pool::{Id, Percent, Period};

/// In one lease's time, this part of the enrolled may expire; or this many, if that is more.
const ALLOWANCE: (Percent, usize) = (Percent::new(15), 3);
/// A renewal that came just in time may take this long to reach the database.
const IN_TRANSIT: Millis = 500;

/// When a sweep ended enrolments, and how many.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Expiry(pub Millis, pub usize);

impl Vigil {
    /// If no server keeps a lease for longer than this, everyone gets a whole one anew.
    pub fn longest_break(lease: Period) -> Millis {
        (lease.millis() / 5).clamp(2_000, 10_000)
    }
}

impl Plan {
    /// The enrolled producers that have been silent for a whole lease, the longest silent first.
    pub(crate) fn overdue(&self, facts: Facts) -> Vec<&Id> {
        self.silent_for_a_lease_before(facts.now - IN_TRANSIT, facts)
    }

    /// Those of the overdue that a sweep ends now. Silence counts only up to when somebody else was
    /// last heard, and after a silence of all, each has time to check in once.
    pub(crate) fn expiring(&self, facts: Facts) -> Vec<&Id> {
        let Vigil { lease, heard_since, heard_until, .. } = facts.attendance.vigil;
        if facts.now < heard_since + lease * 2 / 5 {
            return Vec::new();
        }
        let mut expiring =
            self.silent_for_a_lease_before(heard_until.min(facts.now - IN_TRANSIT), facts);
        expiring.truncate(self.allowance(facts.now));
        expiring
    }

    /// How many more enrolments may end now.
    pub(crate) fn allowance(&self, now: Millis) -> usize {
        let ended: usize = self.recent_expiries(now).map(|Expiry(_, count)| count).sum();
        let enrolled = self.roster.len() - self.document.producers.len() + ended;
        (ALLOWANCE.0.of(enrolled as i64) as usize).max(ALLOWANCE.1).saturating_sub(ended)
    }

    /// Counts a sweep against the allowance.
    pub(crate) fn note_expiry(&mut self, expiry: Expiry) {
        self.live.expiries = self.recent_expiries(expiry.0).chain([expiry]).collect();
    }

    fn recent_expiries(&self, now: Millis) -> impl Iterator<Item = Expiry> {
        let lease = self.document.settings.lease.map_or(0, Period::millis);
        self.live
            .expiries
            .iter()
            .copied()
            .filter(move |&Expiry(at, _)| now - at <= lease + IN_TRANSIT)
    }

    fn silent_for_a_lease_before(
        &self,
        end: Millis,
        Facts { attendance, now, .. }: Facts,
    ) -> Vec<&Id> {
        let vigil = attendance.vigil;
        let is_kept = |&lease: &Period| {
            lease.millis() == vigil.lease && now - vigil.kept_until <= Vigil::longest_break(lease)
        };
        let start = self.document.settings.lease.filter(is_kept).map(|lease| end - lease.millis());
        let Some(start) = start.filter(|&start| vigil.kept_since <= start) else {
            return Vec::new();
        };
        let heard = |id| attendance.producers.get(id).map(|heard| heard.at);
        let mut silent: Vec<_> = self.enrolled().filter(|&id| heard(id) <= Some(start)).collect();
        silent.sort_by_cached_key(|&id| heard(id));
        silent
    }
}
