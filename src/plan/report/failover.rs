//! Where a consumer's producers go if it dies.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Unit;
use crate::plan::state::Plan;
use crate::pool::{Id, OutState};

/// The second choices of the lists that start with a consumer.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Failover {
    /// For each second choice, the number of producers that would fail over to it. With a fanout of
    /// 1, this is empty.
    #[cfg_attr(feature = "server", schema(value_type = BTreeMap<String, usize>))]
    heirs: BTreeMap<Id, usize>,
    /// For each heir, the weight of those producers. It is left out unless producers have weights.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[cfg_attr(feature = "server", schema(value_type = BTreeMap<String, f64>))]
    weights: BTreeMap<Id, f64>,
    /// The heirs that are out themselves, and why. It is left out if there is none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[cfg_attr(feature = "server", schema(value_type = BTreeMap<String, OutState>))]
    out: BTreeMap<Id, OutState>,
}

/// The part of a producer's list that decides where its traffic goes.
pub struct FirstChoices<'a> {
    pub producer: &'a Id,
    pub primary: &'a Id,
    pub second: Option<&'a Id>,
}

/// One second choice. What it takes over is in the unit of the pool's primaries.
pub struct Heir<'a> {
    pub consumer: &'a Id,
    pub producers: usize,
    pub takes_over: f64,
    pub out: Option<OutState>,
}

impl<'a> FirstChoices<'a> {
    pub fn of(producer: &'a Id, mut list: impl Iterator<Item = &'a Id>) -> Option<Self> {
        Some(Self { producer, primary: list.next()?, second: list.next() })
    }
}

impl Failover {
    /// Goes by those of the `lists` that start with the consumer. They may be older than the plan.
    pub fn among<'a>(
        plan: &Plan,
        unit: Unit,
        consumer: &Id,
        lists: impl Iterator<Item = FirstChoices<'a>>,
    ) -> Self {
        let led = lists.filter(|list| list.primary == consumer);
        let mut heirs = BTreeMap::<_, (usize, u64)>::new();
        for (producer, heir) in led.filter_map(|list| Some((list.producer, list.second?))) {
            let (producers, thousandths) = heirs.entry(heir).or_default();
            *producers += 1;
            *thousandths += plan.weight(producer).thousandths();
        }
        let mut failover = Self::default();
        for (heir, (producers, thousandths)) in heirs {
            failover.heirs.insert(heir.clone(), producers);
            if unit == Unit::Weight {
                failover.weights.insert(heir.clone(), thousandths as f64 / 1000.0);
            }
            failover.out.extend(plan.document.out_state(heir).map(|state| (heir.clone(), state)));
        }
        failover
    }

    pub fn unit(&self) -> Unit {
        if self.weights.is_empty() { Unit::Lists } else { Unit::Weight }
    }

    /// Returns the heirs, with the one that takes over most first.
    pub fn heirs(&self) -> Vec<Heir<'_>> {
        let heirs = self.heirs.iter().map(|(consumer, &producers)| Heir {
            consumer,
            producers,
            takes_over: self.weights.get(consumer).copied().unwrap_or(producers as f64),
            out: self.out.get(consumer).copied(),
        });
        let mut heirs = Vec::from_iter(heirs);
        heirs.sort_by(|a, b| b.takes_over.total_cmp(&a.takes_over));
        heirs
    }
}
