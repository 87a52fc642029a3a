//! Access control, which admits or refuses each request before its handler runs.

use std::path::PathBuf;
use std::sync::Arc;

use arc_swap::ArcSwap;
use axum::extract::Request;
use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use headers::authorization::Basic;
use headers::{Authorization, HeaderMapExt};

use super::caller::Caller;
use super::origin::{is_cross_origin, is_forwarded, names_loopback_host};
use super::policy::{Requirement, authorize};
use super::tokens::{Grant, Role, TokenHash, TokenLabel, Tokens};
use crate::http::extract::query_values::Flag;
use crate::http::reload::Reloader;
use crate::http::respond::problem::{Code, Problem};
use crate::pool::PoolName;
use crate::service::VitalTasks;

pub enum Access {
    /// No token is needed, and only this machine is served.
    Loopback,
    /// No token is needed, and anyone who can connect is served.
    Open,
    /// A request needs one of these tokens. With `public_read`, reading lists needs none.
    Tokens { tokens: Arc<ArcSwap<Tokens>>, public_read: bool },
}

impl Access {
    pub fn with_tokens(
        file: PathBuf,
        public_read: bool,
        reloader: &mut Reloader,
        tasks: &mut VitalTasks,
    ) -> anyhow::Result<Self> {
        Ok(Self::Tokens {
            tokens: reloader.follow([file], |files| Tokens::parse(&files[0]), tasks)?,
            public_read,
        })
    }

    /// Admits or refuses a request by its head alone, before any of its body is read.
    pub fn admit(&self, request: &Request, route: &str) -> Result<Caller, Problem> {
        if !request.method().is_safe() && is_cross_origin(request) {
            return Err(Code::CrossOrigin.because(
                "a page from another origin may not write here; use a script or the CLI",
            ));
        }
        // A proxy's health checks get through, so that its users see why they are refused.
        if matches!(self, Self::Loopback) && !matches!(route, "/healthz" | "/readyz") {
            check_is_local(request)?;
        }
        let Self::Tokens { tokens, public_read } = self else { return Ok(Caller::ANONYMOUS) };
        let requirement = match Requirement::of(request.method(), route) {
            Requirement::Nothing => return Ok(Caller::ANONYMOUS),
            Requirement::PublicRead if *public_read => return Ok(Caller::ANONYMOUS),
            _ if is_dry_run(request) => Requirement::Role(Role::Read),
            requirement => requirement,
        };
        let hash = presented_token(request.headers())?;
        let tokens = tokens.load();
        let grant = authenticate(&tokens, &hash)?;
        let segment = |name| segment_of(request.uri().path(), route, name);
        authorize(grant, requirement, segment)?;
        Ok(Caller::with_token(hash, grant.clone()))
    }

    /// Describes the token that a request carries, whether or not that admits the request.
    pub fn token_label(&self, headers: &HeaderMap) -> Option<TokenLabel> {
        let Self::Tokens { tokens, .. } = self else { return None };
        let hash = presented_token(headers).ok()?;
        Some(TokenLabel::new(tokens.load().grant(&hash)?, &hash))
    }

    /// Checks that a caller may still read a pool. Its token may have been revoked while it waited.
    pub fn check_still_reads(&self, caller: &Caller, pool: &PoolName) -> Result<(), Problem> {
        let (Self::Tokens { tokens, .. }, Some(hash)) = (self, caller.token_hash()) else {
            return Ok(());
        };
        let segment = |name| (name == "{pool}").then_some(pool.as_str());
        authorize(authenticate(&tokens.load(), hash)?, Requirement::Role(Role::Read), segment)
    }
}

fn check_is_local(request: &Request) -> Result<(), Problem> {
    if is_forwarded(request) {
        return Err(Code::ProxyNotAllowed.because(
            "this request came through a proxy or in HTTP/1.0, and without --tokens only this \
             machine is served; add --tokens, or --no-auth if the proxy authenticates",
        ));
    }
    if !names_loopback_host(request) {
        return Err(Code::HostNotAllowed.because(
            "without --tokens only a loopback Host is served; add --tokens, or --no-auth",
        ));
    }
    Ok(())
}

/// Returns whether a write says `dry_run=true`. The flag is parsed just as handlers parse it, and a
/// route without such a flag refuses it, so no real write can pass for a dry run.
fn is_dry_run(request: &Request) -> bool {
    #[derive(serde::Deserialize)]
    struct DryRun {
        dry_run: Flag,
    }
    if request.method().is_safe() {
        return false;
    }
    let query = request.uri().query().unwrap_or_default();
    matches!(serde_urlencoded::from_str(query), Ok(DryRun { dry_run: Flag(true) }))
}

fn presented_token(headers: &HeaderMap) -> Result<TokenHash, Problem> {
    // A typed header would copy the value, which every look-up would pay for.
    let words = headers
        .get(AUTHORIZATION)
        .and_then(|it| str::from_utf8(it.as_bytes()).ok()?.split_once(' '));
    if let Some((_, token)) = words.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) {
        Ok(Tokens::hash(token.trim()))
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

/// Returns the segment of `path` that stands for `name` in `route`, without decoding it. A pool's
/// name never needs percent-encoding, so one that has some matches no grant.
fn segment_of<'a>(path: &'a str, route: &str, name: &str) -> Option<&'a str> {
    let index = route.split('/').position(|segment| segment == name)?;
    Some(path.split('/').nth(index).unwrap_or_default())
}
