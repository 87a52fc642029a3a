//! The small parts that several pages use.

use std::fmt::Display;

use maud::{Markup, html};

use crate::pool::{Id, natural_key};

/// A message of the API, with what it has in backticks as code.
pub fn prose(text: &str) -> Markup {
    html! {
        @for (index, piece) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (piece) } } @else { (piece) }
        }
    }
}

/// The same, as a sentence.
pub fn sentence(text: &str) -> Markup {
    let (first, rest) = text.split_at_checked(1).unwrap_or(("", text));
    let stop = if rest.ends_with(['.', '?']) { "" } else { "." };
    prose(&format!("{}{rest}{stop}", first.to_uppercase()))
}

pub fn facts(facts: &[(&str, &dyn Display)]) -> Markup {
    html! { dl.facts { @for (name, value) in facts { div { dt { (name) } dd { (value) } } } } }
}

/// A table that scrolls by itself if its names are too long for the screen. On a narrow one, the
/// kind `stacked` puts a row's cells below one another.
pub fn table(kind: &str, header: &[&str], rows: Markup) -> Markup {
    html! {
        div.scroll { table class=(kind) { thead { tr { @for title in header { th { (title) } } } } tbody { (rows) } } }
    }
}

/// A stored time, for people.
pub fn utc(time: &str) -> String {
    format!("{:.19} UTC", time.replace('T', " "))
}

pub fn tenths(number: f64) -> f64 {
    (number * 10.0).round() / 10.0
}

pub fn in_natural_order<'a>(ids: impl IntoIterator<Item = &'a Id>) -> Vec<&'a Id> {
    let mut ids = Vec::from_iter(ids);
    ids.sort_by_cached_key(|id| natural_key(id.as_str()));
    ids
}
