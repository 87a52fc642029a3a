//! What has been heard from a pool's producers.

use std::sync::Arc;

use super::Sighting;
use crate::plan::state::{IdMap, Millis, Moment, Version};
use crate::pool::{Id, Period};

#[derive(Clone, Default)]
pub struct CheckIns {
    producers: IdMap<Heard>,
    failing: IdMap<()>,
    pub window: ListeningWindow,
}

/// When servers listened to a pool, so that a producer is blamed only for its own silence.
#[derive(Clone, Copy, Default)]
pub struct ListeningWindow {
    /// Servers have listened without a break between this time and the next.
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
    /// It was last told to check in again after this long.
    pub repeat: Option<Millis>,
    pub check_in: Option<CheckIn>,
    /// Its last check-in without an error.
    pub confirmed: Option<Moment>,
    /// Only a watcher that enrols says which machine it runs on.
    pub sighting: Option<Arc<Sighting>>,
}

#[derive(Clone, PartialEq)]
pub struct CheckIn {
    pub at: Millis,
    pub version: Version,
    pub error: Option<String>,
}

impl CheckIn {
    pub fn moment(&self) -> Moment {
        Moment { version: self.version, at: self.at }
    }
}

impl Heard {
    pub fn checking_in(check_in: CheckIn) -> Self {
        let confirmed = check_in.error.is_none().then(|| check_in.moment());
        Self { at: check_in.at, confirmed, check_in: Some(check_in), ..Self::default() }
    }

    /// Merges what was heard next. The later check-in counts, whatever its version.
    pub fn add(&mut self, next: Self) {
        self.at = self.at.max(next.at);
        self.repeat = next.repeat.or(self.repeat);
        let time = |heard: &Self| heard.check_in.as_ref().map(|check_in| check_in.at);
        if time(&next) >= time(self) {
            (self.check_in, self.confirmed) = (next.check_in, next.confirmed.or(self.confirmed));
        } else {
            self.confirmed = self.confirmed.or(next.confirmed);
        }
        if let Some(sighting) = next.sighting {
            self.sighting = Some(sighting.merged(self.sighting.as_deref()).into());
        }
    }
}

impl ListeningWindow {
    /// If no server listens for longer than this, every producer gets a whole lease anew.
    pub fn longest_break(lease: Period) -> Millis {
        (lease.millis() / 5).clamp(2_000, 10_000)
    }

    /// Returns since when servers have listened, if they still do.
    pub(super) fn open_since(self, lease: Period, now: Millis) -> Option<Millis> {
        (now - self.listened_until <= Self::longest_break(lease)).then_some(self.listened_since)
    }
}

impl CheckIns {
    /// A producer that has checked in within this time is taken to be running.
    pub const ALIVE: Millis = 3 * 60_000;

    /// After an outage, every watcher has tried to check in again within this time.
    pub const TIME_TO_BE_HEARD: Millis = 35_000;

    pub fn producers(&self) -> &IdMap<Heard> {
        &self.producers
    }

    /// Returns the producers whose last check-in had an error.
    pub fn failing(&self) -> &IdMap<()> {
        &self.failing
    }

    /// Replaces what is known of some sorted producers. `None` forgets one.
    pub fn edit(&mut self, edits: impl IntoIterator<Item = (Id, Option<Heard>)>) {
        let edits = Vec::from_iter(edits);
        let switched = edits.iter().filter_map(|(id, heard)| {
            let fails =
                heard.as_ref().and_then(|it| it.check_in.as_ref()?.error.as_ref()).is_some();
            (fails != self.failing.contains(id)).then(|| (id.clone(), fails.then_some(())))
        });
        self.failing.edit(Vec::from_iter(switched));
        self.producers.edit(edits);
    }

    /// Replaces what is known of some producers, which may come in any order.
    pub fn replace(&mut self, mut heard: Vec<(Id, Heard)>) {
        heard.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        self.edit(heard.into_iter().map(|(id, heard)| (id, Some(heard))));
    }

    /// Merges in what was heard next of one producer, as the database does.
    #[cfg(test)]
    pub fn add(&mut self, producer: &Id, next: Heard) {
        let mut heard = self.producers.get(producer).cloned().unwrap_or_default();
        heard.add(next);
        self.edit([(producer.clone(), Some(heard))]);
    }

    /// Returns after how long a producer should check in again. Three check-ins fit into the
    /// longest silence that is allowed, so that one may be lost.
    pub fn repeat(lease: Option<Period>) -> Millis {
        lease.map_or(Self::ALIVE, |lease| lease.millis().min(Self::ALIVE)) / 3
    }
}
