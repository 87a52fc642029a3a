//! A pool's generations, and what each one changed.

use axum::extract::State;
use axum::response::Response;
use maud::{Markup, html};

use super::layout::{Links, ROWS, facts, page};
use crate::http::AppRef;
use crate::http::path::InPool;
use crate::http::problem::Problem;
use crate::http::query::query;
use crate::plan::{Changes, Plan};
use crate::pool::Id;
use crate::service::At;
use crate::store::{Entry, Version};

const GENERATIONS: i64 = 50;

query! {
    pub struct HistoryQuery { before: Version = "Only versions below this one." }
}

pub async fn list(
    State(app): State<AppRef>,
    InPool(pool, ()): InPool,
    query: HistoryQuery,
) -> Result<Response, Problem> {
    let (_, entries) = app.service.history(&pool, At::Latest, query.before, GENERATIONS).await?;
    let render = move || {
        let links = Links { pool: &pool, at: At::Latest };
        let content = html! {
            h1 { "History" }
            table {
                tr { th { "Version" } th { "Change" } }
                @for entry in &entries {
                    tr {
                        td { a href={ (links.history()) "/" (entry.version) } { (entry.version) } }
                        td {
                            (entry.action) @if let Ok(changes) = entry.changes() { ": " (changes) }
                            @if let Some(reason) = &entry.reason { div.reason { (reason) } }
                            div { small { (when(entry)) " by " (entry.actor) } }
                        }
                    }
                }
            }
            @if let Some(last) = entries.last().filter(|last| last.version > 1) {
                nav.pager { a href={ "?before=" (last.version) } { "Older" } }
            }
        };
        Ok(page(format_args!("{pool} history"), links.trail(Some(&"history")), false, content))
    };
    Ok(app.service.compute(render).await?)
}

fn when(entry: &Entry) -> String {
    format!("{:.19} UTC", entry.created_at.replace('T', " "))
}

query! {
    pub struct GenerationQuery { page: i64 = "Which page." }
}

pub async fn show(
    State(app): State<AppRef>,
    InPool(pool, at): InPool<At>,
    query: GenerationQuery,
) -> Result<Response, Problem> {
    let entry = app.service.generation(&pool, at).await?;
    let version = entry.version;
    let (before, after) = (
        app.service.plan_at(&pool, version - 1).await?,
        app.service.plan_at(&pool, version).await?,
    );
    let render = move || {
        let current = Links { pool: &pool, at: At::Latest };
        let [old, new] =
            [version - 1, version].map(|version| Links { pool: &pool, at: At::Pinned(version) });
        let changes = entry.changes()?;
        let (changed, pager) = current.paged(&changes.producers_changed, query.page);
        let content = html! {
            h1 { "Version " (version) " " small { a href=(new.pool()) { "open the pool at this version" } } }
            (facts(&[("When", &when(&entry)), ("Who", &entry.actor), ("Action", &entry.action), ("Moves", &changes.moves)]))
            @if let Some(reason) = &entry.reason { p.reason { (reason) } }
            @if entry.mass_removal { p.warning { "This write was allowed to remove most of the pool." } }
            p { small { "Planner " (entry.planner) ", digest " (entry.digest) } }
            (members(&changes, old, new))
            @if let (Some(before), Some(after), false) = (&before, &after, changed.is_empty()) {
                h2 { "Lists changed " small { (changes.producers_changed.len()) } }
                (lists(changed, (old, before), (new, after)))
                (pager)
            }
        };
        let trail = html! { (current.trail(None)) a href=(current.history()) { "history" } span { (version) } };
        Ok(page(format_args!("{pool} version {version}"), trail, false, content))
    };
    Ok(app.service.compute(render).await?)
}

fn members<'a>(changes: &Changes, old: Links<'a>, new: Links<'a>) -> Markup {
    let section = |title: &str,
                   ids: &[Id],
                   links: Links<'a>,
                   link: fn(Links<'a>, &Id) -> Markup| {
        html! {
            @if !ids.is_empty() {
                h2 { (title) " " small { (ids.len()) @if ids.len() > ROWS { ", of which the first " (ROWS) } } }
                ul.names { @for id in ids.iter().take(ROWS) { li { (link(links, id)) } } }
            }
        }
    };
    html! {
        (section("Consumers added", &changes.consumers_added, new, Links::consumer))
        (section("Consumers removed", &changes.consumers_removed, old, Links::consumer))
        (section("Consumers changed", &changes.consumers_changed, new, Links::consumer))
        (section("Producers added", &changes.producers_added, new, Links::producer))
        (section("Producers removed", &changes.producers_removed, old, Links::producer))
    }
}

fn lists(producers: &[Id], (old, before): (Links, &Plan), (new, after): (Links, &Plan)) -> Markup {
    html! {
        table {
            tr { th { "Producer" } th { "Before" } th { "After" } }
            @for id in producers {
                @if let (Some(before), Some(after)) = (before.assignment(id), after.assignment(id)) {
                    tr { td { (new.producer(id)) } td { (old.list(&before, Some(&after))) } td { (new.list(&after, Some(&before))) } }
                }
            }
        }
    }
}
