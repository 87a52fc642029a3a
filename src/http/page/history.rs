//! The page of a pool's generations, with a form to filter them.

use axum::extract::State;
use axum::response::Response;
use maud::{Markup, html};
use strum::VariantArray;

use super::shared::links::Links;
use super::shared::request::PageRequest;
use super::shared::widgets::{sentence, table, utc};
use crate::http::app::AppRef;
use crate::http::extract::path::InPool;
use crate::http::respond::problem::Problem;
use crate::http::routes::reads::history::SearchQuery;
use crate::service::{At, Excerpt, Generation, ListShift, Search};
use crate::store::Action;

const GENERATIONS_PER_PAGE: usize = 50;

pub async fn list(
    State(app): State<AppRef>,
    InPool(pool, ()): InPool,
    request: PageRequest,
) -> Result<Response, Problem> {
    let query: SearchQuery = request.parameters()?;
    let at = app.pools.resolve(&pool, query.when()?).await?;
    let search = query.into_search(at, GENERATIONS_PER_PAGE);
    // Unlike the API, the page folds runs of generations unless it is told not to.
    let search = Search { folds: search.folds || request.parameter("fold").is_none(), ..search };
    let excerpt = app.inspector.timelines.search(&pool, search).await?;
    app.render(excerpt.cost(), move |_| {
        let links = Links { root: &request.root, pool: &pool, at: At::Latest };
        let content = html! { h1 { "History" } (form(&request)) (rows(&request, links, excerpt)) };
        Ok(request.page(
            format_args!("{pool} history"),
            links.breadcrumbs(Some(&"history")),
            content,
        ))
    })
    .await
}

fn form(request: &PageRequest) -> Markup {
    const TIME: &str = "2026-01-31T14:00Z";
    let fields = [
        ("producer", "Producer", ""),
        ("consumer", "Consumer", ""),
        ("since", "Since", TIME),
        ("until", "Until", TIME),
    ];
    html! {
        form.filter {
            @for (name, label, example) in fields {
                label { (label) input name=(name) value=[request.parameter(name)] placeholder=(example); }
            }
            label {
                "Action"
                select name="action" {
                    option value="" { "any" }
                    @for action in Action::VARIANTS.iter().map(Action::to_string) {
                        option selected[request.parameter("action") == Some(&action)] { (action) }
                    }
                }
            }
            button { "Filter" }
        }
    }
}

/// Shows a table of generations, with links to newer and older ones above and below it.
pub fn rows(request: &PageRequest, links: Links, excerpt: Excerpt) -> Markup {
    let pager = html! {
        nav.pager {
            @if request.parameter("before").is_some() { a href=(request.link_with(&[("before", "")])) { "Newest" } }
            @if let Some(next) = excerpt.next { a href=(request.link_with(&[("before", &next.to_string())])) { "Older" } }
        }
    };
    if excerpt.is_empty() {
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
            td {
                (generation.action_in_words()) ": " (generation.changes_in_words().replace(" -> ", " → "))
                @if let Some(why) = generation.why() { div.reason { (why) } }
                div { small {
                    @if generation.run.is_some() { "the last at " }
                    (utc(&generation.created_at)) " by " (generation.actor)
                } }
                @if let Some(ListShift { before, after }) = &generation.list {
                    @let sides = [version - 1, version].map(|version| links.at(At::Pinned(version)));
                    table.stacked.inner { tr { (Links::before_and_after(sides, [before.as_ref(), after.as_ref()])) } }
                }
            }
        }
    }
}
