//! The routes that an orchestrator probes, and the one that Prometheus scrapes.

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};

use crate::http::app::AppRef;
use crate::http::extract::query::NoQuery;
use crate::http::metrics::exposition::render;
use crate::http::respond::problem::Problem;
use crate::service::Error;

pub const ALIVE: &str = "ok\n";

/// Check that the server is alive
///
/// This never touches the database.
#[utoipa::path(get, path = "/healthz", tag = "operations", responses(
    (status = 200, description = "The process answers.", body = String, example = "ok\n"),
))]
pub async fn healthz(_: NoQuery) -> &'static str {
    ALIVE
}

/// Check that the server is ready
///
/// A server is ready once it has loaded every pool, and answers 503 while it waits for the database
/// to do so. It then stays ready through an outage, because it still answers reads.
#[utoipa::path(get, path = "/readyz", tag = "operations", responses(
    (status = 200, description = "The server can answer reads.", body = String, example = "ready\n"),
))]
pub async fn readyz(State(app): State<AppRef>, _: NoQuery) -> &'static str {
    if app.pools.is_database_away() { "ready, but the database is away\n" } else { "ready\n" }
}

/// Get the Prometheus metrics
///
/// A token that is limited to some pools is refused.
#[utoipa::path(get, path = "/metrics", tag = "operations", responses(
    (status = 200, description = "OpenMetrics text.", body = String, content_type = "application/openmetrics-text"),
))]
pub async fn metrics(State(app): State<AppRef>, _: NoQuery) -> Result<Response, Problem> {
    // This bypasses the workers, because metrics matter most when those are all busy.
    let text = tokio::task::spawn_blocking(move || render(app)).await.map_err(Error::from)?;
    let text = text.map_err(|error| Error::Bug(error.to_string()))?;
    Ok(([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
        .into_response())
}
