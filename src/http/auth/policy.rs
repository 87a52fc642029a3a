//! Who may do what. A route that is not named here needs a token, and `write` unless it is a GET
//! or a dry run.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;

use arc_swap::ArcSwap;
use axum::extract::{FromRequestParts, Request};
use axum::http::header::HOST;
use axum::http::{HeaderMap, Method, request::Parts};
use headers::authorization::{Basic, Bearer};
use headers::{Authorization, HeaderMapExt};
use percent_encoding::percent_decode_str;

use super::origin::{is_cross_origin, is_loopback, warn_once_if_forwarded};
use super::tokens::{Grant, Role, TokenHash, Tokens};
use crate::http::extract::query_values::Flag;
use crate::http::fast_path::LOOKUP_ROUTE;
use crate::http::respond::problem::{Code, Problem};
use crate::http::routes::{CHECK_IN_ROUTE, ENROLMENT_ROUTE, PLAN_ROUTE};
use crate::http::server::reload;
use crate::pool::PoolName;
use crate::sync::VitalTasks;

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
pub enum Requirement {
    Nothing,
    /// The role `read`, or nothing under `--public-read`.
    PublicRead,
    /// The role `read`, on every pool.
    ReadAll,
    /// The role `enroll`, for the producer in the path.
    AsProducer,
    /// The role `write`, or a token that names the producer in the path.
    AsNamedProducer,
    Role(Role),
}

impl Requirement {
    pub fn of(method: &Method, route: &str) -> Self {
        let reads = matches!(*method, Method::GET | Method::HEAD);
        match route {
            LOOKUP_ROUTE | "/v1/pools/{pool}/assignments" if reads => Self::PublicRead,
            "/v1/pools/{pool}/lookup" if method == Method::POST => Self::PublicRead,
            "/v1/plan" | PLAN_ROUTE if method == Method::POST => Self::Role(Role::Read),
            ENROLMENT_ROUTE | CHECK_IN_ROUTE if method == Method::PUT => Self::AsProducer,
            ENROLMENT_ROUTE if method == Method::DELETE => Self::AsNamedProducer,
            "/healthz" | "/readyz" | "/openapi.json" | "/docs" | "/docs/{file}" => Self::Nothing,
            "/metrics" => Self::ReadAll,
            _ if reads => Self::Role(Role::Read),
            _ => Self::Role(Role::Write),
        }
    }
}

/// Who sent a request that was let in. Without a token, no pool is hidden from it.
#[derive(Clone, Default)]
pub struct Caller(Option<(TokenHash, Arc<Grant>)>);

impl Caller {
    pub fn of(parts: &Parts) -> &Self {
        parts.extensions.get().unwrap_or(&Self(None))
    }

    pub fn has_token(&self) -> bool {
        self.0.is_some()
    }

    pub fn actor(&self) -> &str {
        self.0.as_ref().map_or("anonymous", |(_, grant)| grant.name.as_str())
    }

    pub fn sees(&self, pool: &PoolName) -> bool {
        self.0.as_ref().is_none_or(|(_, grant)| grant.covers_pool(pool.as_str()))
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self::of(parts).clone())
    }
}

impl Access {
    pub fn with_tokens(
        file: PathBuf,
        public_read: bool,
        tasks: &mut VitalTasks,
    ) -> anyhow::Result<Self> {
        Ok(Self::Tokens {
            tokens: reload::follow([file], |files| Tokens::parse(&files[0]), tasks)?,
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
        let (tokens, requirement) = match self {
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
            Self::Loopback | Self::Open => {
                warn_once_if_forwarded(request);
                return Ok(Caller(None));
            }
            Self::Tokens { tokens, public_read } => {
                match Requirement::of(request.method(), route) {
                    Requirement::Nothing => return Ok(Caller(None)),
                    Requirement::PublicRead if *public_read => return Ok(Caller(None)),
                    _ if is_dry_run(request) => (tokens.load(), Requirement::Role(Role::Read)),
                    requirement => (tokens.load(), requirement),
                }
            }
        };
        let hash = presented_token(request.headers())?;
        let grant = authenticate(&tokens, &hash)?;
        let segment = |name| segment_of(request.uri().path(), route, name);
        authorize(grant, requirement, segment("{pool}"), segment("{id}"))?;
        Ok(Caller(Some((hash, grant.clone()))))
    }

    /// The name of the token that a request has, whether or not it lets the request in.
    pub fn token_name(&self, headers: &HeaderMap) -> Option<String> {
        let Self::Tokens { tokens, .. } = self else { return None };
        Some(tokens.load().grant(&presented_token(headers).ok()?)?.name.to_string())
    }

    /// For a request that has waited, while its token may have been revoked.
    pub fn check_still_reads(&self, caller: &Caller, pool: &PoolName) -> Result<(), Problem> {
        let (Self::Tokens { tokens, .. }, Caller(Some((hash, _)))) = (self, caller) else {
            return Ok(());
        };
        authorize(
            authenticate(&tokens.load(), hash)?,
            Requirement::Role(Role::Read),
            Some(pool.as_str()),
            None,
        )
    }
}

/// The flag is read as every write reads it, and a route that has no such flag refuses it.
fn is_dry_run(request: &Request) -> bool {
    #[derive(serde::Deserialize)]
    struct DryRun {
        dry_run: Flag,
    }
    let query = request.uri().query().filter(|_| !request.method().is_safe());
    query
        .is_some_and(|query| serde_urlencoded::from_str(query).is_ok_and(|it: DryRun| it.dry_run.0))
}

fn presented_token(headers: &HeaderMap) -> Result<TokenHash, Problem> {
    if let Some(Authorization(bearer)) = headers.typed_get::<Authorization<Bearer>>() {
        Ok(Tokens::hash(bearer.token().trim()))
    } else if let Some(Authorization(basic)) = headers.typed_get::<Authorization<Basic>>() {
        Ok(Tokens::hash(basic.password().trim()))
    } else {
        Err(Code::Unauthorized
            .because("no token was sent; send one as `Bearer`, or as the password of `Basic`"))
    }
}

fn authenticate<'a>(tokens: &'a Tokens, hash: &TokenHash) -> Result<&'a Arc<Grant>, Problem> {
    tokens.grant(hash).ok_or_else(|| {
        Code::Unauthorized.because("the token is unknown or revoked; make one with `allot token`")
    })
}

fn authorize(
    grant: &Grant,
    requirement: Requirement,
    pool: Option<&str>,
    id: Option<&str>,
) -> Result<(), Problem> {
    let name = &grant.name;
    let role = match requirement {
        Requirement::Role(role) => role,
        Requirement::AsNamedProducer if grant.producers.is_empty() => Role::Write,
        Requirement::AsProducer | Requirement::AsNamedProducer => Role::Enroll,
        Requirement::Nothing | Requirement::PublicRead | Requirement::ReadAll => Role::Read,
    };
    let speaks_for_it =
        || id.is_some_and(|id| grant.covers_producer(&percent_decode_str(id).decode_utf8_lossy()));
    let refusal = match requirement {
        _ if grant.role < role => {
            format!("token `{name}` has the role `{}`; use one with `{role}`", grant.role)
        }
        Requirement::AsProducer | Requirement::AsNamedProducer if !speaks_for_it() => {
            format!("token `{name}` is not for this producer; use one that is")
        }
        Requirement::ReadAll if !grant.pools.is_empty() => {
            format!("token `{name}` is for named pools; use one for all pools")
        }
        _ if pool.is_some_and(|pool| !grant.covers_pool(pool)) => {
            format!("token `{name}` is not for this pool; use one that is")
        }
        _ => return Ok(()),
    };
    Err(Code::Forbidden.because(refusal))
}

/// The segment of `path` that stands for `name` in `route`. A pool's name never needs
/// percent-encoding, so one that has some matches no grant.
fn segment_of<'a>(path: &'a str, route: &str, name: &str) -> Option<&'a str> {
    let index = route.split('/').position(|segment| segment == name)?;
    Some(path.split('/').nth(index).unwrap_or_default())
}
