//! The scope of an enrolment or its end: the newcomers get lists, and no other list changes.
//!
//! Among producers that are alike, this gives exactly the plan that planning all lists would. Among
//! others it may break a tie in another way. Tests hold it to both.

mod load_counts;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use load_counts::KeptCounts;
use load_counts::LoadCounts;

use super::{Lists, Scope, Solution};
use crate::plan::change::request::Change;
use crate::plan::report::warnings::{self, NOTEWORTHY_DRIFT};
use crate::plan::state::Plan;
use crate::pool::{Id, Rebalance, Strategy};

/// Why other producers' lists may have to change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Obstacle {
    /// A producer that stays has another zone or weight.
    ProducerChanged,
    /// The pool has pins or `self: avoid`, of which the counts know nothing.
    ListRules,
    /// With no list to keep, the plan is a first one, which keeps every promise.
    NobodyStays,
    /// Under `rotation`, every list depends on the number of producers.
    Rotation,
    RebalanceAlways,
    OverTolerance,
}

pub fn solve(
    change: &Change,
    previous: &Arc<Plan>,
    newcomers: &[Id],
    leavers: &[Id],
    counts: &mut KeptCounts,
) -> Result<Solution, Obstacle> {
    if change.changes_demand() {
        return Err(Obstacle::ProducerChanged);
    }
    if previous.has_list_rules() {
        return Err(Obstacle::ListRules);
    }
    if previous.roster.len() <= leavers.len() {
        return Err(Obstacle::NobodyStays);
    }
    match change.settings().strategy {
        Strategy::Rotation => Err(Obstacle::Rotation),
        Strategy::Hash => Ok(hashed(change.next(), newcomers)),
        Strategy::Balanced if change.rebalance_setting() == Rebalance::Always => {
            Err(Obstacle::RebalanceAlways)
        }
        Strategy::Balanced => mended(change, newcomers, leavers, counts.for_plan(previous)),
    }
}

fn hashed(plan: &Plan, newcomers: &[Id]) -> Solution {
    let lists = newcomers.iter().map(|id| (id.clone(), plan.hasher().list(id.as_str())));
    // The strategy `hash` refuses a producer's zone and weight, so there are no totals to tell.
    let about_members = warnings::about_members_with(plan, None);
    Solution::new(Scope::Newcomers, Lists::Some(lists.collect()), about_members)
}

fn mended(
    change: &Change,
    newcomers: &[Id],
    leavers: &[Id],
    counts: &mut LoadCounts,
) -> Result<Solution, Obstacle> {
    let (next, settings) = (change.next(), change.settings());
    let producers = Vec::from_iter(newcomers.iter().map(|id| next.description(id)));
    let places = counts.lists_for(&producers);
    let lists = places.chunks_exact(settings.fanout);

    let joining = Vec::from_iter(lists.clone().zip(producers));
    let (drift, about_members) = counts.as_if(&joining, leavers, |counts| {
        let drift = counts.drift(next, settings.tolerance.unwrap_or(NOTEWORTHY_DRIFT));
        (
            drift.filter(|_| !change.keeps_stand_ins()),
            warnings::about_members_with(next, Some(counts.totals())),
        )
    });
    if drift.is_some() && settings.tolerance.is_some() {
        return Err(Obstacle::OverTolerance);
    }
    let lists = Lists::Some(newcomers.iter().cloned().zip(lists.map(Vec::from)).collect());
    Ok(Solution { drift, ..Solution::new(Scope::Newcomers, lists, about_members) })
}
