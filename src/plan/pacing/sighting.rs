//! Tells two machines that run under one name from one that has taken over from another.

use super::CheckIns;
use crate::plan::state::Millis;

/// The machine that last checked in under a producer's name.
#[derive(Clone, Debug, PartialEq)]
pub struct Sighting {
    pub machine: String,
    /// Its watcher has run since this time.
    pub started: Millis,
    pub at: Millis,
    /// Another machine checked in under the same name while this one ran, last at this time.
    pub rival: Option<(Millis, String)>,
}

impl Sighting {
    /// Returns the later of two sightings, with any rival that the earlier one shows.
    pub fn merged(&self, other: Option<&Self>) -> Self {
        let Some(other) = other else { return self.clone() };
        let (earlier, later) = if other.at <= self.at { (other, self) } else { (self, other) };
        let shown = match earlier.machine == later.machine {
            true => earlier.rival.clone(),
            false => (later.started < earlier.at).then(|| (earlier.at, earlier.machine.clone())),
        };
        Self { rival: shown.max(later.rival.clone()), ..later.clone() }
    }

    /// Returns the other machine, if that still counts as running.
    pub fn living_rival(&self, now: Millis) -> Option<&str> {
        let (at, rival) = self.rival.as_ref()?;
        (now - at <= CheckIns::ALIVE).then_some(rival)
    }
}
