//! The adopted lists that a write could not keep.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Assignment;
use crate::plan::diff::Changes;
use crate::plan::state::Plan;
use crate::pool::{Adoption, Id, limits};

/// The lists that new producers run today and do not keep, as they were offered.
#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Unadopted(pub BTreeMap<Id, Vec<String>>);

impl Unadopted {
    pub fn of(offers: &[(Id, Adoption)], changes: &Changes, plan: &Plan) -> Self {
        let lost = offers.iter().filter(|(id, offer)| {
            changes.producers_added.binary_search(id).is_ok()
                && Assignment::of(plan, id).is_some_and(|given| !given.is_as_offered(offer))
        });
        let names =
            |offer: &Adoption| offer.names().take(limits::FANOUT).map(str::to_owned).collect();
        Self(lost.map(|(id, offer)| (id.clone(), names(offer))).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Counts these producers as changed. They are new to the pool, but their hosts must change.
    pub fn count_in(&self, changes: &mut Changes, plan: &Plan) {
        for (producer, offered) in &self.0 {
            let Some(given) = Assignment::of(plan, producer) else { continue };
            let is_new = |(id, address): &(&Id, &str)| {
                offered.iter().all(|name| name != id.as_str() && name != address)
            };
            changes.moves += given.consumers().zip(given.addresses()).filter(is_new).count();
            changes.producers_changed.push(producer.clone());
        }
        changes.producers_changed.sort();
    }
}
