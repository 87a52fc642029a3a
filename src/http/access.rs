//! Who may do what. A route that is not named here needs a token, and `write` unless it is a GET.

use std::convert::Infallible;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;

use arc_swap::ArcSwap;
use axum::extract::{FromRequestParts, Request};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method, request::Parts};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::problem::{Code, Problem};
use super::reload;
use super::tokens::{Grant, Role, Tokens};
use crate::pool::PoolName;

pub enum Access {
    /// No tokens, and only for this machine.
    Loopback,
    /// No tokens, for anyone who can connect.
    Open,
    Tokens {
        tokens: Arc<ArcSwap<Tokens>>,
        public_read: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Nothing,
    /// The role `read`, or nothing under `--public-read`.
    PublicRead,
    /// The role `read`, on every pool.
    ReadAll,
    Role(Role),
}

impl Need {
    pub fn of(method: &Method, route: &str) -> Self {
        let reads = matches!(*method, Method::GET | Method::HEAD);
        match route {
            "/v1/pools/{pool}/assignments/{producer}" | "/v1/pools/{pool}/assignments" if reads => {
                Self::PublicRead
            }
            "/v1/pools/{pool}/lookup" if method == Method::POST => Self::PublicRead,
            "/v1/plan" if method == Method::POST => Self::Role(Role::Read),
            "/v1/pools/{pool}/producers/{id}" if method == Method::PUT => Self::Role(Role::Enroll),
            "/healthz" | "/readyz" | "/openapi.json" | "/docs" | "/docs/{file}" => Self::Nothing,
            "/metrics" => Self::ReadAll,
            _ if reads => Self::Role(Role::Read),
            _ => Self::Role(Role::Write),
        }
    }
}

/// Who sent a request that was let in. Without a token, no pool is hidden from it.
#[derive(Clone, Default)]
pub struct Caller(Option<Arc<Grant>>);

impl Caller {
    pub fn of(parts: &Parts) -> &Self {
        parts.extensions.get().unwrap_or(&Self(None))
    }

    pub fn took_token(&self) -> bool {
        self.0.is_some()
    }

    pub fn actor(&self) -> &str {
        self.0.as_ref().map_or("anonymous", |grant| grant.name.as_str())
    }

    pub fn sees(&self, pool: &PoolName) -> bool {
        self.0.as_ref().is_none_or(|grant| grant.covers(pool.as_str()))
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self::of(parts).clone())
    }
}

impl Access {
    pub fn with_tokens(file: PathBuf, public_read: bool) -> anyhow::Result<Self> {
        Ok(Self::Tokens {
            tokens: reload::follow([file], |files| Tokens::parse(&files[0]))?,
            public_read,
        })
    }

    /// Decides from the head of a request alone, before any of its body is read.
    pub fn admit(&self, request: &Request, route: &str) -> Result<Caller, Problem> {
        if !request.method().is_safe() && is_cross_origin(request) {
            return Err(Code::CrossOrigin.because(
                "a page from another origin may not write here; use a script or the CLI",
            ));
        }
        let (tokens, need) = match self {
            // A page can point its own name at 127.0.0.1, but it cannot change the Host it sends.
            Self::Loopback
                if !request
                    .headers()
                    .get(HOST)
                    .is_none_or(|host| host.to_str().is_ok_and(is_loopback)) =>
            {
                return Err(Code::HostNotAllowed.because(
                    "without --tokens only a loopback Host is served; add --tokens, or --no-auth",
                ));
            }
            Self::Loopback | Self::Open => return Ok(Caller(None)),
            Self::Tokens { tokens, public_read } => match Need::of(request.method(), route) {
                Need::Nothing => return Ok(Caller(None)),
                Need::PublicRead if *public_read => return Ok(Caller(None)),
                need => (tokens.load(), need),
            },
        };
        let grant = authenticate(&tokens, request.headers().get(AUTHORIZATION))?;
        authorize(grant, need, pool_in(request.uri().path(), route))?;
        Ok(Caller(Some(grant.clone())))
    }
}

fn authenticate<'a>(
    tokens: &'a Tokens,
    header: Option<&HeaderValue>,
) -> Result<&'a Arc<Grant>, Problem> {
    let Some((scheme, credentials)) =
        header.and_then(|header| header.to_str().ok()?.split_once(' '))
    else {
        return Err(Code::Unauthorized
            .because("no token was sent; send one as `Bearer`, or as the password of `Basic`"));
    };
    let grant = if scheme.eq_ignore_ascii_case("bearer") {
        tokens.grant(credentials.trim().as_bytes())
    } else if scheme.eq_ignore_ascii_case("basic") {
        let pair = BASE64_STANDARD.decode(credentials.trim()).unwrap_or_default();
        pair.splitn(2, |&byte| byte == b':')
            .nth(1)
            .and_then(|password| tokens.grant(password.trim_ascii()))
    } else {
        None
    };
    grant.ok_or_else(|| {
        Code::Unauthorized.because("the token is unknown or revoked; make one with `allot token`")
    })
}

fn authorize(grant: &Grant, need: Need, pool: Option<&str>) -> Result<(), Problem> {
    let name = &grant.name;
    let refusal = match need {
        Need::Role(role) if grant.role < role => {
            format!(
                "token `{name}` has the role `{}`; use one with `{}`",
                grant.role.as_str(),
                role.as_str()
            )
        }
        Need::ReadAll if !grant.pools.is_empty() => {
            format!("token `{name}` is for named pools; use one for all pools")
        }
        _ if pool.is_some_and(|pool| !grant.covers(pool)) => {
            format!("token `{name}` is not for this pool; use one that is")
        }
        _ => return Ok(()),
    };
    Err(Code::Forbidden.because(refusal))
}

/// The segment of `path` that stands for `{pool}`. A pool's name never needs percent-encoding, so
/// one that has some matches no grant.
fn pool_in<'a>(path: &'a str, route: &str) -> Option<&'a str> {
    let rest = path.get(route.find("{pool}")?..).unwrap_or_default();
    rest.split('/').next()
}

/// Whether a host, with or without a port, is this machine.
pub fn is_loopback(host: &str) -> bool {
    let name = match host.rsplit_once(':') {
        Some((name, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => name,
        _ => host,
    };
    let address = name.trim_start_matches('[').trim_end_matches(']').parse::<IpAddr>();
    address.map_or_else(
        |_| name.trim_end_matches('.').eq_ignore_ascii_case("localhost"),
        |address| address.is_loopback(),
    )
}

/// Browsers say where a request comes from. Other clients send neither header.
fn is_cross_origin(request: &Request) -> bool {
    let header =
        |name: &str| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    if let Some(site) = header("sec-fetch-site") {
        return !matches!(site, "same-origin" | "none");
    }
    let authority = |text: &str| text.parse::<Authority>().ok();
    header(ORIGIN.as_str()).is_some_and(|origin| {
        let origin = origin.split_once("://").and_then(|(_, rest)| authority(rest));
        origin.is_none() || origin != header(HOST.as_str()).and_then(authority)
    })
}
