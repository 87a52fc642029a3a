//! What is amiss with a pool's members, whatever their lists are.

use std::collections::BTreeSet;

use crate::plan::Plan;
use crate::plan::model::{Active, Totals};
use crate::pool::{Cases, Warning};

impl Plan {
    pub(in crate::plan) fn standing_warnings(&self) -> Vec<Warning> {
        self.warnings_with(self.census().map(|census| &census.totals))
    }

    /// The same, for a caller that has the producers' totals.
    pub(in crate::plan) fn warnings_with(&self, totals: Option<&Totals>) -> Vec<Warning> {
        // With no producers, nobody is denied anything.
        let is_capped = self.rates().is_capped && self.roster.len() > 0;
        let mut warnings = if is_capped { self.cap_warnings() } else { Vec::new() };
        let mut wanted = BTreeSet::from_iter(totals.iter().flat_map(|it| it.by_zone.keys()));
        let mut consumers = self.document.consumers.iter();
        while !wanted.is_empty()
            && let Some((_, consumer)) = consumers.next()
        {
            consumer.zone.iter().for_each(|zone| _ = wanted.remove(zone));
        }
        let unknown = Cases::of_names(wanted);
        let what = "no consumer is in these producers' zones, so none gets a local primary; check the spelling";
        warnings.extend(unknown.warning("zone_without_consumers", what));
        warnings
    }

    /// One for each cap that takes a share away from its weight. They speak of lists, whatever those weigh.
    fn cap_warnings(&self) -> Vec<Warning> {
        let (topology, rates, producers) = (self.topology(), self.rates(), self.roster.len());
        let member = |it: Active| &self.document.consumers[topology.position[it].index()];
        let share_and_wish = |it: Active| {
            [
                rates.load(topology, it, producers),
                rates.part(topology, it, producers * topology.fanout),
            ]
        };
        let compare = |consumer: Active| {
            let ([share, wanted], (id, _)) =
                (share_and_wish(consumer).map(|share| share.rounded()), member(consumer));
            format!("`{id}` has a share of {share} where its weight asks for {wanted}")
        };
        let extra = |&consumer: &Active| {
            let [share, wanted] = share_and_wish(consumer);
            share.gap(0) - wanted.gap(0)
        };
        let firsts = self.peers().firsts.iter().copied();
        let burdened = firsts.clone().rev().max_by_key(extra).map(compare).unwrap_or_default();

        let is_capped = |&consumer: &Active| rates.caps(topology, consumer);
        let any_is_capped = firsts.clone().any(|first| is_capped(&first));
        let capped = topology.consumers().take_while(|_| any_is_capped).filter(is_capped);
        let consumers = capped.map(|consumer| {
            let detail = format!(
                "{}, because it is in every list; lower its weight or add consumers",
                compare(consumer)
            );
            Warning::new("consumer_capped", detail)
        });
        let zones = rates.capped_zones.iter().filter_map(|&zone| {
            let name = member(topology.zone_members[zone][0]).1.zone.as_ref()?;
            let detail = format!(
                "zone `{name}` is held to {} of each list, so other zones carry more: {burdened}; \
                 even out the zones or set `spread: none`",
                topology.zone_limit
            );
            Some(Warning::new("zone_capped", detail))
        });
        consumers.chain(zones).collect()
    }
}
