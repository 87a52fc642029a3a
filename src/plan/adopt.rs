//! Turns the lists that a fleet has today into lists to start from.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::model::{Active, Topology, pair_up};
use super::{Assignment, Changes, Plan, Roster};
use crate::pool::{Address, Adoption, Cases, Document, Id, Warning, limits, quoted};

pub struct Adopted {
    /// By index in the roster. A name that was dropped leaves its place vacant.
    pub lists: HashMap<usize, Vec<Active>>,
    pub warnings: Vec<Warning>,
}

pub fn resolve(
    offers: &[(Id, Adoption)],
    previous: Option<&Plan>,
    document: &Document,
    topology: &Topology,
    roster: &Roster,
) -> Adopted {
    let mut lists = HashMap::new();
    if offers.is_empty() {
        return Adopted { lists, warnings: Vec::new() };
    }
    // An id wins over another consumer's address.
    let active = || document.active().zip(Active::all());
    let addresses = active().filter_map(|((_, consumer), number)| {
        Some((consumer.address.as_ref().map(Address::as_str)?, number))
    });
    let ids = active().map(|((id, _), number)| (id.as_str(), number));
    let by_name: HashMap<&str, Active> = addresses.chain(ids).collect();

    let [mut outside, mut too_late, mut unknown, mut repeated, mut surplus]: [Cases; 5] =
        Default::default();
    for pair in pair_up(offers.iter().map(|(id, offer)| (id, offer)), roster.iter().zip(0..)) {
        let (producer, Some(offer)) = (pair.id, pair.before) else { continue };
        let Some(index) = pair.after else {
            outside.add(format_args!("`{producer}`"));
            continue;
        };
        if let Some(held) = previous
            .filter(|plan| plan.roster_index(producer.as_str()).is_some())
            .and_then(|plan| plan.assignment(producer))
        {
            if !is_kept(offer, &held) {
                too_late.add(format_args!("`{producer}`"));
            }
            continue;
        }
        let (mut list, mut members) = (Vec::new(), 0);
        for name in offer.names() {
            let dropped = match by_name.get(name) {
                None => &mut unknown,
                Some(consumer) if list.contains(consumer) => &mut repeated,
                Some(_) if members == topology.fanout => &mut surplus,
                Some(&consumer) => {
                    list.push(consumer);
                    members += 1;
                    continue;
                }
            };
            dropped.add(std::fmt::from_fn(|f| write!(f, "{} for `{producer}`", quoted(name))));
            if list.len() < topology.fanout {
                list.push(Active::VACANT);
            }
        }
        if members > 0 {
            lists.insert(index, list);
        }
    }
    let warnings = [
        outside.warning(
            "adopt_outside_roster",
            "dropped adopted lists of producers that the pool lacks",
        ),
        too_late.warning("adopt_ignored", "these producers have another list already, and keep it"),
        unknown
            .warning("adopt_unknown_consumer", "dropped adopted names that are no active consumer"),
        repeated.warning("adopt_repeated_consumer", "dropped repeats in adopted lists"),
        surplus.warning("adopt_surplus_consumer", "dropped adopted consumers beyond the fanout"),
    ];
    Adopted { lists, warnings: warnings.into_iter().flatten().collect() }
}

fn is_kept(offer: &Adoption, given: &Assignment) -> bool {
    let mut names = offer.names();
    let mut members = given.consumers().zip(given.addresses());
    members.all(|(id, address)| {
        names.next().is_some_and(|name| name == id.as_str() || name == address)
    }) && names.next().is_none()
}

/// The lists that new producers run today and do not keep, as they were offered.
#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Unadopted(pub BTreeMap<Id, Vec<String>>);

impl Unadopted {
    pub fn of(offers: &[(Id, Adoption)], changes: &Changes, plan: &Plan) -> Self {
        let lost = offers.iter().filter(|(id, offer)| {
            changes.producers_added.binary_search(id).is_ok()
                && plan.assignment(id).is_some_and(|given| !is_kept(offer, &given))
        });
        let names =
            |offer: &Adoption| offer.names().take(limits::FANOUT).map(str::to_owned).collect();
        Self(lost.map(|(id, offer)| (id.clone(), names(offer))).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The pool gains these producers, but to the fleet their lists change.
    pub fn count_in(&self, changes: &mut Changes, plan: &Plan) {
        for (producer, offered) in &self.0 {
            let Some(given) = plan.assignment(producer) else { continue };
            let is_new = |(id, address): &(&Id, &str)| {
                offered.iter().all(|name| name != id.as_str() && name != address)
            };
            changes.moves += given.consumers().zip(given.addresses()).filter(is_new).count();
            changes.producers_changed.push(producer.clone());
        }
        changes.producers_changed.sort();
    }
}
