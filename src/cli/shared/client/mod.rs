//! The blocking HTTP client behind every command that talks to a server.
//!
//! [`Connection`] holds the flags, and makes a [`Client`] from them. The client builds a
//! [`Request`] and tries each server with it. What comes back is an [`Answer`], whose body one of
//! the [`mirrors`] can parse, or a [`Failure`].

mod answer;
mod connection;
mod credentials;
pub mod mirrors;
mod pin;
mod proxy;
mod request;
mod tls;

pub use answer::{Answer, Failure, etag_of, parse_answer};
pub use connection::{Connection, host_and_port, http_agent};
pub use credentials::read_token;
pub use pin::Pin;
pub use request::{Client, Request, Server};
pub use tls::{read_identity, tls_config};
