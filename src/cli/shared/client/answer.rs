//! Sorts what comes back into allot's answer, allot's refusal, or an outage.

use anyhow::Context;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use ureq::http::StatusCode;
use ureq::http::header::LOCATION;
use ureq::http::response::Parts;

use super::mirrors::Problem;

pub struct Answer {
    /// The body is `None` if it still has the `ETag` that the request named.
    pub body: Option<Vec<u8>>,
    pub version: Option<u64>,
    /// A stale server cannot tell whether a newer generation exists.
    pub is_stale: bool,
    pub warning: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// allot refused the request, and would refuse it again.
    #[error("{message}")]
    Refused { message: String, code: String, suggestion: Option<String> },
    /// allot did not answer, or could not. Another server or a later attempt may succeed.
    #[error("{0}")]
    Outage(String),
}

impl Answer {
    /// Accepts only an answer that is allot's. A proxy may answer with any status, and what it says
    /// is neither a list nor a refusal.
    pub(super) fn from_response(
        server: &str,
        head: Parts,
        body: Vec<u8>,
        is_conditional: bool,
        expects_version: bool,
    ) -> Result<Self, Failure> {
        let header = |name: &str| head.headers.get(name).and_then(|value| value.to_str().ok());
        let version = header("allot-version").and_then(|text| text.parse().ok());
        let body = match head.status {
            StatusCode::OK if version.is_some() || !expects_version => Some(body),
            StatusCode::NOT_MODIFIED if is_conditional => None,
            status => {
                return Err(match problem_in(&body) {
                    Some(problem) => Failure::from_problem(status, problem),
                    None => Failure::not_from_allot(server, status, header(LOCATION.as_str())),
                });
            }
        };
        let warning = header("allot-warning").map(str::to_owned);
        Ok(Self { body, version, is_stale: header("allot-stale").is_some(), warning })
    }
}

impl Failure {
    /// Returns true if this is a refusal with the error code `wanted`.
    pub fn has_code(&self, wanted: &str) -> bool {
        matches!(self, Self::Refused { code, .. } if code == wanted)
    }

    pub(super) fn unreachable(server: &str, error: ureq::Error) -> Self {
        const CERTIFICATE_CURE: &str = "; a server's certificate must name its host and must not be an authority's, so make it with \
            `openssl req -x509 -addext subjectAltName=DNS:HOST -addext basicConstraints=CA:FALSE`";
        let cause = error.to_string();
        let is_bad_certificate =
            cause.contains("CaUsedAsEndEntity") || cause.contains("not valid for");
        let cure = if is_bad_certificate { CERTIFICATE_CURE } else { "" };
        Self::Outage(format!("cannot reach {server}: {cause}{cure}"))
    }

    fn from_problem(status: StatusCode, Problem { code, detail, suggestion, .. }: Problem) -> Self {
        let message = format!("{detail} ({} {code})", status.as_u16());
        let would_recur = status.is_client_error() && status != StatusCode::REQUEST_TIMEOUT;
        if would_recur {
            Self::Refused { message, code, suggestion }
        } else {
            Self::Outage(message)
        }
    }

    fn not_from_allot(server: &str, status: StatusCode, location: Option<&str>) -> Self {
        let cure = match location {
            Some(target) if status.is_redirection() => {
                let base = target.split("/v1/pools/").next().unwrap_or(target);
                format!(
                    "it redirects to {base}, which is never followed; if allot is there, change --url"
                )
            }
            _ => "check --url".to_owned(),
        };
        Self::Outage(format!("{server} answered {status}, and not as allot would; {cure}"))
    }
}

/// Returns the problem document in `body`, if it is one of allot's.
fn problem_in(body: &[u8]) -> Option<Problem> {
    let problem: Problem = serde_json::from_slice(body).ok()?;
    problem.r#type.starts_with("urn:allot:").then_some(problem)
}

pub fn parse_answer<T: DeserializeOwned>(body: &[u8]) -> anyhow::Result<T> {
    serde_json::from_slice(body)
        .context("the server's answer is not understood; is it another release than this allot?")
}

/// Returns the `ETag` that a server gives this body. It depends on the body alone, so a client need
/// not keep the header.
pub fn etag_of(body: &[u8]) -> String {
    format!("\"{}\"", hex::encode(Sha256::digest(body)))
}
