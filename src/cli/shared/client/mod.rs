//! The HTTP client behind the commands that talk to a server.

mod answer;
mod connection;
pub mod mirrors;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

pub use answer::{Answer, Failure};
use anyhow::{Context, Result};
use clap::Args;
use connection::Credentials;
pub use connection::{Connection, agent, read_token, trusting};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use ureq::Agent;
use ureq::http::header::{AUTHORIZATION, CACHE_CONTROL, IF_NONE_MATCH};
use ureq::http::{self, HeaderValue, Method};

use crate::cli::shared::time::parse_time;

/// Enough for the largest pool to be sent, planned and stored.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

pub fn understood<T: DeserializeOwned>(answer: &[u8]) -> Result<T> {
    serde_json::from_slice(answer)
        .context("the server's answer is not understood; is it another release than this allot?")
}

/// Speaks to one pool, or to the index of them, on any of its servers.
pub struct Client {
    pub servers: Vec<Server>,
    credentials: Credentials,
    /// Every answer about a pool names a version, by which it is known to be allot's.
    is_for_a_pool: bool,
    /// The server to try first.
    preferred: AtomicUsize,
}

pub struct Server {
    agent: Agent,
    pool_url: String,
    /// For messages: the URL may hold a password.
    pub name: String,
}

impl Client {
    /// A request to a path below the pool's own.
    pub fn request(&self, method: Method, path: &str) -> Request<'_> {
        Request {
            client: self,
            method,
            path: path.to_owned(),
            query: Vec::new(),
            body: &[],
            etag: None,
            is_confirmed: false,
            timeout: DEFAULT_TIMEOUT,
        }
    }

    pub fn get(&self, path: &str) -> Request<'_> {
        self.request(Method::GET, path)
    }

    /// Tries each server in turn, until one is not away. The next call starts with the one that
    /// answered, or with the one after it if that refused.
    pub fn in_turn<T>(
        &self,
        mut attempt: impl FnMut(&Server) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let (first, mut outages) = (self.preferred.load(Relaxed), Vec::new());
        for index in (first..self.servers.len()).chain(0..first) {
            match attempt(&self.servers[index]) {
                Err(Failure::Outage(cause)) => outages.push(cause),
                result => {
                    self.preferred.store(
                        (index + usize::from(result.is_err())) % self.servers.len(),
                        Relaxed,
                    );
                    return result;
                }
            }
        }
        outages.dedup();
        Err(Failure::Outage(outages.join("; ")))
    }
}

/// A generation other than the newest.
#[derive(Args, Clone, Copy)]
pub struct Pin {
    /// Read this version instead of the current one
    #[arg(long, value_name = "N")]
    version: Option<u64>,
    /// Read the version of this time instead, such as 14:00 or "2h ago"
    #[arg(long, value_name = "TIME", value_parser = parse_time, conflicts_with = "version")]
    at: Option<Timestamp>,
}

impl Pin {
    pub fn is_set(self) -> bool {
        self.version.is_some() || self.at.is_some()
    }
}

pub struct Request<'a> {
    client: &'a Client,
    method: Method,
    path: String,
    query: Vec<(&'static str, String)>,
    body: &'a [u8],
    pub etag: Option<String>,
    /// Whether the server must ask its database first.
    pub is_confirmed: bool,
    /// For each server.
    pub timeout: Duration,
}

impl<'a> Request<'a> {
    /// Adds a query parameter, if it has a value.
    pub fn with(mut self, name: &'static str, value: Option<impl ToString>) -> Self {
        self.query.extend(value.map(|value| (name, value.to_string())));
        self
    }

    /// Names the generation to read.
    pub fn at(self, pin: Pin) -> Self {
        self.with("version", pin.version).with("at", pin.at)
    }

    pub fn body(self, body: &'a [u8]) -> Self {
        Self { body, ..self }
    }

    /// The answer of the first server that has one. A stale one is the last resort.
    pub fn answer(&self) -> Result<Answer, Failure> {
        let mut stale = Vec::new();
        let fresh = self.client.in_turn(|server| match self.send_to(server)? {
            answer if answer.is_stale => {
                stale.push(answer);
                Err(Failure::Outage(format!("{} is stale", server.name)))
            }
            answer => Ok(answer),
        });
        fresh
            .or_else(|failure| stale.into_iter().max_by_key(|answer| answer.version).ok_or(failure))
    }

    pub fn bytes(&self) -> Result<Vec<u8>, Failure> {
        Ok(self.answer()?.body.unwrap_or_default())
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        understood(&self.bytes()?)
    }

    /// `None` if the server refuses with this code.
    pub fn json_unless<T: DeserializeOwned>(&self, code: &str) -> Result<Option<T>> {
        match self.bytes() {
            Err(failure) if failure.is(code) => Ok(None),
            bytes => understood(&bytes?).map(Some),
        }
    }

    pub fn send_to(&self, server: &Server) -> Result<Answer, Failure> {
        let authorization = self.client.credentials.authorization().map_err(|error| {
            Failure::Refused { message: format!("{error:#}"), code: "unauthorized".into() }
        })?;
        let exchanged = self.exchange(server, authorization);
        let (head, body) = exchanged.map_err(|error| Failure::unreachable(&server.name, error))?;
        Answer::of(&server.name, head, body, self.etag.is_some(), self.client.is_for_a_pool)
    }

    fn exchange(
        &self,
        Server { agent, pool_url, .. }: &Server,
        authorization: Option<HeaderValue>,
    ) -> Result<(http::response::Parts, Vec<u8>), ureq::Error> {
        let query =
            form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.query).finish();
        let mut request = http::Request::builder()
            .method(&self.method)
            .uri(format!("{pool_url}{}?{query}", self.path));
        if let Some(authorization) = authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        if let Some(etag) = &self.etag {
            request = request.header(IF_NONE_MATCH, etag);
        }
        if self.is_confirmed {
            request = request.header(CACHE_CONTROL, "no-cache");
        }
        let request = agent
            .configure_request(request.body(self.body)?)
            .timeout_global(Some(self.timeout))
            .build();
        let (head, mut body) = agent.run(request)?.into_parts();
        Ok((head, body.with_config().read_to_vec()?))
    }
}
