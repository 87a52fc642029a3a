//! What has been heard from a pool's producers.

use hashbrown::HashMap;

use crate::plan::Version;
use crate::pool::Id;

/// Milliseconds since 1970, by the database's clock.
pub type Millis = i64;

/// All that decides what is due, besides the plan.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub attendance: &'a Attendance,
    pub now: Millis,
    /// Of the generation that is being made.
    pub version: Version,
}

#[derive(Clone, Default)]
pub struct Attendance {
    pub producers: HashMap<Id, Heard>,
    pub vigil: Vigil,
}

/// When the pool was listened to, so that silence is blamed on a producer only if it is its own.
#[derive(Clone, Copy, Default)]
pub struct Vigil {
    /// The lease that servers have kept, without a break, from `kept_since` to `kept_until`.
    pub lease: Millis,
    pub kept_since: Millis,
    pub kept_until: Millis,
    /// When the first producer was heard after half a lease of silence from all, and when the last.
    pub heard_since: Millis,
    pub heard_until: Millis,
}

#[derive(Clone, Default, PartialEq)]
pub struct Heard {
    /// Its last check-in or enrolment.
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

    /// The later check-in counts, whatever its version.
    pub fn add(&mut self, other: Self) {
        self.at = self.at.max(other.at);
        let time = |heard: &Self| heard.check_in.as_ref().map(|check_in| check_in.at);
        if time(&other) >= time(self) {
            (self.check_in, self.confirmed) = (other.check_in, other.confirmed.or(self.confirmed));
        } else {
            self.confirmed = self.confirmed.or(other.confirmed);
        }
    }

    /// The oldest version whose list it may still be running; 0 if that could be any.
    pub fn oldest_in_use(&self) -> Version {
        let latest = self.check_in.as_ref().map(|check_in| check_in.version);
        self.confirmed.min(latest).unwrap_or(0)
    }
}

impl Attendance {
    /// A producer that has checked in within this time is taken to be running.
    pub const ALIVE: Millis = 3 * 60_000;

    pub fn check_in(&self, producer: &Id) -> Option<&CheckIn> {
        self.producers.get(producer)?.check_in.as_ref()
    }

    pub fn has_confirmed(&self, producer: &Id, since: Version) -> bool {
        self.check_in(producer).is_some_and(|said| said.error.is_none() && said.version >= since)
    }
}

impl Facts<'_> {
    pub fn is_alive(self, producer: &Id) -> bool {
        self.attendance
            .check_in(producer)
            .is_some_and(|said| self.now - said.at <= Attendance::ALIVE)
    }
}
