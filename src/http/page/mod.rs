//! A read-only view for people, rendered on the server. It has no script and fetches nothing.

mod consumer;
mod history;
mod index;
mod layout;
mod pool;

use axum::Router;
use axum::routing::get;

use super::AppRef;

pub fn routes() -> Router<AppRef> {
    Router::new()
        .route("/", get(index::show))
        .route("/pools/{pool}", get(pool::show))
        .route("/pools/{pool}/consumers/{id}", get(consumer::show))
        .route("/pools/{pool}/history", get(history::list))
        .route("/pools/{pool}/history/{version}", get(history::show))
}
