//! The HTTP face of the service.

mod access;
mod bodies;
mod gate;
mod listener;
mod metrics;
mod openapi;
mod page;
mod parameters;
mod path;
mod payload;
mod problem;
mod query;
mod reading;
mod reload;
mod routes;
mod tls;
mod tokens;

use std::sync::Arc;

pub use access::Access;
use axum::Router;
pub use listener::serve;
pub use openapi::document as openapi;
pub use parameters::Format;
pub use tls::acceptor as tls_acceptor;
pub use tokens::{Grant, Role, Tokens};

use crate::service::Service;

struct App {
    service: Arc<Service>,
    access: Access,
    bodies: bodies::Bodies,
    intake: payload::Intake,
    traffic: metrics::Traffic,
    request_ids: gate::RequestIds,
}

/// The app lives as long as the process, so handlers share it without counting references.
type AppRef = &'static App;

pub fn router(service: Arc<Service>, access: Access, cache_bytes: u64) -> Router {
    let app: AppRef = Box::leak(Box::new(App {
        service,
        access,
        bodies: bodies::Bodies::new(cache_bytes),
        intake: payload::Intake::default(),
        traffic: metrics::Traffic::default(),
        request_ids: gate::RequestIds::default(),
    }));
    Router::from(routes::all())
        .merge(page::routes())
        .merge(openapi::browser())
        .fallback(problem::route_not_found)
        .method_not_allowed_fallback(problem::method_not_allowed)
        .layer(axum::middleware::from_fn_with_state(app, gate::pass))
        .with_state(app)
}
