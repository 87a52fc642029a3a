//! The policy says what each route requires of a token. A route that is not named here needs the
//! role `read` for a GET or a dry run, and `write` for anything else.

use axum::http::Method;
use percent_encoding::percent_decode_str;

use super::tokens::{Grant, Role};
use crate::http::respond::problem::{Code, Problem};
use crate::http::route_patterns::{
    CHECK_IN_ROUTE, ENROLMENT_ROUTE, LOOKUP_ROUTE, PLAN_ROUTE, PROBE_ROUTE,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Requirement {
    Nothing,
    /// The token needs the role `read`. Under `--public-read`, no token is needed.
    PublicRead,
    /// The token needs the role `read`, and must not be limited to some pools.
    ReadAll,
    /// The token needs the role `enroll`, and must cover the producer in the path.
    AsProducer,
    /// The token needs the role `write`, unless it has patterns and one of them matches the
    /// producer in the path.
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
            PROBE_ROUTE if method == Method::PUT => Self::Role(Role::Probe),
            "/healthz" | "/readyz" | "/openapi.json" | "/docs" | "/docs/" | "/docs/{file}" => {
                Self::Nothing
            }
            "/metrics" => Self::ReadAll,
            _ if reads => Self::Role(Role::Read),
            _ => Self::Role(Role::Write),
        }
    }
}

/// Checks a grant against a requirement. `segment` finds `{pool}` or `{id}` in the path, as it was
/// sent. Only a grant with limits needs that.
pub fn authorize<'a>(
    grant: &Grant,
    requirement: Requirement,
    segment: impl Fn(&'static str) -> Option<&'a str>,
) -> Result<(), Problem> {
    let name = &grant.name;
    let role = match requirement {
        Requirement::Role(role) => role,
        Requirement::AsNamedProducer if grant.producers.is_empty() => Role::Write,
        Requirement::AsProducer | Requirement::AsNamedProducer => Role::Enroll,
        Requirement::Nothing | Requirement::PublicRead | Requirement::ReadAll => Role::Read,
    };
    let covers_producer = || {
        segment("{id}")
            .is_some_and(|id| grant.covers_producer(&percent_decode_str(id).decode_utf8_lossy()))
    };
    let refusal = match requirement {
        _ if !grant.role.includes(role) => {
            format!("token `{name}` has the role `{}`; use one with `{role}`", grant.role)
        }
        Requirement::AsProducer | Requirement::AsNamedProducer if !covers_producer() => {
            format!("token `{name}` is not for this producer; use one that is")
        }
        Requirement::ReadAll if !grant.pools.is_empty() => {
            format!("token `{name}` is for named pools; use one for all pools")
        }
        _ if !grant.pools.is_empty()
            && segment("{pool}").is_some_and(|pool| !grant.covers_pool(pool)) =>
        {
            format!("token `{name}` is not for this pool; use one that is")
        }
        _ => return Ok(()),
    };
    Err(Code::Forbidden.because(refusal))
}
