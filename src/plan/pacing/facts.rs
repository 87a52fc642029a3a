//! What can be concluded from a pool's check-ins at one moment.

use super::{CheckIn, CheckIns, Heard};
use crate::plan::state::{Breaks, Millis, Version, Wait};
use crate::pool::Id;

/// All that decides what is due, besides the plan.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub check_ins: &'a CheckIns,
    pub breaks: &'a Breaks,
    pub now: Millis,
    /// The version of the generation that is being made.
    pub version: Version,
}

impl<'a> Facts<'a> {
    pub fn heard(self, producer: &Id) -> Option<&'a Heard> {
        self.check_ins.producers().get(producer)
    }

    /// Returns a producer's last check-in, unless that was made before the pool was retired.
    pub fn last_check_in(self, producer: &Id) -> Option<&'a CheckIn> {
        let check_in = self.heard(producer)?.check_in.as_ref()?;
        (!self.breaks.has_retired(check_in.moment())).then_some(check_in)
    }

    pub fn error_of(self, producer: &Id) -> Option<&'a str> {
        self.last_check_in(producer)?.error.as_deref()
    }

    /// Returns the last version that a producer has confirmed, even if it has failed since, unless
    /// a retirement or a restore has outdated that.
    pub fn last_confirmed(self, producer: &Id) -> Option<Version> {
        let confirmed = self.heard(producer)?.confirmed?;
        let is_outdated =
            self.breaks.has_retired(confirmed) || self.breaks.casts_doubt_on(confirmed);
        (!is_outdated).then_some(confirmed.version)
    }

    /// Returns the version whose list a producer runs, if its last check-in confirms one.
    pub fn running(self, producer: &Id) -> Option<Version> {
        let check_in = self.last_check_in(producer)?;
        let confirms = check_in.error.is_none() && !self.breaks.casts_doubt_on(check_in.moment());
        confirms.then_some(check_in.version)
    }

    /// Returns the older of the versions that a producer last confirmed and last named, as far as those
    /// still count.
    pub fn oldest_named(self, producer: &Id) -> Option<Version> {
        let last =
            self.last_check_in(producer).filter(|it| !self.breaks.casts_doubt_on(it.moment()));
        self.last_confirmed(producer).into_iter().chain(last.map(|it| it.version)).min()
    }

    /// Returns the oldest version whose list a producer may still run, or 0 if that could be any.
    /// `None` means that it could even be one that a restore has lost.
    pub fn oldest_in_use(self, producer: &Id) -> Option<Version> {
        let confirmed = self.heard(producer).and_then(|heard| heard.confirmed);
        let confirmed = confirmed.filter(|&it| !self.breaks.has_retired(it));
        // Where two machines share a name, neither's check-in speaks for the other.
        let confirmed = confirmed.filter(|_| self.clash(producer).is_none());
        let Some((confirmed, last)) = confirmed.zip(self.last_check_in(producer)) else {
            return self.breaks.restores.is_empty().then_some(0);
        };
        let is_in_doubt =
            [confirmed, last.moment()].iter().any(|&it| self.breaks.casts_doubt_on(it));
        (!is_in_doubt).then(|| confirmed.version.min(last.version))
    }

    /// Returns the two machines that run under a producer's name, if there are two.
    pub fn clash(self, producer: &Id) -> Option<[&'a str; 2]> {
        let sighting = self.heard(producer)?.sighting.as_ref()?;
        let mut machines = [&sighting.machine, sighting.living_rival(self.now)?];
        machines.sort_unstable();
        Some(machines)
    }

    pub fn is_alive(self, producer: &Id) -> bool {
        self.last_check_in(producer).is_some_and(|said| self.now - said.at <= CheckIns::ALIVE)
    }

    pub fn has_fallen_silent(self, producer: &Id) -> bool {
        self.last_check_in(producer).is_some() && !self.is_alive(producer)
    }

    /// Tells whether a producer has still to confirm the version that a rollout waits for.
    pub(super) fn is_awaited(self, producer: &Id, wait: Wait) -> bool {
        wait.until.is_some()
            && (self.running(producer) < wait.until || self.clash(producer).is_some())
    }

    /// Returns the time of the last restore. What was heard before it may be lost, so no silence
    /// counts from earlier.
    pub fn restored_at(self) -> Millis {
        self.breaks.last_restore().map_or(0, |restore| restore.at)
    }
}
