//! The HTTP face of the service.
//!
//! A request comes in through `server`, passes `middleware` and `auth`, is taken apart by `extract`,
//! handled in `routes` or `page`, and answered through `respond`.

mod app;
mod auth;
mod extract;
mod fast_path;
mod metrics;
mod middleware;
mod openapi;
mod page;
mod respond;
mod routes;
mod server;

pub use app::{App, AppRef};
pub use auth::origin::is_loopback;
pub use auth::policy::Access;
pub use auth::tokens::{Grant, IdPattern, Role, Tokens};
pub use extract::path::encoded;
pub use openapi::document as openapi;
pub use respond::list::Format;
pub use routes::{ConsumerFormat, Index};
pub use server::Capacity;
pub use server::listener::serve;
pub use server::tls::acceptor as tls_acceptor;
