//! A pool at the version that a page asks for.

use std::fmt::Display;
use std::sync::Arc;

use axum::response::Response;
use maud::{Markup, html};

use super::links::Links;
use super::request::PageRequest;
use super::widgets::prose;
use crate::http::app::AppRef;
use crate::http::extract::read_query::VersionQuery;
use crate::http::respond::problem::Problem;
use crate::pool::PoolName;
use crate::service::{At, Error, FleetView, Freshness, HeldPool, Question, Snapshot};
use crate::store::{Timeline, Version};

pub struct PoolView {
    pub request: PageRequest,
    pub at: At,
    pub snapshot: Arc<Snapshot>,
    /// The state of the pool now, whichever version the page shows.
    pub held: HeldPool,
}

impl PoolView {
    pub async fn open(app: AppRef, request: PageRequest, pool: &PoolName) -> Result<Self, Problem> {
        let at = app.pools.resolve(pool, request.parameters::<VersionQuery>()?.when()?).await?;
        // A page is worth a query to the database for the newest version. If that fails, what is in
        // memory is still better than no page.
        if !app.pools.is_database_away() {
            app.pools.find(pool, At::Latest, Freshness::Confirmed).await.ok();
        }
        let snapshot = app.pools.snapshot(pool, at).await?;
        let held = app.pools.held_pool(pool).ok_or_else(|| Error::PoolNotFound(pool.clone()))?;
        Ok(Self { request, at, snapshot, held })
    }

    /// Returns whether this is the present of a pool that is neither stale nor retired. Only then
    /// do check-ins apply to it.
    pub fn is_live(&self) -> bool {
        self.at == At::Latest && !self.held.stale && self.snapshot.plan().is_ok()
    }

    /// Returns the pool's check-ins, if they apply. A failure of the database gives `None` too, so
    /// that the rest of the page is still shown.
    pub async fn fleet_view(&self, app: AppRef, question: Question<'_>) -> Option<Arc<FleetView>> {
        if self.is_live() {
            app.inspector.fleet_view(&self.snapshot.pool, question).await.ok()
        } else {
            None
        }
    }

    /// Returns the pool's past, unless that cannot be read now.
    pub async fn timeline(&self, app: AppRef) -> Option<Arc<Timeline>> {
        let timelines = app.inspector.timelines;
        Some(timelines.if_at_hand(timelines.whole(&self.snapshot.pool, None)).await?.1)
    }

    pub fn links(&self) -> Links<'_> {
        Links { root: &self.request.root, pool: &self.snapshot.pool, at: self.at }
    }

    /// Makes the page of the pool, or of one `member`, with its heading and any notice about its
    /// version.
    pub fn page(&self, member: Option<&dyn Display>, content: Markup) -> Response {
        let (links, version) = (self.links(), self.snapshot.version());
        let title = member.unwrap_or(links.pool);
        let content = html! {
            @if let At::Pinned(_) = self.at {
                (version_notice(&self.held, version, |at| {
                    let version = if let At::Pinned(version) = at { version.to_string() } else { String::new() };
                    self.request.link_with(&[("version", &version), ("at", "")])
                }))
            } @else if let Some(fault) = &self.held.fault {
                p.warning { "This is version " (version) ", which may not be the present: " (prose(&fault.to_string())) "." }
            } @else if self.held.stale { (stale_notice()) }
            h1 {
                (title) " "
                small {
                    a href=(links.generation(version)) { "version " (version) }
                    " · " a href=(links.history("")) { "history" }
                    " · " a href=(links.producers("")) { "producers" }
                }
            }
            (content)
        };
        self.request.page(title, links.breadcrumbs(member), content)
    }
}

pub fn stale_notice() -> Markup {
    html! { p.warning { "This server cannot tell whether a newer version exists. This is what it last knew." } }
}

/// Says that a page is of one version, and links to the same page of the others.
pub fn version_notice(now: &HeldPool, version: Version, link: impl Fn(At) -> String) -> Markup {
    let newest = now.snapshot.as_ref().map_or(0, |snapshot| snapshot.version());
    let breaks = now.snapshot.as_ref().map(|it| it.state.breaks.clone()).unwrap_or_default();
    let (previous, next) = (breaks.previous(version), breaks.next(version));
    html! {
        nav.warning.pager {
            @if version < newest { span { "This is the old version " (version) ". The pool has moved on to " (newest) "." } }
            @else if now.stale { span { "This is version " (version) ". There may be a newer one." } }
            @else { span { "This is version " (version) ", which is the newest for now." } }
            @if previous >= now.first_kept { a href=(link(At::Pinned(previous))) { "Previous version" } }
            @if version < newest { a href=(link(At::Pinned(next))) { "Next version" } }
            a href=(link(At::Latest)) { "The present" }
        }
    }
}
