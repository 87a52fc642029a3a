//! Warnings about a pool's members and loads.

use std::collections::BTreeSet;

use super::limits;
use crate::plan::model::{Drift, Totals};
use crate::plan::state::Plan;
use crate::pool::{Cases, Id, Percent, Warning};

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

/// Warns of what is amiss with the members, whatever their lists are. The first call for a roster
/// reads all of it.
pub fn about_members(plan: &Plan) -> Vec<Warning> {
    about_members_with(plan, plan.census().map(|census| &census.totals))
}

/// Does what [`about_members`] does, for a caller that knows the producers' `totals`. Producers
/// that are all alike need none.
pub fn about_members_with(plan: &Plan, totals: Option<&Totals>) -> Vec<Warning> {
    let limits = limits::of(plan, totals).into_iter().map(Warning::from);
    limits.chain(totals.and_then(|totals| about_zones_without_consumers(plan, totals))).collect()
}

fn about_zones_without_consumers(plan: &Plan, totals: &Totals) -> Option<Warning> {
    let mut unserved = BTreeSet::from_iter(totals.by_zone.keys());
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
