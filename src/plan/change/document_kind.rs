//! Recognises a new document that does no more than a drain or its end would. It is planned as one,
//! so that a consumer that comes back gets exactly its places.

use itertools::Itertools;

use super::request::Kind;
use crate::pool::{Consumer, Document, Settings};

pub fn kind_of_edit(current: &Document, next: &Document) -> Kind {
    let pairs = || current.consumers.iter().zip(&next.consumers);
    // The only way for a document to end an outage is to drop the setting `health`.
    let ends_outages = pairs().any(|((_, old), (_, new))| old.is_down && !new.is_down);
    let leaving_edits = pairs().filter(|((_, old), (_, new))| old.is_leaving != new.is_leaving);
    let directions = leaving_edits.map(|(_, (_, new))| new.is_leaving);
    let Ok(goes_out) = directions.chain(ends_outages.then_some(false)).all_equal_value() else {
        return Kind::Document;
    };
    let health = current.settings.health.filter(|_| !ends_outages);
    let keeps_the_rest = next.settings == Settings { health, ..current.settings }
        && current.consumers.len() == next.consumers.len()
        && pairs().all(|((old_id, old), (new_id, new))| old_id == new_id && plan_alike(old, new))
        && (&current.producers, &current.described) == (&next.producers, &next.described);
    match (keeps_the_rest, goes_out) {
        (true, true) => Kind::Drain,
        (true, false) => Kind::Undrain,
        (false, _) => Kind::Document,
    }
}

/// A pod often comes back at another address, which has no bearing on its places.
fn plan_alike(old: &Consumer, new: &Consumer) -> bool {
    (old.weight, &old.zone) == (new.weight, &new.zone)
}
