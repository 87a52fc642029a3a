//! The HTTP face of the service.

mod access;
mod bodies;
mod dispatch;
mod format;
mod gate;
mod gather;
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

pub use access::{Access, is_loopback};
pub use dispatch::Dispatcher;
pub use format::Format;
pub use listener::serve;
pub use openapi::document as openapi;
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
