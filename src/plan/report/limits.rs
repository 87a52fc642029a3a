//! The limits that keep shares from following the consumers' weights: caps, and pins.
//!
//! They follow from the members alone, so a write warns of them, and a verdict only notes them.

use std::fmt::Display;

use super::Trouble;
use crate::plan::model::{Active, Demand, Measure, ProducerMix, Totals};
use crate::plan::state::Plan;
use crate::pool::{Cases, Consumer, Id};

/// Finds the limits that take effect. Producers that are all alike need no `totals`.
pub fn of(plan: &Plan, totals: Option<&Totals>) -> Vec<Trouble> {
    let is_limited = plan.consumer_model().rates().is_capped || plan.document.described.has_pins();
    // With no producers, nobody is denied anything.
    if !is_limited || plan.roster.len() == 0 {
        return Vec::new();
    }
    let mix = match plan.has_list_rules() {
        true => plan.model().mix,
        false => totals.and_then(|totals| ProducerMix::of_totals(plan.consumer_model(), totals)),
    };
    let pool = LimitedPool { plan, mix };
    let caps = pool.capped_consumers().into_iter().chain(pool.capped_zones());
    caps.chain(pool.overloaded_by_pins()).collect()
}

/// Amounts are in thousandths of a weight.
struct LimitedPool<'a> {
    plan: &'a Plan,
    mix: Option<ProducerMix>,
}

impl LimitedPool<'_> {
    fn capped_consumers(&self) -> Vec<Trouble> {
        let (topology, rates) = (self.plan.topology(), self.plan.consumer_model().rates());
        let is_capped = |&consumer: &Active| rates.caps(topology, consumer);
        if !self.one_of_each_class().iter().any(is_capped) {
            return Vec::new();
        }
        let cap = |consumer| {
            let detail = format!("{}, because it is in every list", self.compare(consumer));
            Trouble::new("consumer_capped", detail, "lower its weight or add consumers")
        };
        topology.consumers().filter(is_capped).map(cap).collect()
    }

    fn capped_zones(&self) -> Vec<Trouble> {
        let (topology, rates) = (self.plan.topology(), self.plan.consumer_model().rates());
        let extra_load = |&it: &Active| self.share(it) - self.part(Measure::Load, it);
        let most_burdened = self.one_of_each_class().iter().copied().rev().max_by_key(extra_load);
        let burden = most_burdened.map(|consumer| self.compare(consumer)).unwrap_or_default();
        let cap = |&zone: &usize| {
            let (_, member) = self.consumer(topology.zone_members[zone][0]);
            let (name, limit) = (member.zone.as_ref()?, topology.zone_limit);
            let detail = format!(
                "zone `{name}` is held to {limit} of each list, so other zones carry more: {burden}"
            );
            Some(Trouble::new("zone_capped", detail, "even out the zones or set `spread: none`"))
        };
        rates.capped_zones.iter().filter_map(cap).collect()
    }

    fn overloaded_by_pins(&self) -> Option<Trouble> {
        let demand = &self.mix.as_ref().filter(|_| self.plan.document.described.has_pins())?.demand;
        let mut overloaded = Cases::default();
        for consumer in self.plan.topology().consumers() {
            let (pinned, part) =
                (demand.pinned_to(consumer), self.part(Measure::Primaries, consumer));
            if pinned >= part + demand.median {
                let ((id, _), pinned, part) = (self.consumer(consumer), whole(pinned), whole(part));
                overloaded
                    .add(format_args!("`{id}` leads {pinned} where its weight asks for {part}"));
            }
        }
        let detail =
            format!("pins give consumers more than their part: {}", overloaded.in_words()?);
        Some(Trouble::new(
            "pins_overload",
            detail,
            "remove pins, or raise those consumers' weights",
        ))
    }

    fn one_of_each_class(&self) -> &[Active] {
        &self.plan.consumer_model().classes().firsts
    }

    fn consumer(&self, consumer: Active) -> &(Id, Consumer) {
        &self.plan.document.consumers[self.plan.topology().position[consumer].index()]
    }

    /// Returns a consumer's share of the load, as the report has it.
    fn share(&self, consumer: Active) -> i64 {
        let (topology, rates) = (self.plan.topology(), self.plan.consumer_model().rates());
        match &self.mix {
            Some(mix) => mix.share(Measure::Load, consumer),
            None => rates.load(topology, consumer, self.plan.roster.len()).thousandths(),
        }
    }

    /// Returns what a consumer would have by its weight alone.
    fn part(&self, measure: Measure, consumer: Active) -> i64 {
        let (topology, rates) = (self.plan.topology(), self.plan.consumer_model().rates());
        let plain_total = self.plan.roster.len() as i64 * Demand::UNIT;
        let total = self.mix.as_ref().map_or(plain_total, |mix| mix.demand.total);
        let places = if measure == Measure::Load { topology.fanout as i64 } else { 1 };
        rates.part_of_amount(topology, consumer, total * places)
    }

    fn compare(&self, consumer: Active) -> String {
        let (id, _) = self.consumer(consumer);
        let [share, wanted] = [self.share(consumer), self.part(Measure::Load, consumer)].map(whole);
        format!("`{id}` has a share of {share} where its weight asks for {wanted}")
    }
}

fn whole(thousandths: i64) -> impl Display {
    thousandths as f64 / 1000.0
}
