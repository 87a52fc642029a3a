//! The parts of a pool's page that show its verdict, who is down, its rollout, and what its
//! producers run.

use itertools::Itertools;
use maud::{Markup, html};

use crate::http::page::shared::pager::SHORT_PAGE;
use crate::http::page::shared::view::PoolView;
use crate::http::page::shared::widgets::{in_natural_order, sentence, table, utc, witnesses};
use crate::plan::pacing::RolloutState;
use crate::plan::{Plan, Trouble, Verdict};
use crate::pool::counted;
use crate::service::{At, DownConsumer, Status};

/// Shows the verdict. If there is no `status`, check-ins had no part in that verdict, so it speaks
/// only of the lists.
pub fn verdict(view: &PoolView, verdict: &Verdict, status: Option<&Status>) -> Markup {
    html! {
        section.verdict.healthy[verdict.healthy] {
            @if !verdict.healthy {
                strong { "This pool has " (counted(verdict.problems.len(), "problem")) "." }
                (troubles(&verdict.problems))
            } @else if view.snapshot.plan().is_ok_and(|plan| plan.has_stand_ins()) {
                @if status.is_some() { strong { "This pool is healthy." } " " }
                "Its loads are uneven on purpose, because stand-ins have the places of consumers that were taken out urgently."
            } @else if !verdict.notes.is_empty() {
                @if status.is_some() { strong { "This pool is healthy." } " " }
                "No rebalance is needed."
            } @else if view.at != At::Latest {
                strong { "The lists of this version were even." }
            } @else if status.is_none() {
                strong { "The lists are even." } " What producers run cannot be told now."
            } @else if status.is_some_and(|status| status.rollout.is_some()) {
                strong { "This pool is healthy." } " Its loads will be even once the rollout has ended."
            } @else {
                strong { "This pool is healthy." } " Each consumer is close to its share."
            }
        }
        @if !verdict.notes.is_empty() {
            section.verdict.plain { strong { "Its members cannot be loaded evenly." } (troubles(&verdict.notes)) }
        }
    }
}

fn troubles(troubles: &[Trouble]) -> Markup {
    html! {
        ul { @for it in troubles { li { (sentence(&it.detail)) " " span.cure { (sentence(&it.cure)) } } } }
    }
}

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

pub fn restore(view: &PoolView, status: &Status) -> Markup {
    html! {
        @if let Some(restored) = &status.restored {
            p {
                "At " (utc(&restored.time)) " it was "
                a href=(view.links().generation(restored.version)) { "restored" }
                " to version " (restored.to_version) ", of " (utc(&restored.to_time)) "."
            }
        }
    }
}

pub fn rollout(view: &PoolView, plan: &Plan, status: Option<&Status>) -> Markup {
    let (done, total) = plan.rollout().progress();
    let status = status.and_then(|status| status.rollout.as_ref());
    html! {
        @if done < total {
            h2 { "Rollout" @if let Some(status) = status { " " small { (status.state) } } }
            p { progress value=(done) max=(total) {} " " (done) " of " (counted(total, "list")) " changed" }
            @if let Some(status) = status {
                @if status.state == RolloutState::Paused {
                    p { "It goes on after " code { "allot rollout " (view.snapshot.pool) " resume" } "." }
                }
                @if !status.waiting_for.is_empty() {
                    p { "It waits for these to confirm their lists:" }
                    (view.request.paged_names("blockers", &in_natural_order(&status.waiting_for), |id| view.links().producer(id)))
                }
            }
        }
    }
}

pub fn producers(view: &PoolView, status: &Status) -> Markup {
    let states = status.producers.by_state().into_iter().filter(|&(_, count)| count > 0);
    html! {
        @if !status.producers.is_silent() {
            nav.pager {
                span { "By their check-ins, producers are:" }
                @for (state, count) in states {
                    a href=(view.links().to("/producers", format_args!("state={state}"))) { (count) " " (state) }
                }
            }
        }
        @if status.overdue > 0 {
            p.warning { (counted(status.overdue, "enrolled producer")) " stayed silent for longer than the lease." }
        }
    }
}
