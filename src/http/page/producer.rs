//! The page of one producer, with its list, what it runs and its history; and the page that lists a
//! pool's producers, or those in one state.

use axum::extract::State;
use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;
use utoipa::IntoParams;

use super::history;
use super::shared::links::Links;
use super::shared::pager::{LONG_PAGE, SHORT_PAGE};
use super::shared::request::PageRequest;
use super::shared::view::PoolView;
use super::shared::widgets::{facts, in_natural_order, labels, table, utc};
use crate::http::app::AppRef;
use crate::http::extract::path::{InPool, encoded};
use crate::http::extract::query_values::{Number, StateFilter};
use crate::http::respond::problem::Problem;
use crate::plan::Plan;
use crate::pool::{Address, Id, Zone, counted};
use crate::service::{At, Excerpt, FleetView, ProducerState, Question, Search};
use crate::store::{Selection, rfc_3339};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Parameters {
    #[param(inline)]
    before: Option<Number>,
    #[param(inline)]
    state: Option<StateFilter>,
}

pub async fn show(
    State(app): State<AppRef>,
    InPool(pool, id): InPool<Id>,
    request: PageRequest,
) -> Result<Response, Problem> {
    let before = request.parameters::<Parameters>()?.before.map(Number::get);
    let view = PoolView::open(app, request, &pool).await?;
    let fleet = view.fleet_view(app, Question::Producers).await;
    let selection = Selection { producer: Some(id.clone()), ..Selection::default() };
    let search = Search { at: view.at, before, selection, limit: SHORT_PAGE, ..Search::default() };
    let changes = match view.held.stale {
        true => None,
        false => app.inspector.timelines.search(&pool, search).await.ok(),
    };
    app.render(changes.as_ref().map(Excerpt::cost).unwrap_or_default(), move |_| {
        let (links, is_in_roster) = (view.links(), view.snapshot.is_in_roster(&id));
        let has_past = before.is_some() || changes.as_ref().is_some_and(|it| !it.is_empty());
        let list = match view.snapshot.assignment(&id) {
            Err(error) if !has_past && view.at == At::Latest && !view.held.stale => return Err(error.into()),
            list => list.ok(),
        };
        let content = html! {
            @if let Some(fleet) = &fleet {
                @if is_in_roster { (check_in_summary(fleet, &id)) } @else { p { (last_check_in(fleet, &id)) } }
            }
            @match list {
                Some(list) => {
                    @if is_in_roster { (description(list.plan, &id, links)) }
                    @else { p.warning { "It is not in the roster. If it asks, it gets this hashed list." } }
                    h2 { "Consumers, primary first" }
                    (links.list(&(&list).into()))
                    @if let Some(pending) = list.plan.rollout().pending.get(&id) {
                        p { "The rollout will change it to:" }
                        ol.list { @for consumer in pending.list.iter() { li { (links.consumer(consumer)) } } }
                        @if let Some(FleetView { plan, timeline, .. }) = fleet.as_deref() {
                            @for write in timeline.rollouts.behind_pending(plan, &id) {
                                @if let Some(cause) = timeline.journal.cause(write) { p.entry { "For " (links.cause(cause)) } }
                            }
                        }
                    }
                }
                None => p { "It is not in the roster of this version." },
            }
            h2 { "Changes " small { a href=(links.history(format_args!("producer={}", encoded(id.as_str())))) { "filter them" } } }
            @match changes {
                Some(changes) => (history::rows(&view.request, links, changes)),
                None => p { "The history cannot be read now." },
            }
        };
        Ok(view.page(Some(&id), content))
    })
    .await
}

fn description(plan: &Plan, id: &Id, links: Links) -> Markup {
    let producer = plan.description(id);
    let weight = match plan.measured_weight(id) {
        Some(measured) => format!("{measured} as measured, {} as declared", producer.weight),
        None => producer.weight.to_string(),
    };
    html! {
        (facts(&[
            ("Source", &if plan.document().lists(id) { "listed" } else { "enrolled" }),
            ("Zone", &producer.zone.as_ref().map_or("none", Zone::as_str)),
            ("Weight", &weight),
            ("Address", &producer.address.as_ref().map_or("none", Address::as_str)),
        ]))
        @if !producer.labels.is_empty() { p { "Labels:" (labels(&producer.labels)) } }
        @if let Some(pin) = &producer.pin { p { "It is pinned to " (links.consumer(pin)) "." } }
    }
}

fn check_in_summary(fleet: &FleetView, id: &Id) -> Markup {
    let state = fleet.state_of(id);
    let summary = match state {
        ProducerState::Current => "It runs its list.",
        ProducerState::Behind => "It is behind: it runs an older list.",
        ProducerState::Failed => "It could not apply a list.",
        ProducerState::Unknown => "No check-in tells what it runs.",
    };
    html! {
        section.verdict.healthy[state == ProducerState::Current].plain[state == ProducerState::Unknown] {
            strong { (summary) } " " (last_check_in(fleet, id))
            @if let Some(check_in) = fleet.facts().last_check_in(id).filter(|_| state == ProducerState::Behind)
                && let Some(list) = fleet.timeline.lists.at(id, check_in.version)
            {
                ol.list { @for consumer in &list.consumers { li.name { (consumer) } } }
            }
        }
    }
}

fn last_check_in(fleet: &FleetView, id: &Id) -> Markup {
    html! {
        @if let Some(check_in) = fleet.facts().last_check_in(id) {
            "It checked in for version " (check_in.version) " at " (utc(&rfc_3339(check_in.at))) "."
            @if let Some(error) = &check_in.error { div.reason { (error) } }
        }
    }
}

pub async fn list(
    State(app): State<AppRef>,
    InPool(pool, ()): InPool,
    request: PageRequest,
) -> Result<Response, Problem> {
    let state = request.parameters::<Parameters>()?.state.map(|StateFilter(state)| state);
    let view = PoolView::open(app, request, &pool).await?;
    // Only a list by state cannot do without the check-ins.
    let fleet = match state {
        Some(_) if view.at == At::Latest => {
            Some(app.inspector.fleet_view(&pool, Question::Producers).await?)
        }
        _ => view.fleet_view(app, Question::Producers).await,
    };
    app.render(view.snapshot.cost(), move |_| {
        let (links, plan) = (view.links(), view.snapshot.plan().ok());
        let wanted = fleet.as_ref().zip(state);
        let roster = plan.into_iter().flat_map(|plan| plan.roster().iter());
        let ids = in_natural_order(roster.filter(|id| wanted.is_none_or(|(fleet, state)| fleet.state_of(id) == state)));
        let show = |ids: &[&Id]| {
            let rows = html! {
                @for id in ids {
                    tr {
                        td { (links.producer(id)) }
                        td { @if let Ok(list) = view.snapshot.assignment(id) { (links.list(&(&list).into())) } }
                        td { @if let Some(fleet) = &fleet { (fleet.state_of(id)) " " small { (last_check_in(fleet, id)) } } }
                    }
                }
            };
            table("stacked", &["Producer", "Consumers, primary first", if fleet.is_some() { "State" } else { "" }], rows)
        };
        let content = html! {
            p { (counted(ids.len(), "producer")) @if let Some((_, state)) = wanted { ", " (state) } }
            (view.request.paged("page", LONG_PAGE, &ids, show))
        };
        Ok(view.page(Some(&"Producers"), content))
    })
    .await
}
