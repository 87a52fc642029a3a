//! What the history gives as the reason for a decision.

use itertools::Itertools;

use super::Votes;
use crate::plan::state::Outage;
use crate::pool::{Health, Id, limits};

/// Returns words such as `db-1: timed out (a, b), may return once up for 1m`.
pub fn for_going_out(health: Health, outages: &[(Id, Outage)]) -> String {
    as_many_as_fit(outages.iter().map(|(id, outage)| {
        let witnesses = outage.witnesses.iter().sorted_by_key(|(_, symptom)| symptom).collect_vec();
        let seen = witnesses.chunk_by(|a, b| a.1 == b.1).map(|alike| {
            format!("{} ({})", alike[0].1, alike.iter().map(|(name, _)| name).format(", "))
        });
        format!("{id}: {}, may return once up for {}", seen.format(", "), outage.wait(health))
    }))
}

/// Returns words such as `db-1: up for 1m (a, b)`.
pub fn for_coming_back(votes: &Votes, outages: &[(Id, Outage)]) -> String {
    as_many_as_fit(outages.iter().map(|(id, outage)| {
        let seen_up = votes.counting.iter().filter(|(_, report)| report.up_since(id).is_some());
        let names = seen_up.map(|(name, _)| name).take(Votes::MOST_WITNESSES);
        format!("{id}: up for {} ({})", outage.wait(votes.health), names.format(", "))
    }))
}

/// Joins the first few parts, and counts the others. A first part that is too long is cut.
fn as_many_as_fit(mut parts: impl ExactSizeIterator<Item = String>) -> String {
    const ROOM: usize = limits::REASON_BYTES - "; and 1000000 more".len();
    let mut text = parts.next().unwrap_or_default();
    text.truncate(text.floor_char_boundary(ROOM));
    while let Some(part) = parts.next() {
        let longer = format!("{text}; {part}");
        if longer.len() > ROOM {
            return format!("{text}; and {} more", 1 + parts.len());
        }
        text = longer;
    }
    text
}
