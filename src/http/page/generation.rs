//! The page of one generation tells who made it, why, and all that it changed.

use axum::extract::State;
use axum::response::Response;
use maud::{Markup, html};

use super::history;
use super::shared::links::Links;
use super::shared::pager::{LONG_PAGE, SHORT_PAGE};
use super::shared::request::PageRequest;
use super::shared::view::version_notice;
use super::shared::widgets::{facts, in_natural_order, sentence, table, utc};
use crate::http::app::AppRef;
use crate::http::extract::path::InPool;
use crate::http::respond::problem::Problem;
use crate::plan::{Amendment, Amendments, Assignment, Changes, Plan};
use crate::pool::{Id, PoolName};
use crate::service::{At, Error, Excerpt, Progress, Search};
use crate::store::{PastList, Selection, Version};

pub async fn show(
    State(app): State<AppRef>,
    InPool(pool, at): InPool<At>,
    request: PageRequest,
) -> Result<Response, Problem> {
    let excerpt = app.inspector.timelines.generation(&pool, at).await?;
    let version = excerpt.version;
    let previous = app.pools.breaks(&pool).previous(version);
    let before = match app.pools.plan_at(&pool, previous).await {
        Err(Error::VersionPruned { .. }) => None,
        plan => plan?,
    };
    let plans = [before, app.pools.plan_at(&pool, version).await?];
    let held = app.pools.held_pool(&pool).ok_or_else(|| Error::PoolNotFound(pool.clone()))?;
    let later = later_steps(app, &request, &pool, version).await;
    let cost = excerpt.cost().max(later.as_ref().map(Excerpt::cost).unwrap_or_default());
    app.render(cost, move |_| {
        let links = Links { root: &request.root, pool: &pool, at: At::Latest };
        let sides = [previous, version].map(|version| links.at(At::Pinned(version)));
        let generation = excerpt.only()?;
        let progress = later.as_ref().and_then(|later| later.progress_of(version));
        let moves = match &progress {
            Some(all) => format!("{} in all, {} in this version", all.moves + all.moves_to_go, generation.changes.moves),
            None => generation.changes.moves.to_string(),
        };
        let content = html! {
            (version_notice(&held, version, |at| match at {
                At::Pinned(version) => links.generation(version),
                At::Latest => links.pool(),
            }))
            h1 { "Version " (version) " " small { a href=(sides[1].pool()) { "open the pool at this version" } " · " a href=(sides[1].producers("")) { "producers" } } }
            (facts(&[
                ("When", &utc(&generation.created_at)),
                ("Who", &generation.actor),
                ("Action", &generation.action_in_words()),
                ("Moves", &moves),
            ]))
            (history::why(links, &generation))
            @if !generation.allow.is_empty() { p.warning { "This write was allowed to remove most of the pool." } }
            p.digest { small { "Planner " (generation.planner) ", digest " (generation.digest) } }
            @if let Some((progress, later)) = progress.zip(later) {
                (whole_change(links, &progress))
                @if progress.steps > 0 { (history::rows(&request, links, later)) }
            }
            (amended(&request, sides[1], &generation.amendments))
            (members(&request, sides, &generation.changes))
            (lists(&request, sides, plans.each_ref().map(Option::as_deref), &generation.changes))
        };
        let breadcrumbs = html! { (links.breadcrumbs(None)) a href=(links.history("")) { "history" } span { (version) } };
        Ok(request.page(format_args!("{pool} version {version}"), breadcrumbs, content))
    })
    .await
}

/// Finds a write and the generations that carry it on. A damaged history has none to show.
async fn later_steps(
    app: AppRef,
    request: &PageRequest,
    pool: &PoolName,
    write: Version,
) -> Option<Excerpt> {
    let selection = Selection { rollout_of: Some(write), ..Selection::default() };
    let before =
        request.parameter("before").and_then(|text| text.parse().ok()).filter(|&it| it > write);
    let search = Search { before, selection, limit: SHORT_PAGE, ..Search::default() };
    app.inspector.timelines.search(pool, search).await.ok()
}

fn whole_change(links: Links, progress: &Progress) -> Markup {
    let Progress { lists, lists_to_go, .. } = *progress;
    html! {
        h2 { "Its rollout" }
        p {
            progress value=(lists) max=(lists + lists_to_go) {} " " (sentence(&progress.to_string()))
            @if lists_to_go > 0 { " " a href=(links.pool()) { "See whether it is running" } }
        }
    }
}

fn amended(request: &PageRequest, links: Links, amendments: &Amendments) -> Markup {
    let show = |all: &[Amendment]| {
        let rows = html! {
            @for Amendment { member, field, shift } in all {
                tr {
                    td {
                        @match *member {
                            Some(("consumer", id)) => (links.consumer(id)),
                            Some((_, id)) => (links.producer(id)),
                            None => "setting",
                        }
                    }
                    td { (field) }
                    @for value in shift.in_words() { td { bdi.name { (value) } } }
                }
            }
        };
        table("fields", &["Of", "Field", "Before", "After"], rows)
    };
    html! {
        @if !amendments.is_empty() {
            h2 { "Settings and fields changed" }
            (request.paged("fields", LONG_PAGE, &Vec::from_iter(amendments.iter()), show))
        }
    }
}

fn members<'a>(request: &PageRequest, [old, new]: [Links<'a>; 2], changes: &Changes) -> Markup {
    let section = |title: &str, ids: &[Id], links, link: fn(Links<'a>, &Id) -> Markup| {
        html! {
            @if !ids.is_empty() {
                h2 { (title) " " small { (ids.len()) } }
                (request.paged_names(&title.to_lowercase().replace(' ', "-"), &in_natural_order(ids), |id| link(links, id)))
            }
        }
    };
    html! {
        (section("Consumers added", &changes.consumers_added, new, Links::consumer))
        (section("Consumers removed", &changes.consumers_removed, old, Links::consumer))
        (section("Producers added", &changes.producers_added, new, Links::producer))
        (section("Producers removed", &changes.producers_removed, old, Links::producer))
    }
}

fn lists(
    request: &PageRequest,
    sides: [Links; 2],
    plans: [Option<&Plan>; 2],
    changes: &Changes,
) -> Markup {
    let changed = in_natural_order(&changes.producers_changed);
    let show = |producers: &[&Id]| {
        let rows = html! {
            @for id in producers {
                @let lists = plans.map(|plan| Some(PastList::from(&Assignment::of(plan?, id)?)));
                tr { td { (sides[1].producer(id)) } (Links::before_and_after(sides, lists.each_ref().map(Option::as_ref))) }
            }
        };
        table("stacked sides", &["Producer", "Before", "After"], rows)
    };
    html! {
        @if !changed.is_empty() {
            h2 { "Lists changed in this version " small { (changed.len()) } }
            (request.paged("page", LONG_PAGE, &changed, show))
        }
    }
}
