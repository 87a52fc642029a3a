//! Links to the pages of one pool. They stay at the version that is being looked at.

use std::fmt::Display;

use maud::{Markup, html};

use crate::http::extract::path::encoded;
use crate::pool::{Id, PoolName, Zone};
use crate::service::At;
use crate::store::{Cause, PastList, Version};

#[derive(Clone, Copy)]
pub struct Links<'a> {
    pub root: &'a str,
    pub pool: &'a PoolName,
    pub at: At,
}

impl Links<'_> {
    pub fn at(self, at: At) -> Self {
        Self { at, ..self }
    }

    /// Returns the URL of a `path` below the pool's own. The `query` must be encoded already.
    pub fn to(self, path: impl Display, query: impl Display) -> String {
        let version = match self.at {
            At::Pinned(version) => format!("version={version}"),
            At::Latest => String::new(),
        };
        let link = format!("{}pools/{}{path}?{version}&{query}", self.root, self.pool);
        link.replacen("?&", "?", 1).trim_end_matches(['?', '&']).to_owned()
    }

    pub fn pool(self) -> String {
        self.to("", "")
    }

    pub fn history(self, query: impl Display) -> String {
        self.at(At::Latest).to("/history", query)
    }

    pub fn generation(self, version: Version) -> String {
        self.at(At::Latest).to(format_args!("/history/{version}"), "")
    }

    /// Returns the URL of the list of producers.
    pub fn producers(self, query: impl Display) -> String {
        self.to("/producers", query)
    }

    /// Names a write and its reason, with a link to it.
    pub fn cause(self, cause: &Cause) -> Markup {
        html! {
            a href=(self.generation(cause.version)) { "version " (cause.version) } ", " (cause.deed())
            @if let Some(reason) = &cause.reason { ": " span.reason { (reason) } }
        }
    }

    /// Links to the first few of some consumers, and counts the rest.
    pub fn some_consumers(self, ids: &[Id]) -> Markup {
        const NAMED: usize = 8;
        html! {
            @for (index, id) in ids.iter().take(NAMED).enumerate() { @if index > 0 { ", " } (self.consumer(id)) }
            @if ids.len() > NAMED { " and " (ids.len() - NAMED) " more" }
        }
    }

    pub fn consumer(self, id: &Id) -> Markup {
        html! { a.name href=(self.to(format_args!("/consumers/{}", encoded(id.as_str())), "")) { (id) } }
    }

    pub fn producer(self, id: &Id) -> Markup {
        html! { a.name href=(self.to(format_args!("/producers/{}", encoded(id.as_str())), "")) { (id) } }
    }

    pub fn zone(self, zone: &Zone) -> Markup {
        let link = self.to("", format_args!("zone={}#consumers", encoded(zone.as_str())));
        html! { a.name href=(link) { bdi { (zone) } } }
    }

    pub fn list(self, list: &PastList) -> Markup {
        self.marked_list(list, None, "")
    }

    /// Shows a list before and after a change, as two cells of a table. Each cell marks the
    /// consumers that the other lacks, and labels a primary or an address that differs.
    pub fn before_and_after(
        [old, new]: [Self; 2],
        [before, after]: [Option<&PastList>; 2],
    ) -> Markup {
        let cell = |links: Self, label, list: Option<&PastList>, other, age| {
            html! {
                td data-label=(label) {
                    @match list {
                        Some(list) => (links.marked_list(list, other, age)),
                        None => span.quiet { "not in the roster" },
                    }
                }
            }
        };
        html! { (cell(old, "Before", before, after, "old")) (cell(new, "After", after, before, "new")) }
    }

    /// Shows a list, and marks where it differs from `other`. `age` is "old" or "new".
    fn marked_list(self, list: &PastList, other: Option<&PastList>, age: &str) -> Markup {
        let members = list.consumers.iter().zip(&list.addresses).enumerate();
        html! {
            ol.list {
                @for (rank, (id, address)) in members {
                    @let place_in_other = other.and_then(|it| it.consumers.iter().position(|known| known == id));
                    @let is_only_here = other.is_some() && place_in_other.is_none();
                    @let primary_differs = other.is_some() && rank == 0 && place_in_other != Some(0);
                    @let address_differs = other.zip(place_in_other).is_some_and(|(it, place)| it.addresses[place] != *address);
                    li.differs[is_only_here || primary_differs || address_differs] {
                        (self.consumer(id))
                        @if address != id.as_str() || address_differs { " " small.name { (address) } }
                        @if primary_differs { " " em { (age) " primary" } }
                        @if address_differs { " " em { (age) " address" } }
                    }
                }
            }
        }
    }

    pub fn breadcrumbs(self, last: Option<&dyn Display>) -> Markup {
        html! { a href=(self.pool()) { (self.pool) } @if let Some(last) = last { span { (last) } } }
    }
}
