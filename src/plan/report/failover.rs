//! Where a consumer's producers go if it dies.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::Unit;
use crate::plan::state::Plan;
use crate::pool::{Id, OutState, Weight};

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
    /// The primaries that each heir has before it takes any over.
    #[serde(skip)]
    primaries: BTreeMap<Id, f64>,
}

/// The part of a producer's list that decides where its traffic goes.
pub struct FirstChoices<'a> {
    pub primary: &'a Id,
    pub second: Option<&'a Id>,
    pub weight: Weight,
}

/// One second choice. Its amounts are in the unit of the pool's primaries.
pub struct Heir<'a> {
    pub consumer: &'a Id,
    pub producers: usize,
    pub takes_over: f64,
    pub leads_before: f64,
    pub out: Option<OutState>,
}

impl<'a> FirstChoices<'a> {
    pub fn of(mut list: impl Iterator<Item = &'a Id>, weight: Weight) -> Option<Self> {
        Some(Self { primary: list.next()?, second: list.next(), weight })
    }
}

impl Failover {
    /// Goes by the lists that a plan serves.
    pub fn of(plan: &Plan, consumer: &Id) -> Self {
        let lists = plan.lists().zip(plan.producers_weighed());
        let lists = lists.filter_map(|((_, list), (.., weight))| {
            FirstChoices::of(plan.consumer_ids(list), weight)
        });
        Self::among(plan, consumer, lists)
    }

    /// Goes by these `lists`, one for each producer, which may be older than the plan.
    pub fn among<'a>(
        plan: &Plan,
        consumer: &Id,
        lists: impl Iterator<Item = FirstChoices<'a>>,
    ) -> Self {
        let (mut leads, mut heirs) = (HashMap::<_, u64>::new(), BTreeMap::<_, (usize, u64)>::new());
        let mut is_weighted = false;
        for FirstChoices { primary, second, weight } in lists {
            is_weighted |= !weight.is_default();
            *leads.entry(primary).or_default() += weight.thousandths();
            if let Some(heir) = second.filter(|_| primary == consumer) {
                let (producers, thousandths) = heirs.entry(heir).or_default();
                *producers += 1;
                *thousandths += weight.thousandths();
            }
        }
        let whole = |thousandths: u64| thousandths as f64 / 1000.0;
        let mut failover = Self::default();
        for (heir, (producers, thousandths)) in heirs {
            failover.heirs.insert(heir.clone(), producers);
            failover.weights.extend(is_weighted.then(|| (heir.clone(), whole(thousandths))));
            failover.out.extend(plan.document.out_state(heir).map(|state| (heir.clone(), state)));
            failover.primaries.insert(heir.clone(), whole(leads.get(heir).copied().unwrap_or(0)));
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
            leads_before: self.primaries.get(consumer).copied().unwrap_or(0.0),
            out: self.out.get(consumer).copied(),
        });
        let mut heirs = Vec::from_iter(heirs);
        heirs.sort_by(|a, b| b.takes_over.total_cmp(&a.takes_over));
        heirs
    }
}
