//! The parser of query strings. A struct that derives `Deserialize` and `IntoParams` gives a route
//! both its parser and its OpenAPI parameters. Each such struct denies unknown fields, because a
//! misspelt `dry_run` must not publish.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use utoipa::IntoParams;

use crate::http::respond::problem::{Code, Problem};
use crate::pool::{nearest, quoted};

pub struct Query<T>(pub T);

impl<S: Sync, T: DeserializeOwned + IntoParams> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        Self::parse(parts.uri.query().unwrap_or_default())
    }
}

impl<T: DeserializeOwned + IntoParams> Query<T> {
    pub fn parse(query: &str) -> Result<Self, Problem> {
        serde_urlencoded::from_str(query).map(Self).map_err(|error| {
            first_fault::<T>(query).unwrap_or_else(|| Code::InvalidParameter.because(error))
        })
    }
}

/// Finds the first parameter that is at fault by trying them one by one, because serde's own error
/// does not name it.
#[cold]
fn first_fault<T: DeserializeOwned + IntoParams>(query: &str) -> Option<Problem> {
    let known: Vec<_> = T::into_params(|| None).into_iter().map(|known| known.name).collect();
    let known: Vec<_> = known.iter().map(String::as_str).collect();
    let mut seen = Vec::new();
    for pair in query.split('&') {
        let Some((name, _)) = form_urlencoded::parse(pair.as_bytes()).next() else { continue };
        if !known.contains(&&*name) {
            return Some(unknown(&name, &known));
        }
        let invalid = |fault: &str| {
            Code::InvalidParameter.because(format_args!("`{name}` {fault}")).at(&name)
        };
        if let Err(error) = serde_urlencoded::from_str::<T>(pair) {
            return Some(invalid(&error.to_string()));
        }
        if seen.contains(&name) {
            return Some(invalid("is given twice; keep one"));
        }
        seen.push(name);
    }
    None
}

fn unknown(name: &str, known: &[&str]) -> Problem {
    let cure = match nearest(name, known) {
        Some(near) => format!("did you mean `{near}`?"),
        None if known.is_empty() => "this route takes none".to_owned(),
        None => format!("this route takes: {}", known.join(", ")),
    };
    Code::UnknownParameter
        .because(format_args!("unknown parameter {}; {cure}", quoted(name)))
        .at(name)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoParameters {}

impl IntoParams for NoParameters {
    fn into_params(
        _: impl Fn() -> Option<utoipa::openapi::path::ParameterIn>,
    ) -> Vec<utoipa::openapi::path::Parameter> {
        Vec::new()
    }
}

/// A handler that has no parameters takes this extractor, so that any parameter is refused.
pub type NoQuery = Query<NoParameters>;
