//! What came back: allot's answer, allot's refusal, or an outage.

use serde::Deserialize;
use ureq::http::StatusCode;
use ureq::http::header::LOCATION;
use ureq::http::response::Parts;

pub struct Answer {
    /// `None` if it is the one that the request's `etag` stands for.
    pub body: Option<Vec<u8>>,
    pub version: Option<u64>,
    pub is_stale: bool,
    pub warning: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// allot said no, and would say it again.
    #[error("{message}")]
    Refused { message: String, code: String },
    #[error("{0}")]
    Outage(String),
}

impl Failure {
    pub fn is(&self, wanted: &str) -> bool {
        matches!(self, Self::Refused { code, .. } if code == wanted)
    }

    pub(super) fn unreachable(server: &str, error: ureq::Error) -> Self {
        let cause = error.to_string();
        let cure = match ["CaUsedAsEndEntity", "not valid for"]
            .iter()
            .any(|fault| cause.contains(fault))
        {
            true => {
                "; a server's certificate must name its host and must not be an authority's, so make it with \
                `openssl req -x509 -addext subjectAltName=DNS:HOST -addext basicConstraints=CA:FALSE`"
            }
            false => "",
        };
        Self::Outage(format!("cannot reach {server}: {cause}{cure}"))
    }
}

#[derive(Deserialize)]
struct Problem {
    r#type: String,
    code: String,
    detail: String,
}

impl Answer {
    /// A proxy may answer with any status, and what it says is neither a list nor a refusal.
    pub(super) fn of(
        server: &str,
        head: Parts,
        body: Vec<u8>,
        is_conditional: bool,
        needs_version: bool,
    ) -> Result<Self, Failure> {
        let header = |name: &str| head.headers.get(name).and_then(|value| value.to_str().ok());
        let (status, version) =
            (head.status, header("allot-version").and_then(|text| text.parse().ok()));
        let body = match status {
            StatusCode::OK if version.is_some() || !needs_version => Some(body),
            StatusCode::NOT_MODIFIED if is_conditional => None,
            _ => return Err(failure(server, status, header(LOCATION.as_str()), &body)),
        };
        let warning = header("allot-warning").map(str::to_owned);
        Ok(Self { body, version, is_stale: header("allot-stale").is_some(), warning })
    }
}

fn failure(server: &str, status: StatusCode, location: Option<&str>, body: &[u8]) -> Failure {
    let problem = serde_json::from_slice::<Problem>(body).ok();
    let Some(Problem { code, detail, .. }) =
        problem.filter(|problem| problem.r#type.starts_with("urn:allot:"))
    else {
        let cure = match location.filter(|_| status.is_redirection()) {
            Some(target) => {
                let base = target.split("/v1/pools/").next().unwrap_or(target);
                format!(
                    "it redirects to {base}, which is never followed; if allot is there, change --url"
                )
            }
            None => "check --url".to_owned(),
        };
        return Failure::Outage(format!(
            "{server} answered {status}, and not as allot would; {cure}"
        ));
    };
    let message = format!("{detail} ({} {code})", status.as_u16());
    match status.is_client_error() && status != StatusCode::REQUEST_TIMEOUT {
        true => Failure::Refused { message, code },
        false => Failure::Outage(message),
    }
}
