//! The search on a pool's page finds producers, consumers and zones by any part of a name, an
//! address or a label.

use maud::{Markup, html};

use crate::http::page::shared::pager::SHORT_PAGE;
use crate::http::page::shared::view::PoolView;
use crate::http::page::shared::widgets::{self, table};
use crate::plan::Plan;
use crate::pool::{Address, Id, Labels, Zone, folded, natural_key};
use crate::service::At;

pub fn section(view: &PoolView, plan: &Plan) -> Markup {
    let typed = view.request.parameter("producer");
    html! {
        form role="search" {
            @if let At::Pinned(version) = view.at { input type="hidden" name="version" value=(version); }
            input type="search" name="producer" aria-label="Name, address, zone or label"
                placeholder="Find a name, address, zone or label" value=[typed];
            button { "Find" }
        }
        @if let Some(typed) = typed { (matches(view, plan, typed)) }
    }
}

struct Member<'a> {
    id: &'a Id,
    address: Option<&'a Address>,
    zone: Option<&'a Zone>,
    labels: &'a Labels,
}

/// Returns the members that match. The one whose id is exactly what is `wanted` comes first.
fn matching<'a>(wanted: &str, members: impl Iterator<Item = Member<'a>>) -> Vec<Member<'a>> {
    let is_match = |Member { id, address, zone, labels }: &Member| {
        let texts = [Some(id.as_str()), address.map(Address::as_str), zone.map(Zone::as_str)];
        texts.into_iter().flatten().any(|text| folded(text).contains(wanted))
            || labels.iter().any(|label| folded(&label.to_string()).contains(wanted))
    };
    let mut found: Vec<_> = members.filter(is_match).collect();
    found.sort_by_cached_key(|it| (folded(it.id.as_str()) != wanted, natural_key(it.id.as_str())));
    found
}

fn matches(view: &PoolView, plan: &Plan, typed: &str) -> Markup {
    let (request, links, wanted) = (&view.request, view.links(), folded(typed));
    let producers = plan.producers_described();
    let producers = matching(
        &wanted,
        producers.map(|(id, it)| Member {
            id,
            address: it.address.as_ref(),
            zone: it.zone.as_ref(),
            labels: &it.labels,
        }),
    );
    let consumers = plan.document().consumers.iter();
    let consumers = matching(
        &wanted,
        consumers.map(|(id, it)| Member {
            id,
            address: it.address.as_ref(),
            zone: it.zone.as_ref(),
            labels: &it.labels,
        }),
    );
    let mut zones: Vec<_> = consumers.iter().filter_map(|consumer| consumer.zone).collect();
    zones.retain(|zone| folded(zone.as_str()).contains(wanted.as_str()));
    zones.sort_by_cached_key(|&zone| (natural_key(zone.as_str()), zone));
    zones.dedup();
    let is_known = |id: &Id| view.snapshot.is_in_roster(id) || view.snapshot.consumer(id).is_ok();
    let unlisted = typed.parse().ok().filter(|id| plan.rendezvous().is_some() && !is_known(id));

    let about = |Member { address, zone, labels, .. }: &Member| {
        html! {
            @if let Some(address) = address { " " small.name { (address) } }
            @if let Some(zone) = zone { " " small.name { bdi { (zone) } } }
            (widgets::labels(labels))
        }
    };
    let list = |id| html! { @if let Ok(list) = view.snapshot.assignment(id) { (links.list(&(&list).into())) } };
    html! {
        @if !zones.is_empty() {
            h2 { "Matching zones " small { (zones.len()) } }
            (request.paged_names("matching-zones", &zones, |zone| links.zone(zone)))
        }
        @if !consumers.is_empty() {
            h2 { "Matching consumers " small { (consumers.len()) } }
            (request.paged("matching-consumers", SHORT_PAGE, &consumers, |found| html! {
                ul.names { @for it in found { li { (links.consumer(it.id)) (about(it)) } } }
            }))
        }
        @if !producers.is_empty() {
            h2 { "Matching producers " small { (producers.len()) } }
            (request.paged("matching-producers", SHORT_PAGE, &producers, |found| table(
                "stacked",
                &["Producer", "Consumers, primary first"],
                html! { @for it in found { tr { td { (links.producer(it.id)) (about(it)) } td { (list(it.id)) } } } },
            )))
        }
        @if producers.is_empty() && consumers.is_empty() { p { "No member matches " q { (typed) } "." } }
        @if let Some(unlisted) = &unlisted {
            p { "No producer in the roster is called " (links.producer(unlisted)) ". One that asked would get this hashed list:" }
            (list(unlisted))
        }
    }
}
