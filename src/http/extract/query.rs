//! Query strings. A struct that derives `Deserialize` and `IntoParams` gives a route its parser and
//! its OpenAPI parameters. Each denies unknown fields: a misspelt `dry_run` must not publish.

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

/// Tries the parameters one by one, because serde's own error does not name the one at fault.
#[cold]
fn first_fault<T: DeserializeOwned + IntoParams>(query: &str) -> Option<Problem> {
    let known: Vec<_> = T::into_params(|| None).into_iter().map(|known| known.name).collect();
    let known: Vec<_> = known.iter().map(String::as_str).collect();
    let mut seen = Vec::new();
    query.split('&').find_map(|pair| {
        let (name, _) = form_urlencoded::parse(pair.as_bytes()).next()?;
        let fault = match serde_urlencoded::from_str::<T>(pair) {
            _ if !known.contains(&&*name) => return Some(unknown(&name, &known)),
            Err(error) => error.to_string(),
            Ok(_) if seen.contains(&name) => "is given twice; keep one".to_owned(),
            Ok(_) => {
                seen.push(name);
                return None;
            }
        };
        Some(Code::InvalidParameter.because(format_args!("`{name}` {fault}")).at(&name))
    })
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

pub type NoQuery = Query<NoParameters>;
