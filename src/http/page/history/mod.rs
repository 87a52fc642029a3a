//! The page of a pool's generations, with a form to filter them.

mod filter;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};

use self::filter::Filter;
use super::shared::links::Links;
use super::shared::request::PageRequest;
use super::shared::widgets::{sentence, table, utc};
use crate::http::app::AppRef;
use crate::http::extract::path::InPool;
use crate::http::extract::query_values::{Flag, Limit, Number};
use crate::http::extract::read_query::read_query;
use crate::http::respond::problem::Problem;
use crate::service::{At, Excerpt, Generation, ListShift, Search};
use crate::store::Selection;

const GENERATIONS_PER_PAGE: usize = 50;

// These parameters come from links. Those that people type are the filter's.
read_query!(LinkQuery {
    #[param(inline)]
    limit: Option<Limit>,
    #[param(inline)]
    before: Option<Number>,
    #[param(inline)]
    rollout_of: Option<Number>,
    #[param(inline)]
    fold: Option<Flag>,
});

pub async fn list(
    State(app): State<AppRef>,
    InPool(pool, ()): InPool,
    request: PageRequest,
) -> Result<Response, Problem> {
    let query: LinkQuery = request.parameters()?;
    let at = app.pools.resolve(&pool, query.when()?).await?;
    let (filter, wanted) = Filter::read(&request, app.inspector.check_in_log.clock.now());
    let (status, excerpt) = match wanted {
        Some(wanted) => {
            let search = Search {
                at,
                before: query.before.map(Number::get),
                selection: Selection {
                    rollout_of: query.rollout_of.map(Number::get),
                    ..wanted.selection
                },
                // Unlike the API, the page folds runs of generations unless it is told not to.
                folds: query.fold.is_none_or(|Flag(folds)| folds),
                limit: query.limit.map_or(GENERATIONS_PER_PAGE, |Limit(limit)| limit),
                ..wanted
            };
            (StatusCode::OK, Some(app.inspector.timelines.search(&pool, search).await?))
        }
        None => (StatusCode::BAD_REQUEST, None),
    };
    app.render(excerpt.as_ref().map(Excerpt::cost).unwrap_or_default(), move |_| {
        let links = Links { root: &request.root, pool: &pool, at: At::Latest };
        let content = html! {
            h1 { "History " small { a href=(links.producers("")) { "producers" } } }
            (filter.form(&request))
            @if let Some(excerpt) = excerpt { (rows(&request, links, excerpt)) }
        };
        let page = request.page(
            format_args!("{pool} history"),
            links.breadcrumbs(Some(&"history")),
            content,
        );
        Ok((status, page).into_response())
    })
    .await
}

/// Shows a table of generations, with links to newer and older ones above and below it.
pub fn rows(request: &PageRequest, links: Links, excerpt: Excerpt) -> Markup {
    let pager = html! {
        nav.pager {
            @if request.parameter("before").is_some() { a href=(request.link_with(&[("before", "")])) { "Newest" } }
            @if let Some(next) = excerpt.next { a href=(request.link_with(&[("before", &next.to_string())])) { "Older" } }
        }
    };
    if excerpt.is_of_a_hashed_producer() {
        return html! { p { "Its changes are not tracked, because its list is hashed and it has never been in the roster." } };
    } else if excerpt.is_empty() {
        return html! { p { "No generation matches." } (pager) };
    }
    let rows = html! {
        @for generation in excerpt.generations() {
            @match generation {
                Ok(generation) => (row(links, &generation)),
                Err(error) => tr { td {} td.bad { (sentence(&error.to_string())) } },
            }
        }
    };
    html! { (pager) (table("", &["Version", "Change"], rows)) (pager) }
}

/// Shows a generation's own reason, and links to each write that it carries on.
pub fn why(links: Links, generation: &Generation) -> Markup {
    html! {
        @if let Some(reason) = generation.own_reason() { div.reason { (reason) } }
        @for cause in generation.causes() { div { (generation.link_to_causes()) " " (links.cause(cause)) } }
    }
}

fn row(links: Links, generation: &Generation) -> Markup {
    let version = generation.version;
    html! {
        tr {
            td {
                @match &generation.run {
                    Some(run) => {
                        @let each = links.history(format_args!("before={}&fold=false", version + 1));
                        a.name href=(each) title="Show each of them" { (run.first) "–" (version) }
                    }
                    None => a href=(links.generation(version)) { (version) },
                }
            }
            td.change {
                (generation.action_in_words()) ": " (generation.changes_in_words().replace(" -> ", " → "))
                (why(links, generation))
                div { small {
                    @if generation.run.is_some() { "the last at " }
                    (utc(&generation.created_at)) @if generation.run.is_some() { "," } " by " (generation.actors_in_words())
                } }
                @if let Some(ListShift { before, after }) = &generation.list {
                    @let sides = [version - 1, version].map(|version| links.at(At::Pinned(version)));
                    table.stacked.inner { tr { (Links::before_and_after(sides, [before.as_ref(), after.as_ref()])) } }
                }
            }
        }
    }
}
