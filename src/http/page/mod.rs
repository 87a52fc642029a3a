//! A read-only view for people, rendered on the server. It has no script and fetches nothing.
//!
//! Each module is one page, or a few that belong together. `shared` holds what they all use.

mod consumer;
mod generation;
mod history;
mod index;
mod pool;
mod producer;
pub mod shared;
mod token;

use axum::Router;
use axum::routing::get;

use super::app::AppRef;

pub fn routes() -> Router<AppRef> {
    Router::new()
        .route("/", get(index::show))
        .route("/token", get(token::change))
        .route("/pools/{pool}", get(pool::show))
        .route("/pools/{pool}/consumers/{id}", get(consumer::show))
        .route("/pools/{pool}/producers", get(producer::list))
        .route("/pools/{pool}/producers/{id}", get(producer::show))
        .route("/pools/{pool}/history", get(history::list))
        .route("/pools/{pool}/history/{version}", get(generation::show))
}
