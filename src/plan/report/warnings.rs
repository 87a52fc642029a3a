//! Warnings about a pool's members and loads.

use std::collections::BTreeSet;

use crate::plan::model::{Active, Drift, Rates, Share, Topology};
use crate::plan::state::Plan;
use crate::pool::{Cases, Consumer, Id, Percent, Warning, Zone};

/// Without a `tolerance`, a pool that is left further off its shares than this gets a warning.
pub const NOTEWORTHY_DRIFT: Percent = Percent::new(25);

pub fn about_drift(plan: &Plan, Drift { consumer, measure, amount, share }: Drift) -> Warning {
    let id = plan.consumer_id(plan.topology().position[consumer]);
    let [amount, share] = [amount, share].map(|thousandths| thousandths as f64 / 1000.0);
    let detail = format!(
        "the pool is over {NOTEWORTHY_DRIFT} off: `{id}` has {measure} {amount} for a share of {share}; \
         even it out once with POST /v1/pools/POOL/rebalance, or set `tolerance`"
    );
    Warning::new("uneven", detail)
}

pub fn about_still_down<'a>(consumers: impl IntoIterator<Item = &'a Id>) -> Option<Warning> {
    let what = "these are down, and get no list until reporters have seen them up";
    Cases::of_names(consumers).warning("still_down", what)
}

/// Warns of what is amiss with the members, whatever their lists are.
pub fn about_members(plan: &Plan, producer_zones: &[Zone]) -> Vec<Warning> {
    let caps = capped_consumers(plan).into_iter().chain(capped_zones(plan));
    caps.map(Warning::from).chain(about_zones_without_consumers(plan, producer_zones)).collect()
}

/// Returns the zones that producers are in. The first call for a roster reads all of it.
pub fn producer_zones(plan: &Plan) -> Vec<Zone> {
    plan.census().iter().flat_map(|census| census.totals.by_zone.keys()).cloned().collect()
}

fn about_zones_without_consumers(plan: &Plan, producer_zones: &[Zone]) -> Option<Warning> {
    let mut unserved = BTreeSet::from_iter(producer_zones);
    for (_, consumer) in &plan.document.consumers {
        if unserved.is_empty() {
            break;
        }
        if let Some(zone) = &consumer.zone {
            unserved.remove(zone);
        }
    }
    let what = "no consumer is in these producers' zones, so none gets a local primary; check the spelling";
    Cases::of_names(unserved).warning("zone_without_consumers", what)
}

/// A limit that keeps a share below what its weight asks for. Its figures count lists, whatever
/// their producers weigh.
pub struct Cap {
    pub code: &'static str,
    pub detail: String,
    pub cure: &'static str,
}

impl From<Cap> for Warning {
    fn from(Cap { code, detail, cure }: Cap) -> Self {
        Self::new(code, format_args!("{detail}; {cure}"))
    }
}

fn capped_consumers(plan: &Plan) -> Vec<Cap> {
    let Some(pool) = CappedPool::of(plan) else { return Vec::new() };
    let is_capped = |&consumer: &Active| pool.rates.caps(pool.topology, consumer);
    if !pool.one_of_each_class().iter().any(is_capped) {
        return Vec::new();
    }
    let cap = |consumer| Cap {
        code: "consumer_capped",
        detail: format!("{}, because it is in every list", pool.compare(consumer)),
        cure: "lower its weight or add consumers",
    };
    pool.topology.consumers().filter(is_capped).map(cap).collect()
}

pub fn capped_zones(plan: &Plan) -> Vec<Cap> {
    let Some(pool) = CappedPool::of(plan) else { return Vec::new() };
    let extra_load = |&consumer: &Active| {
        let [share, wanted] = pool.share_and_wanted(consumer);
        share.gap(0) - wanted.gap(0)
    };
    let most_burdened = pool.one_of_each_class().iter().copied().rev().max_by_key(extra_load);
    let burden = most_burdened.map(|consumer| pool.compare(consumer)).unwrap_or_default();
    let cap = |&zone: &usize| {
        let (_, member) = pool.consumer(pool.topology.zone_members[zone][0]);
        let (name, limit) = (member.zone.as_ref()?, pool.topology.zone_limit);
        Some(Cap {
            code: "zone_capped",
            detail: format!(
                "zone `{name}` is held to {limit} of each list, so other zones carry more: {burden}"
            ),
            cure: "even out the zones or set `spread: none`",
        })
    };
    pool.rates.capped_zones.iter().filter_map(cap).collect()
}

/// A pool in which some cap takes effect.
struct CappedPool<'a> {
    plan: &'a Plan,
    topology: &'a Topology,
    rates: &'a Rates,
}

impl<'a> CappedPool<'a> {
    fn of(plan: &'a Plan) -> Option<Self> {
        let (topology, rates) = (plan.topology(), plan.consumer_model().rates());
        // With no producers, nobody is denied anything.
        (rates.is_capped && plan.roster.len() > 0).then_some(Self { plan, topology, rates })
    }

    fn one_of_each_class(&self) -> &[Active] {
        &self.plan.consumer_model().classes().firsts
    }

    fn consumer(&self, consumer: Active) -> &(Id, Consumer) {
        &self.plan.document.consumers[self.topology.position[consumer].index()]
    }

    fn share_and_wanted(&self, consumer: Active) -> [Share; 2] {
        let (Self { topology, rates, .. }, producers) = (self, self.plan.roster.len());
        let share = rates.load(topology, consumer, producers);
        [share, rates.part(topology, consumer, producers * topology.fanout)]
    }

    fn compare(&self, consumer: Active) -> String {
        let (id, _) = self.consumer(consumer);
        let [share, wanted] = self.share_and_wanted(consumer).map(Share::rounded);
        format!("`{id}` has a share of {share} where its weight asks for {wanted}")
    }
}
