//! The pools.

use axum::extract::State;
use axum::response::Response;
use maud::html;

use super::layout::{Links, page};
use crate::http::AppRef;
use crate::http::access::Caller;
use crate::http::query::NoQuery;
use crate::service::At;

pub async fn show(State(app): State<AppRef>, _: NoQuery, caller: Caller) -> Response {
    let mut snapshots = app.service.snapshots();
    snapshots.retain(|snapshot| caller.sees(&snapshot.pool));
    let content = html! {
        h1 { "Pools" }
        @if snapshots.is_empty() {
            p { "There are no pools yet. Publish one with " code { "allot apply POOL FILE" } "." }
        } @else {
            table {
                tr { th { "Pool" } th { "Version" } th { "Producers" } th { "Consumers" } th.wide { "Strategy" } }
                @for snapshot in &snapshots {
                    @let links = Links { pool: &snapshot.pool, at: At::Latest };
                    tr {
                        td { a href=(links.pool()) { (snapshot.pool) } }
                        td { a href=(links.history()) { (snapshot.version()) } }
                        @if let Ok(plan) = snapshot.plan() {
                            td { (plan.roster().len()) }
                            td { (plan.document().consumers.len()) }
                            td.wide { (plan.document().settings.strategy) }
                        } @else {
                            td.quiet colspan="3" { "retired" }
                        }
                    }
                }
            }
        }
    };
    page("Pools", html! {}, app.service.is_database_away(), content)
}
