//! Small pieces of markup and formatting that several pages use.

use std::fmt::Display;

use maud::{Markup, html};

use super::links::Links;
use crate::pool::{Id, Labels, natural_key};
use crate::service::{DownConsumer, OutGroup};

/// Shows a message of the API, with whatever it has in backticks set as code.
pub fn prose(text: &str) -> Markup {
    prose_with_links(text, |_| None)
}

fn prose_with_links(text: &str, link: impl Fn(&str) -> Option<Markup>) -> Markup {
    html! {
        @for (index, piece) in text.split('`').enumerate() {
            @if index % 2 == 0 { (piece) } @else { (link(piece).unwrap_or_else(|| html! { code { (piece) } })) }
        }
    }
}

/// Shows a message as [`prose`] does, but with a capital letter and a full stop.
pub fn sentence(text: &str) -> Markup {
    sentence_with_links(text, |_| None)
}

/// Shows a [`sentence`] in which each name in backticks becomes its `link`, if it has one.
pub fn sentence_with_links(text: &str, link: impl Fn(&str) -> Option<Markup>) -> Markup {
    let (first, rest) = text.split_at_checked(1).unwrap_or(("", text));
    let stop = if rest.ends_with(['.', '?']) { "" } else { "." };
    prose_with_links(&format!("{}{rest}{stop}", first.to_uppercase()), link)
}

pub fn facts(facts: &[(&str, &dyn Display)]) -> Markup {
    html! { dl.facts { @for (name, value) in facts { div { dt { (name) } dd { (value) } } } } }
}

pub fn labels(labels: &Labels) -> Markup {
    html! { @for label in labels.iter() { " " small.name { bdi { (label) } } } }
}

/// Makes a table. On a narrow screen, the class `stacked` puts the cells of a row below one another.
pub fn table(class: &str, header: &[&str], rows: Markup) -> Markup {
    html! {
        div.scroll { table class=(class) { thead { tr { @for title in header { th { (title) } } } } tbody { (rows) } } }
    }
}

/// Shows who saw a consumer down, and what each saw.
pub fn witnesses(down: &DownConsumer) -> Markup {
    html! { @for (reporter, symptom) in &down.reports { div { code { (reporter) } ": " (symptom) } } }
}

/// Says who took some consumers out, when and why, with a link to that write.
pub fn taken_out(links: Links, group: &OutGroup) -> Markup {
    html! {
        (group.in_words(utc))
        @if let Some(cause) = &group.by { ", in " a href=(links.generation(cause.version)) { "version " (cause.version) } }
        @if let Some(reason) = group.reason() { ": " span.reason { (reason) } }
    }
}

/// Formats an RFC 3339 time in UTC for people, to the second.
pub fn utc(time: &str) -> String {
    format!("{:.19} UTC", time.replace('T', " "))
}

/// Rounds an amount to one decimal place, or to three if it is below 1, as a small weight is.
pub fn rounded(amount: f64) -> f64 {
    let scale = if amount < 1.0 { 1000.0 } else { 10.0 };
    (amount * scale).round() / scale
}

pub fn in_natural_order<'a>(ids: impl IntoIterator<Item = &'a Id>) -> Vec<&'a Id> {
    let mut ids = Vec::from_iter(ids);
    ids.sort_by_cached_key(|id| natural_key(id.as_str()));
    ids
}
