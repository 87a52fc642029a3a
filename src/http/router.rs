//! The router, which joins the API, the pages and the API's browser under one middleware.

use axum::Router;

use super::app::AppRef;
use super::respond::problem;
use super::{middleware, openapi, page, routes};

pub fn build(app: AppRef) -> Router {
    Router::from(routes::all())
        .merge(page::routes())
        .merge(openapi::browser::routes())
        .fallback(problem::route_not_found)
        .method_not_allowed_fallback(problem::method_not_allowed)
        .layer(axum::middleware::from_fn_with_state(app, middleware::layer))
        .with_state(app)
}
