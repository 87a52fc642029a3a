//! The page of one generation tells who made it, why, and all that it changed.

use axum::extract::State;
use axum::response::Response;
use maud::{Markup, html};

use super::shared::links::Links;
use super::shared::pager::LONG_PAGE;
use super::shared::request::PageRequest;
use super::shared::view::version_notice;
use super::shared::widgets::{facts, in_natural_order, table, utc};
use crate::http::app::AppRef;
use crate::http::extract::path::InPool;
use crate::http::respond::problem::Problem;
use crate::plan::{Amendment, Amendments, Assignment, Changes, Plan};
use crate::pool::Id;
use crate::service::{At, Error};
use crate::store::PastList;

pub async fn show(
    State(app): State<AppRef>,
    InPool(pool, at): InPool<At>,
    request: PageRequest,
) -> Result<Response, Problem> {
    let excerpt = app.inspector.timelines.generation(&pool, at).await?;
    let version = excerpt.version;
    let previous = app.pools.breaks(&pool).previous(version);
    let plans =
        [app.pools.plan_at(&pool, previous).await?, app.pools.plan_at(&pool, version).await?];
    let held = app.pools.held_pool(&pool).ok_or_else(|| Error::PoolNotFound(pool.clone()))?;
    app.render(excerpt.cost(), move |_| {
        let links = Links { root: &request.root, pool: &pool, at: At::Latest };
        let sides = [previous, version].map(|version| links.at(At::Pinned(version)));
        let generation = excerpt.only()?;
        let content = html! {
            (version_notice(&held, version, |at| match at {
                At::Pinned(version) => links.generation(version),
                At::Latest => links.pool(),
            }))
            h1 { "Version " (version) " " small { a href=(sides[1].pool()) { "open the pool at this version" } } }
            (facts(&[
                ("When", &utc(&generation.created_at)),
                ("Who", &generation.actor),
                ("Action", &generation.action_in_words()),
                ("Moves", &generation.changes.moves),
            ]))
            @if let Some(reason) = &generation.reason { p.reason { (reason) } }
            @if let (Some(cause), Some(why)) = (&generation.rollout_of, generation.why()) {
                p.reason { a href=(links.generation(cause.version)) { (why) } }
            }
            @if !generation.allow.is_empty() { p.warning { "This write was allowed to remove most of the pool." } }
            p.digest { small { "Planner " (generation.planner) ", digest " (generation.digest) } }
            (amended(&request, sides[1], &generation.amendments))
            (members(&request, sides, &generation.changes))
            (lists(&request, sides, plans.each_ref().map(Option::as_deref), &generation.changes))
        };
        let breadcrumbs = html! { (links.breadcrumbs(None)) a href=(links.history("")) { "history" } span { (version) } };
        Ok(request.page(format_args!("{pool} version {version}"), breadcrumbs, content))
    })
    .await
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
        table("", &["Of", "Field", "Before", "After"], rows)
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
        table("stacked", &["Producer", "Before", "After"], rows)
    };
    html! {
        @if !changed.is_empty() {
            h2 { "Lists changed " small { (changed.len()) } }
            (request.paged("page", LONG_PAGE, &changed, show))
        }
    }
}
