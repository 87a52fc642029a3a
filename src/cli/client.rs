//! The HTTP client behind the commands that talk to a server.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use ureq::http::header::{AUTHORIZATION, IF_NONE_MATCH};
use ureq::http::{self, HeaderValue, Method, StatusCode, Uri};
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};
use ureq::{Agent, Proxy};

use crate::http::is_loopback;
use crate::pool::PoolName;

/// Enough for the largest pool to be sent, planned and stored.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Args)]
pub struct Connection {
    /// The server
    #[arg(
        long,
        env = "ALLOT_URL",
        hide_env_values = true,
        default_value = "http://127.0.0.1:7171"
    )]
    url: String,
    /// A token from `allot token`. Prefer the variable: other users can see arguments
    #[arg(long, env = "ALLOT_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// Trust the PEM certificates in this file instead of the system's
    #[arg(long, env = "ALLOT_CA_CERT", value_name = "FILE")]
    ca_cert: Option<PathBuf>,
}

/// Speaks to one pool.
pub struct Client {
    agent: Agent,
    pool_url: String,
    /// For messages: the URL may hold a password.
    server: String,
    authorization: Option<HeaderValue>,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The server said no, and would say it again.
    #[error("{message}")]
    Refused { message: String, code: Option<String> },
    #[error("{0}")]
    Outage(String),
}

impl Failure {
    pub fn is_about_a_missing_pool(&self) -> bool {
        matches!(self, Self::Refused { code: Some(code), .. } if code == "pool_not_found")
    }
}

impl Connection {
    pub fn to(&self, pool: &PoolName) -> Result<Client> {
        let base = self.url.trim().trim_end_matches('/');
        let uri = base.parse::<Uri>().ok().filter(|uri| {
            matches!(uri.scheme_str(), Some("http" | "https")) && uri.query().is_none()
        });
        let authority = uri
            .as_ref()
            .and_then(Uri::authority)
            .context("--url must be like http://HOST:PORT or https://HOST")?;
        let token = self.token.as_deref().map(str::trim).filter(|token| !token.is_empty());
        let authorization = token.map(|token| HeaderValue::try_from(format!("Bearer {token}")));

        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(
                rustls::crypto::aws_lc_rs::default_provider(),
            ))
            .root_certs(self.roots()?);
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("allot/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(Proxy::try_from_env().filter(|_| !is_loopback(authority.as_str())))
            .timeout_connect(Some(CONNECT_TIMEOUT));
        Ok(Client {
            agent: config.build().into(),
            pool_url: format!("{base}/v1/pools/{pool}"),
            server: authority.as_str().rsplit('@').next().unwrap_or_default().to_owned(),
            authorization: authorization
                .transpose()
                .context("the token holds a control character")?,
        })
    }

    fn roots(&self) -> Result<RootCerts> {
        let Some(path) = &self.ca_cert else { return Ok(RootCerts::PlatformVerifier) };
        let pem = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let certificates: Vec<_> = (parse_pem(&pem).flatten())
            .filter_map(|item| {
                if let PemItem::Certificate(certificate) = item { Some(certificate) } else { None }
            })
            .collect();
        ensure!(!certificates.is_empty(), "{} holds no PEM certificate", path.display());
        Ok(RootCerts::new_with_certs(&certificates))
    }
}

impl Client {
    /// A request to a path below the pool's own.
    pub fn request(&self, method: Method, path: &str) -> Request<'_> {
        let url = format!("{}{path}", self.pool_url);
        Request {
            client: self,
            method,
            url,
            query: Vec::new(),
            body: &[],
            etag: None,
            timeout: DEFAULT_TIMEOUT,
        }
    }

    pub fn get(&self, path: &str) -> Request<'_> {
        self.request(Method::GET, path)
    }
}

pub struct Request<'a> {
    client: &'a Client,
    method: Method,
    url: String,
    query: Vec<(&'static str, String)>,
    pub body: &'a [u8],
    pub etag: Option<String>,
    pub timeout: Duration,
}

impl<'a> Request<'a> {
    /// Adds a query parameter, if it has a value.
    pub fn with(mut self, name: &'static str, value: Option<impl ToString>) -> Self {
        self.query.extend(value.map(|value| (name, value.to_string())));
        self
    }

    pub fn body(self, body: &'a [u8]) -> Self {
        Self { body, ..self }
    }

    /// The body of the answer, or `None` if it is the one that `etag` stands for.
    pub fn send(&self) -> Result<Option<Vec<u8>>, Failure> {
        let server = &self.client.server;
        let (head, body) = self
            .exchange()
            .map_err(|error| Failure::Outage(format!("cannot reach {server}: {error}")))?;
        // Anything may answer 200: a proxy's login page must not be taken for a list.
        let is_allot = head.headers.contains_key("allot-version");
        match head.status {
            StatusCode::OK if is_allot => Ok(Some(body)),
            StatusCode::NOT_MODIFIED if self.etag.is_some() => Ok(None),
            status => {
                let (message, code) = match serde_json::from_slice::<Problem>(&body) {
                    Ok(Problem { code, detail }) => {
                        (format!("{detail} ({} {code})", status.as_u16()), Some(code))
                    }
                    Err(_) => (
                        format!("{server} answered {status}, and not as allot would; check --url"),
                        None,
                    ),
                };
                // These two ask for a retry, as a proxy does when a whole fleet boots at once.
                let is_passing =
                    matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS);
                Err(if status.is_client_error() && !is_passing {
                    Failure::Refused { message, code }
                } else {
                    Failure::Outage(message)
                })
            }
        }
    }

    pub fn bytes(&self) -> Result<Vec<u8>, Failure> {
        self.send().map(Option::unwrap_or_default)
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.bytes()?)
            .context("the server's answer is not understood; is it newer than this allot?")
    }

    fn exchange(&self) -> Result<(http::response::Parts, Vec<u8>), ureq::Error> {
        let query =
            form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.query).finish();
        let mut request =
            http::Request::builder().method(&self.method).uri(format!("{}?{query}", self.url));
        if let Some(authorization) = &self.client.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        if let Some(etag) = &self.etag {
            request = request.header(IF_NONE_MATCH, etag);
        }
        let agent = &self.client.agent;
        let request = agent
            .configure_request(request.body(self.body)?)
            .timeout_global(Some(self.timeout))
            .build();
        let (head, mut body) = agent.run(request)?.into_parts();
        Ok((head, body.with_config().read_to_vec()?))
    }
}

#[derive(Deserialize)]
struct Problem {
    code: String,
    detail: String,
}
