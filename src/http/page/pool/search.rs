//! The search on a pool's page finds producers, consumers and zones by any part of a name, an
//! address or a label. It also finds the members that have been removed.

use maud::{Markup, html};
use smol_str::SmolStr;

use crate::http::page::shared::pager::SHORT_PAGE;
use crate::http::page::shared::view::PoolView;
use crate::http::page::shared::widgets::{self, table};
use crate::plan::Plan;
use crate::pool::{Address, Id, Labels, Producer, Zone, folded, natural_key};
use crate::service::At;
use crate::store::Timeline;

pub fn is_asked_for(view: &PoolView) -> bool {
    view.request.parameter("producer").is_some()
}

/// Removed members are found only if the pool's `past` can be read.
pub fn section(view: &PoolView, plan: &Plan, past: Option<&Timeline>) -> Markup {
    let typed = view.request.parameter("producer");
    html! {
        form role="search" {
            @if let At::Pinned(version) = view.at { input type="hidden" name="version" value=(version); }
            input type="search" name="producer" aria-label="Name, address, zone or label"
                placeholder="Find a name, address, zone or label" value=[typed];
            button { "Find" }
        }
        @if let Some(typed) = typed { (matches(view, plan, past, typed)) }
    }
}

struct Member<'a> {
    id: &'a Id,
    address: Option<&'a Address>,
    zone: Option<&'a Zone>,
    labels: &'a Labels,
}

struct Wanted {
    /// The text is [`folded`], so it lacks a final dot.
    text: SmolStr,
    /// A final dot says that a part of the name ends there, so `web1.` does not mean `web10`.
    ends_in_a_dot: bool,
    /// The text without its domain, if it has one.
    host: Option<SmolStr>,
}

impl Wanted {
    fn new(typed: &str) -> Self {
        let host = typed.parse::<Id>().ok().and_then(|name| name.host().map(folded));
        Self { text: folded(typed), ends_in_a_dot: typed.ends_with('.'), host }
    }

    fn is_in(&self, text: &str) -> bool {
        let (text, wanted) = (folded(text), self.text.as_str());
        let mut rests = text.match_indices(wanted).map(|(start, _)| &text[start + wanted.len()..]);
        rests.any(|rest| !self.ends_in_a_dot || rest.is_empty() || rest.starts_with(['.', ':']))
    }

    /// Tells whether an id is just what was typed, with or without a domain on either.
    fn is(&self, id: &Id) -> bool {
        let name = folded(id.as_str());
        name == self.text
            || self.host.as_ref() == Some(&name)
            || id.host().is_some_and(|host| folded(host) == self.text)
    }
}

/// Returns the members that match. Those whose id is just what is `wanted` come first.
fn matching<'a>(wanted: &Wanted, members: impl Iterator<Item = Member<'a>>) -> Vec<Member<'a>> {
    let is_match = |Member { id, address, zone, labels }: &Member| {
        let texts = [Some(id.as_str()), address.map(Address::as_str), zone.map(Zone::as_str)];
        texts.into_iter().flatten().any(|text| wanted.is_in(text))
            || labels.iter().any(|label| wanted.is_in(&label.to_string()))
            || wanted.is(id)
    };
    let mut found: Vec<_> = members.filter(is_match).collect();
    found.sort_by_cached_key(|it| (!wanted.is(it.id), natural_key(it.id.as_str())));
    found
}

/// Returns the consumers and the producers that match, and were removed before the version shown.
fn removed<'a>(
    view: &PoolView,
    past: &'a Timeline,
    wanted: &Wanted,
) -> (Vec<Member<'a>>, Vec<Member<'a>>) {
    let (snapshot, version) = (&view.snapshot, view.snapshot.version());
    let member =
        |(id, address)| Member { id, address, zone: None, labels: &Producer::PLAIN.labels };
    let consumers = past
        .lists
        .consumers()
        .filter(|(id, _)| !snapshot.has_consumer(id) && past.has_had(id, version));
    let was_there = |id| past.lists.versions_of(id).next().is_some_and(|added| added <= version);
    let producers =
        past.lists.departures().keys().filter(|id| !snapshot.is_in_roster(id) && was_there(id));
    (
        matching(wanted, consumers.map(member)),
        matching(wanted, producers.map(|id| member((id, None)))),
    )
}

fn matches(view: &PoolView, plan: &Plan, past: Option<&Timeline>, typed: &str) -> Markup {
    let (request, links, wanted) = (&view.request, view.links(), Wanted::new(typed));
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
    zones.retain(|zone| wanted.is_in(zone.as_str()));
    zones.sort_by_cached_key(|&zone| (natural_key(zone.as_str()), zone));
    zones.dedup();
    let is_known = |id: &Id| view.snapshot.is_in_roster(id) || view.snapshot.consumer(id).is_ok();
    let unlisted = typed.parse().ok().filter(|id| plan.rendezvous().is_some() && !is_known(id));

    let (removed_consumers, removed_producers) =
        past.map(|past| removed(view, past, &wanted)).unwrap_or_default();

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
        @if !removed_consumers.is_empty() {
            h2 { "Removed consumers " small { (removed_consumers.len()) ", which producers may still use" } }
            (request.paged_names("removed-consumers", &removed_consumers, |it| html! { (links.consumer(it.id)) (about(it)) }))
        }
        @if !removed_producers.is_empty() {
            h2 { "Removed producers " small { (removed_producers.len()) } }
            (request.paged_names("removed-producers", &removed_producers, |it| links.producer(it.id)))
        }
        @if [&producers, &consumers, &removed_consumers, &removed_producers].iter().all(|found| found.is_empty()) {
            p { "No member matches " q { (typed) } "." @if past.is_none() { " Removed members cannot be searched now." } }
        }
        @if let Some(unlisted) = &unlisted {
            p { "No producer in the roster is called " (links.producer(unlisted)) ". One that asked would get this hashed list:" }
            (list(unlisted))
        }
    }
}
