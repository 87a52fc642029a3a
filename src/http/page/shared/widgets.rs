//! Small pieces of markup and formatting that several pages use.

use std::fmt::Display;

use maud::{Markup, html};

use crate::pool::{Id, Labels, natural_key};
use crate::service::DownConsumer;

/// Shows a message of the API, with whatever it has in backticks set as code.
pub fn prose(text: &str) -> Markup {
    html! {
        @for (index, piece) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (piece) } } @else { (piece) }
        }
    }
}

/// Shows a message as [`prose`] does, but with a capital letter and a full stop.
pub fn sentence(text: &str) -> Markup {
    let (first, rest) = text.split_at_checked(1).unwrap_or(("", text));
    let stop = if rest.ends_with(['.', '?']) { "" } else { "." };
    prose(&format!("{}{rest}{stop}", first.to_uppercase()))
}

pub fn facts(facts: &[(&str, &dyn Display)]) -> Markup {
    html! { dl.facts { @for (name, value) in facts { div { dt { (name) } dd { (value) } } } } }
}

pub fn labels(labels: &Labels) -> Markup {
    html! { @for label in labels.iter() { " " small.name { bdi { (label) } } } }
}

/// Makes a table that scrolls by itself if its names are too long for the screen. On a narrow
/// screen, the class `stacked` puts the cells of a row below one another.
pub fn table(class: &str, header: &[&str], rows: Markup) -> Markup {
    html! {
        div.scroll { table class=(class) { thead { tr { @for title in header { th { (title) } } } } tbody { (rows) } } }
    }
}

/// Shows who saw a consumer down, and what each saw.
pub fn witnesses(down: &DownConsumer) -> Markup {
    html! { @for (reporter, symptom) in &down.reports { div { code { (reporter) } ": " (symptom) } } }
}

/// Formats an RFC 3339 time in UTC for people, to the second.
pub fn utc(time: &str) -> String {
    format!("{:.19} UTC", time.replace('T', " "))
}

/// Rounds a number to one decimal place.
pub fn tenths(number: f64) -> f64 {
    (number * 10.0).round() / 10.0
}

pub fn in_natural_order<'a>(ids: impl IntoIterator<Item = &'a Id>) -> Vec<&'a Id> {
    let mut ids = Vec::from_iter(ids);
    ids.sort_by_cached_key(|id| natural_key(id.as_str()));
    ids
}
