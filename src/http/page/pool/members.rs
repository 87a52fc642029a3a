//! The parts of a pool's page that show which consumers are out, and what its producers run.

use itertools::Itertools;
use maud::{Markup, html};

use crate::http::page::shared::pager::SHORT_PAGE;
use crate::http::page::shared::view::PoolView;
use crate::http::page::shared::widgets::{sentence, table, taken_out, utc, witnesses};
use crate::pool::{OutState, counted};
use crate::service::{DownConsumer, OutGroup, Status};

pub fn down(view: &PoolView, status: &Status) -> Markup {
    let show = |consumers: &[DownConsumer]| {
        let rows = html! {
            @for down in consumers {
                tr {
                    td { (view.links().consumer(&down.consumer)) }
                    td { (sentence(&down.in_words(utc))) }
                    td { (witnesses(down)) }
                }
            }
        };
        table("stacked", &["Consumer", "State", "Seen by"], rows)
    };
    html! {
        @if !status.down.is_empty() {
            h2 { "Down" }
            (view.request.paged("down", SHORT_PAGE, &status.down, show))
        }
        @if !status.reporters.is_empty() {
            p.quiet { "Reporters: " (status.reporters.iter().join(", ")) "." }
        }
    }
}

/// Leaves out the consumers that are down if the page `shows_down` in a section of their own.
pub fn out(view: &PoolView, groups: &[OutGroup], shows_down: bool) -> Markup {
    let groups =
        Vec::from_iter(groups.iter().filter(|it| !shows_down || it.state != OutState::Down));
    let links = view.links();
    html! {
        @if !groups.is_empty() {
            h2 { "Out " small { (counted(groups.iter().map(|it| it.consumers.len()).sum(), "consumer")) } }
            (view.request.paged("out", SHORT_PAGE, &groups, |groups| html! {
                @for group in groups { p.entry { (links.some_consumers(&group.consumers)) " – " (taken_out(links, group)) } }
            }))
        }
    }
}

pub fn producers(view: &PoolView, status: &Status) -> Markup {
    let states = status.producers.by_state().into_iter().filter(|&(_, count)| count > 0);
    html! {
        @if let Some(cure) = &status.overdue_cure {
            p.warning {
                (counted(status.overdue, "enrolled producer")) " stayed silent for longer than the lease. " (sentence(cure))
            }
        }
        @if !status.producers.is_silent() {
            nav.pager {
                span { "By their check-ins, producers are:" }
                @for (state, count) in states {
                    a href=(view.links().producers(format_args!("state={state}"))) { (count) " " (state) }
                }
            }
        }
    }
}
