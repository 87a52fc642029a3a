//! Turns the lists that a fleet has today into lists to start from.

use hashbrown::HashMap;

use super::topology::{Topology, VACANT};
use super::warning::{Cases, Warning};
use super::{Plan, pair_up};
use crate::pool::{Adoption, Document, Id, quoted};

pub struct Adopted {
    /// By position in the roster. A name that was dropped leaves its place vacant.
    pub lists: HashMap<usize, Vec<u32>>,
    pub warnings: Vec<Warning>,
}

pub fn resolve(
    offers: &[(Id, Adoption)],
    previous: Option<&Plan>,
    document: &Document,
    topology: &Topology,
    roster: &[Id],
) -> Adopted {
    let mut lists = HashMap::new();
    if offers.is_empty() {
        return Adopted { lists, warnings: Vec::new() };
    }
    // An id wins over another consumer's address.
    let active = || document.active().zip(0..);
    let addresses =
        active().filter_map(|((_, consumer), number)| Some((consumer.address.as_ref()?, number)));
    let ids = active().map(|((id, _), number)| (id, number));
    let by_name: HashMap<&str, u32> =
        addresses.chain(ids).map(|(name, number)| (name.as_str(), number)).collect();

    let [mut outside, mut too_late, mut unknown, mut repeated, mut surplus]: [Cases; 5] =
        Default::default();
    for pair in pair_up(offers.iter().map(|(id, offer)| (id, offer)), roster.iter().zip(0..)) {
        let (producer, Some(offer)) = (pair.id, pair.before) else { continue };
        let Some(position) = pair.after else {
            outside.add(format_args!("`{producer}`"));
            continue;
        };
        if let Some(held) = previous
            .filter(|plan| plan.position_of(producer.as_str()).is_some())
            .and_then(|plan| plan.assignment(producer))
        {
            if !offer.names().eq(held.consumers().map(Id::as_str))
                && !offer.names().eq(held.addresses().map(Id::as_str))
            {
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
                list.push(VACANT);
            }
        }
        if members > 0 {
            lists.insert(position, list);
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
