//! How long a producer that has left the roster still matters.

use crate::plan::Millis;
use crate::plan::pacing::{CheckIns, Heard};
use crate::store::Departure;

/// A producer that has left the roster and is silent is named for this long.
pub const NAMED_FOR: Millis = 7 * 24 * 3_600_000;

/// Tells whether a producer left by itself, and has not been heard since.
pub fn has_signed_off(departure: Option<Departure>, heard: &Heard) -> bool {
    departure.is_some_and(|departure| departure.is_voluntary && heard.at <= departure.at)
}

/// Tells whether what was heard of a producer outside the roster is of no more use.
pub fn is_forgotten(departure: Option<Departure>, heard: &Heard, now: Millis) -> bool {
    match has_signed_off(departure, heard) {
        true => now - heard.at > CheckIns::ALIVE,
        false => now - heard.at.max(departure.map_or(0, |departure| departure.at)) > NAMED_FOR,
    }
}
