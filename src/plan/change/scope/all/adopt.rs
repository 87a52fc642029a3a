//! Turns the lists that a fleet has today into lists to start from.

use hashbrown::HashMap;

use crate::plan::change::request::Change;
use crate::plan::model::{Active, Topology};
use crate::plan::report::Assignment;
use crate::plan::solver::balanced::Goal;
use crate::plan::state::{Plan, by_id, pair_up};
use crate::pool::{Address, Adoption, Cases, Document, Id, Warning, quoted};

/// The lists that a document's `adopt` offers, and what had to be dropped from them.
#[derive(Default)]
pub struct Adopted {
    /// The key is the producer's roster index. A name that was dropped leaves its place vacant.
    pub lists: HashMap<usize, Vec<Active>>,
    outside_roster: Cases,
    too_late: Cases,
    unknown_names: Cases,
    repeated_names: Cases,
    surplus_names: Cases,
}

impl Adopted {
    pub fn resolve(change: &Change) -> Self {
        let (mut adopted, next) = (Self::default(), change.next());
        if change.adopt.is_empty() {
            return adopted;
        }
        let by_name = consumers_by_name(&next.document);
        for pair in pair_up(by_id(&change.adopt), next.roster.iter().zip(0..)) {
            let (producer, Some(offer)) = (pair.id, pair.before) else { continue };
            let Some(index) = pair.after else {
                adopted.outside_roster.add(format_args!("`{producer}`"));
                continue;
            };
            let previous = change.previous().filter(|plan| plan.has_producer(producer));
            if let Some(held) = previous.and_then(|plan| Assignment::of(plan, producer)) {
                if !held.is_as_offered(offer) {
                    adopted.too_late.add(format_args!("`{producer}`"));
                }
                continue;
            }
            if let Some(list) = adopted.read(producer, offer, &by_name, change.settings().fanout) {
                adopted.lists.insert(index, list);
            }
        }
        adopted
    }

    /// Returns `None` if no name in the offer is of any use.
    fn read(
        &mut self,
        producer: &Id,
        offer: &Adoption,
        by_name: &HashMap<&str, Active>,
        fanout: usize,
    ) -> Option<Vec<Active>> {
        let (mut list, mut members) = (Vec::new(), 0);
        for name in offer.names() {
            let dropped = match by_name.get(name) {
                None => &mut self.unknown_names,
                Some(consumer) if list.contains(consumer) => &mut self.repeated_names,
                Some(_) if members == fanout => &mut self.surplus_names,
                Some(&consumer) => {
                    list.push(consumer);
                    members += 1;
                    continue;
                }
            };
            dropped.add(std::fmt::from_fn(|f| write!(f, "{} for `{producer}`", quoted(name))));
            if list.len() < fanout {
                list.push(Active::VACANT);
            }
        }
        (members > 0).then_some(list)
    }

    /// Warns of what was dropped, and of the adopted lists that differ from the `planned` ones.
    pub fn into_warnings(self, next: &Plan, planned: &[Active], goal: &Goal) -> Vec<Warning> {
        let changed = self.about_changed_lists(next, planned, goal);
        let dropped = [
            (
                self.outside_roster,
                "adopt_outside_roster",
                "dropped adopted lists of producers that the pool lacks",
            ),
            (
                self.too_late,
                "adopt_ignored",
                "these producers have another list already, and keep it",
            ),
            (
                self.unknown_names,
                "adopt_unknown_consumer",
                "dropped adopted names that are no active consumer",
            ),
            (self.repeated_names, "adopt_repeated_consumer", "dropped repeats in adopted lists"),
            (
                self.surplus_names,
                "adopt_surplus_consumer",
                "dropped adopted consumers beyond the fanout",
            ),
        ];
        let dropped =
            dropped.into_iter().filter_map(|(cases, code, what)| cases.warning(code, what));
        dropped.chain(changed).collect()
    }

    fn about_changed_lists(&self, next: &Plan, planned: &[Active], goal: &Goal) -> Option<Warning> {
        let topology = next.topology();
        let (mut changed, mut any_breaks_spread) = (Cases::default(), false);
        for (index, list) in planned.chunks_exact(topology.fanout).enumerate() {
            if let Some(adopted) = self.lists.get(&index).filter(|&adopted| adopted != list) {
                changed.add(format_args!("`{}`", next.roster[index]));
                any_breaks_spread = any_breaks_spread || breaks_spread(adopted, topology);
            }
        }
        let cure = match goal {
            _ if any_breaks_spread => {
                "; `spread: none` keeps those with too many consumers of one zone"
            }
            Goal::Balance(_) => {
                "; `rebalance: never`, without a `tolerance`, keeps those that are valid"
            }
            Goal::Mend { .. } => "",
        };
        let warning =
            changed.warning("adopt_changed", "these producers do not keep their adopted list")?;
        Some(Warning { detail: warning.detail + cure, ..warning })
    }
}

/// Finds an active consumer by its id or its address. An id wins over another consumer's address.
fn consumers_by_name(document: &Document) -> HashMap<&str, Active> {
    let active = || document.active().zip(Active::all());
    let addresses = active().filter_map(|((_, consumer), number)| {
        Some((consumer.address.as_ref().map(Address::as_str)?, number))
    });
    addresses.chain(active().map(|((id, _), number)| (id.as_str(), number))).collect()
}

fn breaks_spread(list: &[Active], topology: &Topology) -> bool {
    let zones = list.iter().filter_map(|&member| topology.zone.get(member));
    let is_crowded =
        |zone| zones.clone().filter(|&other| other == zone).count() > topology.zone_limit;
    zones.clone().any(is_crowded)
}
