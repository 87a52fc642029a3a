//! The page of one pool, with its health, a search, and each consumer's load against its share.

mod health;
mod loads;
mod search;

use axum::extract::State;
use axum::response::Response;
use maud::{Markup, html};

use self::loads::Loads;
use crate::http::app::AppRef;
use crate::http::extract::path::InPool;
use crate::http::page::shared::request::PageRequest;
use crate::http::page::shared::view::PoolView;
use crate::http::page::shared::widgets::{facts, sentence};
use crate::http::respond::problem::Problem;
use crate::plan::{Plan, Report, Verdict};
use crate::service::At;

pub async fn show(
    State(app): State<AppRef>,
    InPool(pool, ()): InPool,
    request: PageRequest,
) -> Result<Response, Problem> {
    let view = PoolView::open(app, request, &pool).await?;
    let status = if view.is_live() { app.inspector.status(&pool).await.ok() } else { None };
    app.render(view.snapshot.cost(), move |_| {
        let (Ok(plan), Ok(report)) = (view.snapshot.plan(), view.snapshot.report()) else {
            return Ok(view.page(None, html! { p { "The pool was retired in this version." } }));
        };
        let status = status.as_deref();
        let verdict = match (status, view.at) {
            (Some(status), _) => status.verdict.clone(),
            (None, At::Latest) => app.inspector.verdict(&view.held),
            (None, At::Pinned(_)) => view.snapshot.judgement().verdict_with([]),
        };
        let loads = Loads::new(&view, plan, report);
        let content = html! {
            (health::verdict(&view, &verdict, status))
            @if let Some(status) = status { (health::down(&view, status)) }
            (search::section(&view, plan))
            (loads.furthest_from_share())
            (health::rollout(&view, plan, status))
            @if let Some(status) = status { (health::producers(&view, status)) (health::restore(&view, status)) }
            (summary(plan, report, &verdict))
            (loads.traffic())
            (loads.all())
        };
        Ok(view.page(None, content))
    })
    .await
}

fn summary(plan: &Plan, report: &Report, verdict: &Verdict) -> Markup {
    let settings = plan.document().settings;
    let is_noted = |code: &String| verdict.notes.iter().any(|note| note.code == *code);
    let warnings = report.warnings.iter().filter(|warning| !is_noted(&warning.code));
    html! {
        (facts(&[
            ("Producers", &plan.roster().len()),
            ("Consumers", &report.consumers.len()),
            ("Fanout", &settings.fanout),
            ("Strategy", &settings.strategy),
            ("Rebalance", &settings.rebalance),
            ("Pile-up", &report.pileup),
        ]))
        p.quiet { "The pile-up is the most producers that fail over from one consumer to the same next one." }
        @if settings.answers_any_id() {
            p.warning { "This pool also answers producers that are not in its roster. Nothing here counts those." }
        }
        @for warning in warnings { p.warning { (sentence(&warning.detail)) } }
    }
}
