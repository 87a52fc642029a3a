//! The frame around every page, and the parts that several pages use.

use std::fmt::Display;

use axum::http::header::{CONTENT_SECURITY_POLICY, X_CONTENT_TYPE_OPTIONS};
use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::plan::Assignment;
use crate::pool::{Id, PoolName};
use crate::service::At;

/// Rows on a page.
pub const ROWS: usize = 200;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; frame-ancestors 'none'";

pub fn page(title: impl Display, trail: Markup, stale: bool, content: Markup) -> Response {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · allot" }
                link rel="icon" href="data:,";
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                header { nav { a.brand href="/" { "allot" } (trail) } a href="/docs" { "API" } }
                main {
                    @if stale { p.warning { "This server cannot tell whether a newer version exists. This is what it last knew." } }
                    (content)
                }
            }
        }
    };
    (
        [(CONTENT_SECURITY_POLICY, POLICY), (X_CONTENT_TYPE_OPTIONS, "nosniff")],
        Html(page.into_string()),
    )
        .into_response()
}

/// Makes links within one pool that stay at the version being looked at.
#[derive(Clone, Copy)]
pub struct Links<'a> {
    pub pool: &'a PoolName,
    pub at: At,
}

impl Links<'_> {
    pub fn pool(self) -> String {
        format!("/pools/{}{}", self.pool, self.query("", ""))
    }

    pub fn history(self) -> String {
        format!("/pools/{}/history", self.pool)
    }

    pub fn consumer(self, id: &Id) -> Markup {
        html! { a href={ "/pools/" (self.pool) "/consumers/" (encoded(id.as_str())) (self.query("", "")) } { (id) } }
    }

    pub fn producer(self, id: &Id) -> Markup {
        html! { a href={ "/pools/" (self.pool) (self.query("producer", id.as_str())) } { (id) } }
    }

    /// A producer's consumers. Those that `other` lacks are marked.
    pub fn list(self, assignment: &Assignment, other: Option<&Assignment>) -> Markup {
        let is_alone =
            |id: &Id| other.is_some_and(|other| other.consumers().all(|member| member != id));
        html! {
            ol.list {
                @for (id, address) in assignment.consumers().zip(assignment.addresses()) {
                    li.differs[is_alone(id)] { (self.consumer(id)) @if address != id { " " small { (address) } } }
                }
            }
        }
    }

    pub fn trail(self, last: Option<&dyn Display>) -> Markup {
        html! { a href=(self.pool()) { (self.pool) } @if let Some(last) = last { span { (last) } } }
    }

    /// The rows of page `number`, and links to the pages beside it.
    pub fn paged<T>(self, rows: &[T], number: Option<i64>) -> (&[T], Markup) {
        let pages = rows.len().div_ceil(ROWS).max(1);
        let number = number
            .map_or(1, |number| usize::try_from(number).unwrap_or(usize::MAX))
            .clamp(1, pages);
        let link = |number: usize, text: &str| html! { a href=(self.query("page", &number.to_string())) { (text) } };
        let pager = html! {
            @if pages > 1 {
                nav.pager {
                    @if number > 1 { (link(1, "First")) (link(number - 1, "Previous")) }
                    span { "Page " (number) " of " (pages) }
                    @if number < pages { (link(number + 1, "Next")) (link(pages, "Last")) }
                }
            }
        };
        (rows.chunks(ROWS).nth(number - 1).unwrap_or_default(), pager)
    }

    fn query(self, name: &str, value: &str) -> String {
        let version = if let At::Pinned(version) = self.at {
            Some(format!("version={version}"))
        } else {
            None
        };
        let pairs: Vec<_> = version
            .into_iter()
            .chain((!name.is_empty()).then(|| format!("{name}={}", encoded(value))))
            .collect();
        if pairs.is_empty() { String::new() } else { format!("?{}", pairs.join("&")) }
    }
}

fn encoded(text: &str) -> impl Display {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, RESERVED)
}

pub fn facts(facts: &[(&str, &dyn Display)]) -> Markup {
    html! { dl.facts { @for (name, value) in facts { div { dt { (name) } dd { (value) } } } } }
}

/// A count as a bar, with a tick at its share. The whole width stands for `scale`.
pub fn bar(count: u32, share: f64, scale: f64) -> Markup {
    let percent = |value: f64| format!("{:.1}%", 100.0 * value / scale.max(1.0));
    let count = f64::from(count);
    html! {
        div.gauge.over[count > share.ceil()].under[count < share.floor()] {
            div.track { i style={ "width:" (percent(count)) } {} b style={ "left:" (percent(share)) } {} }
            span { (count) small { " / " (tenths(share)) } }
        }
    }
}

pub fn tenths(number: f64) -> f64 {
    (number * 10.0).round() / 10.0
}
