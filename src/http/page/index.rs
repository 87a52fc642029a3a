//! The front page lists the pools, with those that have a problem first, and then those in which
//! anything is out of the ordinary.

use axum::extract::State;
use axum::response::Response;
use maud::{Markup, html};

use super::shared::links::Links;
use super::shared::pager::LONG_PAGE;
use super::shared::request::PageRequest;
use super::shared::view::stale_notice;
use super::shared::widgets::table;
use crate::http::app::AppRef;
use crate::http::auth::caller::Caller;
use crate::http::respond::problem::Problem;
use crate::plan::Verdict;
use crate::service::{At, HeldPool};

pub async fn show(
    State(app): State<AppRef>,
    request: PageRequest,
    caller: Caller,
) -> Result<Response, Problem> {
    let mut pools = app.pools.held_pools();
    pools.retain(|held| caller.sees(&held.pool));
    app.inspector.review(&pools).await;
    let stale =
        app.pools.is_database_away() || pools.iter().any(|it| it.stale && it.fault.is_none());
    app.render(HeldPool::cost_of_judging(&pools), move |_| {
        let row = |held| Row { held, verdict: app.inspector.verdict(held), circumstances: app.inspector.circumstances(held).in_words() };
        let mut rows = Vec::from_iter(pools.iter().map(row));
        rows.sort_by_key(|row| (row.verdict.healthy, row.circumstances.is_empty()));
        let content = html! {
            @if stale { (stale_notice()) }
            h1 { "Pools" }
            @if rows.is_empty() && caller.has_token() {
                p { "There are no pools that this token may see." }
            } @else if rows.is_empty() {
                p { "There are no pools yet. Publish one with " code { "allot apply POOL FILE" } "." }
            } @else {
                (request.paged("page", LONG_PAGE, &rows, |rows| table(
                    "pools",
                    &["Pool", "Health", "Version", "Producers", "Consumers"],
                    html! { @for row in rows { (row.show(&request)) } },
                )))
            }
        };
        Ok(request.page("Pools", html! {}, content))
    })
    .await
}

struct Row<'a> {
    held: &'a HeldPool,
    verdict: Verdict,
    circumstances: Vec<String>,
}

impl Row<'_> {
    fn show(&self, request: &PageRequest) -> Markup {
        let Self { held: HeldPool { pool, snapshot, fault, stale, .. }, verdict, circumstances } =
            self;
        let links = Links { root: &request.root, pool, at: At::Latest };
        let plan = snapshot.as_ref().and_then(|snapshot| snapshot.plan().ok());
        html! {
            tr {
                td { a.name href=(links.pool()) { (pool) } }
                td {
                    @for problem in &verdict.problems { div.bad { (problem.code.replace('_', " ")) } }
                    @if verdict.healthy && plan.is_some() && *stale { span.quiet { "no problem known" } }
                    @else if verdict.healthy && plan.is_some() { span.good { "healthy" } }
                    @else if verdict.healthy && snapshot.is_some() { span.quiet { "retired" } }
                    @else if verdict.healthy { span.quiet { "loading" } }
                    @for circumstance in circumstances { " " mark { (circumstance) } }
                }
                td {
                    @if let Some(snapshot) = snapshot {
                        a href=(links.history("")) { (snapshot.version()) }
                        @if fault.is_some() { " " small { "is the last that can be read" } }
                    }
                }
                td { @if let Some(plan) = plan { a href=(links.producers("")) { (plan.roster().len()) } } }
                td { @if let Some(plan) = plan { (plan.document().consumers.len()) } }
            }
        }
    }
}
