//! The part of a pool's page that shows the traffic between zones.

use std::collections::BTreeMap;

use maud::{Markup, html};

use crate::http::page::shared::pager::SHORT_PAGE;
use crate::http::page::shared::view::PoolView;
use crate::http::page::shared::widgets::table;
use crate::plan::{Plan, Unit};
use crate::pool::{Zone, natural_key};

/// Returns a key that sorts zones as people would.
pub fn zone_key(zone: Option<&Zone>) -> Option<(Vec<u8>, &Zone)> {
    zone.map(|zone| (natural_key(zone.as_str()), zone))
}

/// Shows, for each zone that has producers, the zones that their primaries are in.
pub fn traffic(view: &PoolView, plan: &Plan, unit: Unit) -> Markup {
    let (consumers, links) = (&plan.document().consumers, view.links());
    let mut flows = BTreeMap::<_, BTreeMap<_, u64>>::new();
    for ((_, list), (_, producer, weight)) in plan.lists().zip(plan.producers_weighed()) {
        let (from, to) = (producer.zone.as_ref(), consumers[list[0].index()].1.zone.as_ref());
        *flows.entry(from).or_default().entry(to).or_default() += weight.thousandths();
    }
    let mut flows = Vec::from_iter(flows);
    flows.sort_by_cached_key(|&(from, _)| zone_key(from));
    let name = |zone: Option<&Zone>| zone.map_or_else(|| html! { "no zone" }, |it| links.zone(it));
    let row = |from, to: &BTreeMap<Option<&Zone>, u64>| {
        let mut to = Vec::from_iter(to);
        to.sort_by_key(|&(_, weight)| std::cmp::Reverse(weight));
        html! {
            tr {
                td { (name(from)) }
                td { ul.names { @for (&zone, &weight) in to {
                    li.differs[from.is_some() && zone != from] { (weight as f64 / 1000.0) " to " (name(zone)) }
                } } }
            }
        }
    };
    html! {
        @if flows.iter().any(|(from, _)| from.is_some()) {
            h2 { "Traffic from zone to zone" }
            (view.request.paged("flows", SHORT_PAGE, &flows, |flows| table(
                "",
                &["Producers in", &format!("Send to their primaries, {unit}")],
                html! { @for (from, to) in flows { (row(*from, to)) } },
            )))
        }
    }
}
