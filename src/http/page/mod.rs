//! A read-only view for people, rendered on the server. It has no script and fetches nothing.
//!
//! `visit` is the request and the frame around its answer, and `view` a pool at one version.
//! `links`, `pager` and `parts` are shared, and each other file is a page or a part of the pool's.

mod consumer;
mod generation;
mod health;
mod history;
mod index;
mod links;
mod loads;
mod pager;
mod parts;
mod pool;
mod producer;
mod request;
mod search;
mod token;
mod view;

use axum::Router;
use axum::routing::get;
pub use request::PageRequest;

use super::AppRef;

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
