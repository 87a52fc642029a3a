//! What has been heard from a pool's producers.

use hashbrown::HashMap;

use crate::plan::state::{Millis, Version, Wait};
use crate::pool::{Id, Period};

/// All that decides what is due, besides the plan.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub check_ins: &'a CheckIns,
    pub now: Millis,
    /// The version of the generation that is being made.
    pub version: Version,
}

#[derive(Clone, Default)]
pub struct CheckIns {
    pub producers: HashMap<Id, Heard>,
    pub window: ListeningWindow,
}

/// When servers listened to a pool, so that a producer is blamed only for its own silence.
#[derive(Clone, Copy, Default)]
pub struct ListeningWindow {
    /// Servers have listened with this lease, without a break, between the next two times.
    pub lease: Millis,
    pub listened_since: Millis,
    pub listened_until: Millis,
    /// A producer was heard at this time, after half a lease in which none was.
    pub heard_since: Millis,
    /// No producer has been heard after this time.
    pub heard_until: Millis,
}

/// What is known of one producer.
#[derive(Clone, Default, PartialEq)]
pub struct Heard {
    /// The time of its last check-in or enrolment.
    pub at: Millis,
    pub check_in: Option<CheckIn>,
    /// The version of its last check-in without an error.
    pub confirmed: Option<Version>,
}

#[derive(Clone, PartialEq)]
pub struct CheckIn {
    pub at: Millis,
    pub version: Version,
    pub error: Option<String>,
}

impl Heard {
    pub fn checking_in(check_in: CheckIn) -> Self {
        let confirmed = check_in.error.is_none().then_some(check_in.version);
        Self { at: check_in.at, confirmed, check_in: Some(check_in) }
    }

    /// Merges what else was heard. The later check-in counts, whatever its version.
    pub fn add(&mut self, other: Self) {
        self.at = self.at.max(other.at);
        let time = |heard: &Self| heard.check_in.as_ref().map(|check_in| check_in.at);
        if time(&other) >= time(self) {
            (self.check_in, self.confirmed) = (other.check_in, other.confirmed.or(self.confirmed));
        } else {
            self.confirmed = self.confirmed.or(other.confirmed);
        }
    }

    /// Returns the oldest version whose list the producer may still run, or 0 if that could be any.
    pub fn oldest_in_use(&self) -> Version {
        let latest = self.check_in.as_ref().map(|check_in| check_in.version);
        self.confirmed.min(latest).unwrap_or(0)
    }
}

impl ListeningWindow {
    /// If no server listens for longer than this, every producer gets a whole lease anew.
    pub fn longest_break(lease: Period) -> Millis {
        (lease.millis() / 5).clamp(2_000, 10_000)
    }

    /// Tells whether servers have listened with this lease from `start` until `now`.
    pub(super) fn covers(self, lease: Period, start: Millis, now: Millis) -> bool {
        self.lease == lease.millis()
            && self.listened_since <= start
            && now - self.listened_until <= Self::longest_break(lease)
    }
}

impl CheckIns {
    /// A producer that has checked in within this time is taken to be running.
    pub const ALIVE: Millis = 3 * 60_000;

    pub fn last_of(&self, producer: &Id) -> Option<&CheckIn> {
        self.producers.get(producer)?.check_in.as_ref()
    }

    /// Tells whether a producer has still to confirm the version that a rollout waits for.
    pub(super) fn is_awaited(&self, producer: &Id, wait: Wait) -> bool {
        let Wait::UntilItRuns(version) = wait else { return false };
        let confirms = |said: &CheckIn| said.error.is_none() && said.version >= version;
        !self.last_of(producer).is_some_and(confirms)
    }
}

impl Facts<'_> {
    pub fn is_alive(self, producer: &Id) -> bool {
        self.check_ins.last_of(producer).is_some_and(|said| self.now - said.at <= CheckIns::ALIVE)
    }
}
