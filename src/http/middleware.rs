//! The middleware runs around every request. It gives the request an id, checks its access, logs it
//! and counts it.

use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::HeaderValue;
use axum::http::header::CACHE_CONTROL;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use tracing::{Instrument, Level, Span};

use super::app::AppRef;
use super::auth::caller::Caller;
use super::page::shared::request::PageRequest;
use super::request_id::{self, REQUEST_ID};
use super::respond::problem::Cause;
use super::route_patterns::{CHECK_IN_ROUTE, PROBE_ROUTE};

/// Runs [`around`] as a layer of the router, and turns a browser's errors into pages.
pub async fn layer(State(app): State<AppRef>, mut request: Request, next: Next) -> Response {
    let matched = request.extensions_mut().remove::<MatchedPath>();
    let route = matched.as_ref().map_or("unmatched", MatchedPath::as_str);
    let page_request = PageRequest::from_browser(app, &request);
    let handle = |mut request: Request, caller| {
        request.extensions_mut().insert::<Caller>(caller);
        next.run(request)
    };
    let response = around(app, route, request, handle).await;
    match page_request {
        Some(page_request) => page_request.explain_error(response),
        None => response,
    }
}

/// Answers a request for `route` with `handle`, if the request is admitted.
pub async fn around<F: Future<Output = Response>>(
    app: AppRef,
    route: &str,
    request: Request,
    handle: impl FnOnce(Request, Caller) -> F,
) -> Response {
    let began = Instant::now();
    let id = request_id::of(request.headers());
    // Only a copy of the path is kept. The query may hold a secret, and the URI would keep the
    // connection's read buffer alive while the request waits.
    let (method, path) = (request.method().clone(), request.uri().path().to_owned());
    let span =
        || tracing::error_span!("request", id = id.to_str().unwrap_or_default(), %method, path);
    // A fleet reads, checks in and reports all day, so those requests are logged only at `debug`,
    // unless they fail or are refused.
    let is_routine = method.is_safe() || matches!(route, CHECK_IN_ROUTE | PROBE_ROUTE);
    let is_logged = !is_routine || tracing::enabled!(Level::DEBUG);
    let entered = if is_logged { span() } else { Span::none() };

    let mut response = match app.access.admit(&request, route) {
        Ok(caller) => handle(request, caller).instrument(entered).await,
        Err(problem) => problem.into_response(),
    };

    let (status, elapsed) = (response.status().as_u16(), began.elapsed());
    app.request_metrics.count(route, &response, elapsed);
    if let Some(Cause(cause)) = response.extensions().get() {
        span().in_scope(|| tracing::error!(status, cause, "failed"));
    } else if is_logged || matches!(status, 401 | 403 | 503) {
        span().in_scope(|| tracing::info!(status, ms = elapsed.as_millis() as u64, "answered"));
    }
    add_common_headers(&mut response, id);
    response
}

/// Adds the headers that every answer has.
pub fn add_common_headers(response: &mut Response, request_id: HeaderValue) {
    let headers = response.headers_mut();
    headers.insert(REQUEST_ID, request_id);
    headers.entry(CACHE_CONTROL).or_insert(const { HeaderValue::from_static("no-cache") });
}
