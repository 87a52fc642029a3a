//! The page of one pool. Whatever is out of the ordinary comes first, and then a search, the busiest
//! consumers, the recent past, and each consumer's load against its share.

mod chart;
mod loads;
mod members;
mod rollout;
mod search;
mod verdict;
mod zones;

use axum::extract::State;
use axum::response::Response;
use maud::{Markup, html};

use self::loads::Loads;
use crate::http::app::AppRef;
use crate::http::extract::path::InPool;
use crate::http::page::shared::request::PageRequest;
use crate::http::page::shared::view::PoolView;
use crate::http::page::shared::widgets::{facts, sentence, utc};
use crate::http::respond::problem::Problem;
use crate::plan::{Plan, Report, Verdict};
use crate::pool::counted;
use crate::service::{At, Status};

pub async fn show(
    State(app): State<AppRef>,
    InPool(pool, ()): InPool,
    request: PageRequest,
) -> Result<Response, Problem> {
    let (view, timelines) = (PoolView::open(app, request, &pool).await?, app.inspector.timelines);
    let status = if view.is_live() { app.inspector.status(&pool).await.ok() } else { None };
    let (out_without_status, trend) = match status {
        Some(_) => {
            let now = app.inspector.check_in_log.clock.now();
            (Vec::new(), timelines.trend(&view.snapshot, now - chart::past(&view)..now).await.ok())
        }
        None => (timelines.out(&view.snapshot, Vec::new()).await.unwrap_or_default(), None),
    };
    let past = if search::is_asked_for(&view) { view.timeline(app).await } else { None };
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
        let loads = Loads::new(&view, report);
        let search = search::section(&view, plan, past.as_deref());
        let content = html! {
            (verdict::section(&view, plan, &verdict, status.is_some()))
            @if search::is_asked_for(&view) { (search) }
            @if let Some(status) = status { (restore(&view, status)) (members::producers(&view, status)) }
            (rollout::section(&view, plan, status.and_then(|status| status.rollout.as_ref())))
            @if let Some(status) = status { (members::down(&view, status)) }
            (members::out(&view, status.map_or(&out_without_status, |status| &status.out), status.is_some()))
            (verdict::notes(&view, &verdict))
            @if !search::is_asked_for(&view) { (search) }
            (loads.busiest())
            @if let Some(trend) = &trend { (chart::section(&view, trend.as_ref())) }
            @if plan.roster().len() > 0 { (loads.furthest_from_share()) }
            (summary(plan, report, &verdict))
            (zones::traffic(&view, plan, report.unit()))
            (loads.all())
        };
        Ok(view.page(None, content))
    })
    .await
}

fn restore(view: &PoolView, status: &Status) -> Markup {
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
            ("Pile-up", &counted(report.pileup, "producer")),
        ]))
        p.quiet { "The pile-up is the most producers that fail over from one consumer to the same next one." }
        @if settings.answers_any_id() {
            p.warning { "This pool also answers producers that are not in its roster. Nothing here counts those." }
        }
        @for warning in warnings { p.warning { (sentence(&warning.detail)) } }
    }
}
