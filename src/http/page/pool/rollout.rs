//! The part of a pool's page that shows how far its rollout is, and who holds it up.

use maud::{Markup, html};

use crate::http::page::shared::pager::SHORT_PAGE;
use crate::http::page::shared::view::PoolView;
use crate::http::page::shared::widgets::{in_natural_order, table};
use crate::plan::Plan;
use crate::plan::pacing::RolloutState;
use crate::pool::{Id, counted};
use crate::service::RolloutStatus;

/// Without a `status`, it shows only what the plan itself tells.
pub fn section(view: &PoolView, plan: &Plan, status: Option<&RolloutStatus>) -> Markup {
    html! {
        @if let Some(status @ RolloutStatus { state, remaining, changed, writes, .. }) = status {
            h2 { "Rollout " small { (state) } }
            @match changed {
                Some(changed) => p {
                    progress value=(changed) max=(changed + remaining) {} " "
                    (changed) " of " (counted(changed + remaining, "list")) " changed"
                },
                None => p { "It has " (counted(*remaining, "list")) " to go." },
            }
            (view.request.paged("writes", SHORT_PAGE, writes, |writes| html! {
                @for write in writes { div { "For " (view.links().cause(write)) } }
            }))
            @if *state == RolloutState::Paused {
                p {
                    "It goes on after " code { "allot rollout " (view.snapshot.pool) " resume" }
                    @if !status.waiting_for.is_empty() { ", which skips the producers below" } "."
                }
            }
            (blockers(view, status))
        } @else if plan.remaining() > 0 {
            h2 { "Rollout" @if plan.rollout().timing.is_paused { " " small { "paused" } } }
            p { "In this version it has " (counted(plan.remaining(), "list")) " to go." }
        }
    }
}

fn blockers(view: &PoolView, status: &RolloutStatus) -> Markup {
    let halting = [in_natural_order(status.failed.keys()), in_natural_order(&status.late)].concat();
    let row = |id: &Id| {
        html! {
            tr {
                td { (view.links().producer(id)) }
                td {
                    @match status.failed.get(id) {
                        Some(error) => { span.bad { "Failed" } ": " span.reason { (error) } },
                        None => { span.bad { "Late" } ": it has reported no error, and not confirmed its list" },
                    }
                }
            }
        }
    };
    let in_time = in_natural_order(status.in_time());
    html! {
        @if !halting.is_empty() {
            (view.request.paged("halting", SHORT_PAGE, &halting, |ids| {
                table("stacked", &["Halted by", "Why"], html! { @for id in ids { (row(id)) } })
            }))
        }
        @if !in_time.is_empty() {
            p { "It waits for these to confirm their lists. They have not failed, and still have time:" }
            (view.request.paged_names("blockers", &in_time, |id| view.links().producer(id)))
        }
    }
}
