//! The HTTP face of the service.
//!
//! A request comes in through `server`, and `dispatcher` gives it to `fast_path` or `router`.
//! It passes `middleware` and `auth`, is taken apart by `extract`, is handled in `routes` or `page`,
//! and is answered through `respond`. `app` holds the state that all requests share.

mod app;
mod auth;
mod dispatcher;
mod extract;
mod fast_path;
mod metrics;
mod middleware;
mod openapi;
mod page;
mod reload;
mod request_id;
mod respond;
mod route_patterns;
mod router;
mod routes;
mod server;

pub use app::App;
pub use auth::access::Access;
pub use auth::origin::is_loopback;
pub use auth::tokens::{Grant, IdPattern, Role, Tokens};
pub use dispatcher::Dispatcher;
pub use extract::path::encoded;
pub use extract::typed_time::TypedTime;
#[cfg(test)]
pub use openapi::COMMITTED as COMMITTED_OPENAPI;
pub use openapi::document::to_json as openapi;
pub use reload::Reloader;
pub use respond::list::Format;
pub use routes::reads::consumers::ConsumerFormat;
pub use routes::reads::index::Index;
pub use routes::reads::out::Out;
pub use server::capacity::Capacity;
pub use server::listener::serve;
pub use server::tls::acceptor as tls_acceptor;
