//! How long a producer that has left the roster still matters.

use super::FleetView;
use crate::plan::Millis;
use crate::plan::pacing::{CheckIns, Heard};
use crate::pool::Id;
use crate::store::Departure;

/// Tells whether a producer left by itself, and has not been heard since.
fn has_signed_off(departure: Option<Departure>, heard: &Heard) -> bool {
    departure.is_some_and(|departure| departure.is_voluntary && heard.at <= departure.at)
}

/// Tells whether what was heard of a producer outside the roster is of no more use.
pub fn is_forgotten(departure: Option<Departure>, heard: &Heard, now: Millis) -> bool {
    match has_signed_off(departure, heard) {
        true => now - heard.at > CheckIns::ALIVE,
        false => {
            now - heard.at.max(departure.map_or(0, |departure| departure.at)) > Departure::NAMED_FOR
        }
    }
}

/// Returns the producers outside the roster that may run a list, each with whether it is taken to
/// be running.
pub fn leavers(fleet: &FleetView) -> impl Iterator<Item = (&Id, bool)> {
    let (departures, heard, now) =
        (fleet.timeline.lists.departures(), fleet.check_ins.producers(), fleet.now);
    // A restore may have lost the check-ins of any of them.
    let is_just_restored = now - fleet.facts().restored_at() < CheckIns::TIME_TO_BE_HEARD;
    let could_be_heard = fleet.could_hear_everyone && !is_just_restored;
    let once_heard = heard.iter().filter(move |&(id, heard)| {
        !fleet.snapshot.is_in_roster(id) && !has_signed_off(departures.get(id).copied(), heard)
    });
    let once_heard = once_heard
        .map(move |(id, heard)| (id, now - heard.at <= CheckIns::ALIVE || !could_be_heard));
    let never_heard = departures
        .iter()
        .filter(move |&(id, departure)| departure.is_named(now) && !heard.contains(id));
    once_heard.chain(never_heard.map(move |(id, _)| (id, is_just_restored)))
}
