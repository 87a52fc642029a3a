//! The top of a pool's page, which says whether all is well.

use maud::{Markup, html};

use crate::http::page::shared::view::PoolView;
use crate::http::page::shared::widgets::{sentence, sentence_with_links};
use crate::plan::{Plan, Trouble, Verdict};
use crate::pool::{Id, counted};
use crate::service::At;

/// Shows the verdict. Unless it `knows_the_fleet`, check-ins had no part in it, so it speaks only
/// of the lists.
pub fn section(view: &PoolView, plan: &Plan, verdict: &Verdict, knows_the_fleet: bool) -> Markup {
    let is_paused = plan.rollout().timing.is_paused && plan.remaining() > 0;
    let is_settled = plan.remaining() == 0 && !plan.has_stand_ins();
    let is_green = verdict.healthy && !is_paused && (knows_the_fleet || is_settled);
    let problems = counted(verdict.problems.len(), "problem");
    html! {
        section.verdict.healthy[is_green].notice[verdict.healthy && !is_green] {
            @if !verdict.healthy {
                strong { @if view.at == At::Latest { "This pool has " } @else { "This version has " } (problems) "." }
                (troubles(view, &verdict.problems))
            } @else if knows_the_fleet {
                strong { "This pool is healthy" @if is_paused { ", but its rollout is paused" } "." }
                " " (about_the_loads(plan, verdict))
            } @else {
                strong { (about_the_loads(plan, verdict)) }
                @if view.at == At::Latest { " What producers run cannot be told now." }
            }
        }
    }
}

pub fn notes(view: &PoolView, verdict: &Verdict) -> Markup {
    html! {
        @if !verdict.notes.is_empty() {
            section.verdict.plain { strong { "Its members cannot be loaded evenly." } (troubles(view, &verdict.notes)) }
        }
    }
}

/// Describes the loads of a plan that has no problem.
fn about_the_loads(plan: &Plan, verdict: &Verdict) -> &'static str {
    if plan.has_stand_ins() {
        "The loads are uneven on purpose, because stand-ins have the places of consumers that were taken out urgently."
    } else if plan.remaining() > 0 {
        "The loads are those of the middle of a rollout, and meet the shares only at its end."
    } else if !verdict.notes.is_empty() {
        "No rebalance is needed."
    } else if plan.document().settings.tolerance.is_some() {
        "Each consumer is within the tolerance of its share."
    } else {
        "Each consumer is close to its share."
    }
}

fn troubles(view: &PoolView, troubles: &[Trouble]) -> Markup {
    // A name that both a producer and a consumer have gets no link, since it could mean either.
    let link = |name: &str| {
        let id: Id = name.parse().ok()?;
        match (view.snapshot.is_in_roster(&id), view.snapshot.has_consumer(&id)) {
            (true, false) => Some(view.links().producer(&id)),
            (false, true) => Some(view.links().consumer(&id)),
            _ => None,
        }
    };
    html! {
        ul { @for it in troubles { li { (sentence_with_links(&it.detail, link)) " " span.cure { (sentence(&it.cure)) } } } }
    }
}
