//! The page of one consumer tells whether it is safe to switch off, where its producers would fail
//! over to, and who they are.

use axum::extract::State;
use axum::response::Response;
use maud::{Markup, html};

use super::shared::pager::{LONG_PAGE, SHORT_PAGE};
use super::shared::request::PageRequest;
use super::shared::view::PoolView;
use super::shared::widgets::{
    facts, in_natural_order, labels, sentence, table, tenths, utc, witnesses,
};
use crate::http::app::AppRef;
use crate::http::extract::path::{InPool, encoded};
use crate::http::respond::problem::Problem;
use crate::plan::{Assignment, Plan, Position, Report, heirs};
use crate::pool::{Consumer, Id, counted};
use crate::service::{At, Error, FleetView, Holders};

pub async fn show(
    State(app): State<AppRef>,
    InPool(pool, id): InPool<Id>,
    request: PageRequest,
) -> Result<Response, Problem> {
    let view = PoolView::open(app, request, &pool).await?;
    let fleet = view.fleet_view(app).await;
    app.render(view.snapshot.cost(), move |_| {
        let safety_verdict = fleet.as_ref().map(|fleet| safety_verdict(&view, fleet, &id)).transpose()?;
        let details = match view.snapshot.consumer(&id) {
            Ok(position) => details(&view, position)?,
            Err(error) if safety_verdict.is_none() && view.at == At::Latest => return Err(error.into()),
            Err(_) => html! { p { "This version of the pool does not have it." } },
        };
        let history = view.links().history(format_args!("consumer={}", encoded(id.as_str())));
        let down = fleet.iter().flat_map(FleetView::down_consumers).find(|it| it.consumer == id);
        let content = html! {
            @if let Some(down) = down {
                section.verdict { strong { (sentence(&down.in_words(utc))) } (witnesses(&down)) }
            }
            @if let Some(safety_verdict) = safety_verdict { (safety_verdict) }
            @else if view.at == At::Latest { p.warning { "Whether it is safe to switch off cannot be told now." } }
            nav.pager { a href=(history) { "Its changes" } }
            (details)
        };
        Ok(view.page(Some(&id), content))
    })
    .await
}

fn safety_verdict(view: &PoolView, fleet: &FleetView, id: &Id) -> Result<Markup, Error> {
    let (holders, links) = (Holders::of(fleet, id)?, view.links());
    let Holders { idle: is_idle, holders, silent, drained_until } = holders;
    let is_in_service = fleet.plan.document().consumer(id).is_some_and(Consumer::is_in_service);
    Ok(html! {
        section.verdict.healthy[is_idle && !is_in_service].plain[is_in_service] {
            @if is_idle && is_in_service {
                strong { "Nobody holds it," } " but new lists may name it."
            } @else if is_idle {
                strong { "It is safe to switch off." } " " (sentence(Holders::IDLE_MEANS))
            } @else {
                strong { "It is not safe to switch off." }
                @if !holders.is_empty() { " " (counted(holders.len(), "producer")) " may be using it." }
                @if fleet.plan.document().settings.answers_any_id() {
                    " Producers outside the roster get lists too, and allot cannot see what they use."
                } @else if holders.is_empty() { " The rollout is about to put it in lists." }
            }
            @if is_in_service { " Keep it out of the lists first, with " code { "allot drain " (links.pool) " " (id) " --wait" } "." }
        }
        @if !is_in_service && !holders.is_empty() {
            h2 { "Holders " small { "have not confirmed a list without it" } }
            (view.request.paged_names("holders", &in_natural_order(&holders), |id| links.producer(id)))
        }
        @if !is_in_service && !silent.is_empty() {
            h2 { "Silent " small { "left the roster without confirming, and are taken to be gone" } }
            (view.request.paged_names("silent", &in_natural_order(&silent), |id| links.producer(id)))
        }
        @if let Some(time) = drained_until {
            p.warning { "It is drained, and still will be if it comes back before " (utc(&time)) "." }
        }
    })
}

fn details(view: &PoolView, position: Position) -> Result<Markup, Error> {
    let (links, plan, report) = (view.links(), view.snapshot.plan()?, view.snapshot.report()?);
    let row = &report.consumers[plan.consumer_id(position)];
    let producers =
        in_natural_order(view.snapshot.holders(position)?.map(|(producer, _)| producer));
    let show = |producers: &[&Id]| {
        let lists = producers.iter().filter_map(|id| Some((id, Assignment::of(plan, id)?)));
        let rows = html! {
            @for (id, list) in lists { tr { td { (links.producer(id)) } td { (links.list(&(&list).into())) } } }
        };
        table("stacked", &["Producer", "Consumers, primary first"], rows)
    };
    Ok(html! {
        (facts(&[
            ("Address", &plan.address(position)),
            ("Zone", &row.zone.as_ref().map_or("none", |zone| zone.as_str())),
            ("Weight", &row.weight),
            ("Load / share", &format!("{} / {}", tenths(row.carries()), tenths(row.share))),
            ("Primaries / share", &format!("{} / {}", tenths(row.leads()), tenths(row.primary_share))),
        ]))
        @if !row.labels.is_empty() { p { "Labels:" (labels(&row.labels)) } }
        @if row.leaving { p.warning { "It is leaving the pool." } }
        @if row.drained { p.warning { "It is drained." } }
        @if row.down && view.at != At::Latest { p.warning { "It is out for being down." } }
        h2 { "If it dies" }
        (failover(view, plan, report, &heirs(plan, position, view.snapshot.holders(position)?)))
        @if !producers.is_empty() {
            h2 { "Producers" }
            (view.request.paged("page", LONG_PAGE, &producers, show))
        }
    })
}

fn failover(view: &PoolView, plan: &Plan, report: &Report, heirs: &[(&Id, usize)]) -> Markup {
    let settings = plan.document().settings;
    let show = |heirs: &[(&Id, usize)]| {
        let rows = html! {
            @for &(heir, count) in heirs {
                @let before = report.consumers[heir].primaries as usize;
                tr { td { (view.links().consumer(heir)) } td { (count) } td { (before) } td { (before + count) } }
            }
        };
        table("", &["Second choice", "Takes over", "Primaries before", "After"], rows)
    };
    html! {
        @if settings.answers_any_id() {
            p.warning { "It may be the primary of any number of producers outside the roster. Those fail over too, and are not counted here." }
        }
        @if settings.fanout == 1 {
            p { "With a fanout of 1, its producers have nowhere to go." }
        } @else if heirs.is_empty() {
            p { "No list in the roster starts with it." }
        } @else {
            (view.request.paged("heirs", SHORT_PAGE, heirs, show))
        }
    }
}
