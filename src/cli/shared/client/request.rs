//! Builds requests, and sends each to the servers in turn until one answers.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Result;
use serde::de::DeserializeOwned;
use ureq::Agent;
use ureq::http::header::{AUTHORIZATION, CACHE_CONTROL, IF_NONE_MATCH};
use ureq::http::{self, HeaderValue, Method};

use super::answer::{Answer, Failure, parse_answer};
use super::credentials::Credentials;
use super::pin::Pin;

/// The default timeout leaves time for the largest pool to be sent, planned and stored.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

/// A client speaks to one pool, or to the index of pools, on any of several servers.
pub struct Client {
    pub servers: Vec<Server>,
    credentials: Credentials,
    /// Every answer about a pool names a version, so one that names none is not from allot.
    expects_version: bool,
    /// The next request starts with the server at this index.
    preferred: AtomicUsize,
}

pub struct Server {
    pub(super) agent: Agent,
    /// Each request's path is appended to this URL of the pool, or of the index.
    pub(super) base_url: String,
    /// Messages show this host and port, because the URL may hold a password.
    pub name: String,
}

impl Server {
    /// Names the server and any proxy on the way, since either may be what cannot be reached.
    fn route(&self) -> String {
        match self.agent.config().proxy() {
            Some(proxy) => {
                format!("{} through the proxy {}:{}", self.name, proxy.host(), proxy.port())
            }
            None => self.name.clone(),
        }
    }
}

impl Client {
    pub(super) fn new(
        servers: Vec<Server>,
        credentials: Credentials,
        expects_version: bool,
    ) -> Self {
        Self { servers, credentials, expects_version, preferred: AtomicUsize::new(0) }
    }

    /// Starts a request for `path`, which is relative to the pool's URL.
    pub fn request(&self, method: Method, path: &str) -> Request<'_> {
        Request {
            client: self,
            method,
            path: path.to_owned(),
            query: Vec::new(),
            body: &[],
            etag: None,
            no_cache: false,
            timeout: DEFAULT_TIMEOUT,
        }
    }

    pub fn get(&self, path: &str) -> Request<'_> {
        self.request(Method::GET, path)
    }

    /// Tries each server in turn, until one answers or refuses. The next call starts with the one
    /// that answered, or with the one after it if it refused.
    pub fn try_each_server<T>(
        &self,
        mut attempt: impl FnMut(&Server) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let (first, mut outages) = (self.preferred.load(Relaxed), Vec::new());
        for index in (first..self.servers.len()).chain(0..first) {
            match attempt(&self.servers[index]) {
                Err(Failure::Outage(cause)) => outages.push(cause),
                result => {
                    let next = if result.is_ok() { index } else { index + 1 };
                    self.preferred.store(next % self.servers.len(), Relaxed);
                    return result;
                }
            }
        }
        outages.dedup();
        Err(Failure::Outage(outages.join("; ")))
    }
}

pub struct Request<'a> {
    client: &'a Client,
    method: Method,
    path: String,
    query: Vec<(&'static str, String)>,
    body: &'a [u8],
    /// If the answer still has this `ETag`, the server sends no body.
    pub etag: Option<String>,
    /// If this is set, the server must ask its database for a newer generation before it answers.
    pub no_cache: bool,
    /// Each server gets this much time of its own.
    pub timeout: Duration,
}

impl<'a> Request<'a> {
    /// Adds a query parameter, if it has a value.
    pub fn with(mut self, name: &'static str, value: Option<impl ToString>) -> Self {
        self.query.extend(value.map(|value| (name, value.to_string())));
        self
    }

    pub fn has(&self, name: &str) -> bool {
        self.query.iter().any(|(known, _)| *known == name)
    }

    /// Names the generation to read.
    pub fn at(self, pin: Pin) -> Self {
        self.with("version", pin.version).with("at", pin.at)
    }

    pub fn body(self, body: &'a [u8]) -> Self {
        Self { body, ..self }
    }

    /// Returns the first answer that is not stale. Failing that, it returns the newest stale one.
    pub fn answer(&self) -> Result<Answer, Failure> {
        let mut stale = Vec::new();
        let fresh = self.client.try_each_server(|server| {
            let answer = self.send_to(server)?;
            if !answer.is_stale {
                return Ok(answer);
            }
            stale.push(answer);
            Err(Failure::Outage(format!("{} is stale", server.name)))
        });
        fresh
            .or_else(|failure| stale.into_iter().max_by_key(|answer| answer.version).ok_or(failure))
    }

    pub fn bytes(&self) -> Result<Vec<u8>, Failure> {
        Ok(self.answer()?.body.unwrap_or_default())
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        parse_answer(&self.bytes()?)
    }

    /// Parses the answer, or returns `None` if the server refuses with the error code `code`.
    pub fn json_unless<T: DeserializeOwned>(&self, code: &str) -> Result<Option<T>> {
        match self.bytes() {
            Err(failure) if failure.has_code(code) => Ok(None),
            bytes => parse_answer(&bytes?).map(Some),
        }
    }

    /// Sends the request to this server alone.
    pub fn send_to(&self, server: &Server) -> Result<Answer, Failure> {
        let authorization =
            self.client.credentials.authorization().map_err(|error| Failure::Refused {
                message: format!("{error:#}"),
                code: "unauthorized".into(),
                suggestion: None,
            })?;
        let exchanged = self.exchange(server, authorization);
        let (head, body) =
            exchanged.map_err(|error| Failure::unreachable(&server.route(), error))?;
        Answer::from_response(
            &server.name,
            head,
            body,
            self.etag.is_some(),
            self.client.expects_version,
        )
    }

    fn exchange(
        &self,
        Server { agent, base_url, .. }: &Server,
        authorization: Option<HeaderValue>,
    ) -> Result<(http::response::Parts, Vec<u8>), ureq::Error> {
        let query =
            form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.query).finish();
        let mut request = http::Request::builder()
            .method(&self.method)
            .uri(format!("{base_url}{}?{query}", self.path));
        if let Some(authorization) = authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        if let Some(etag) = &self.etag {
            request = request.header(IF_NONE_MATCH, etag);
        }
        if self.no_cache {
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
