//! Every error is served as an RFC 9457 problem document. This file has the one mapping from causes
//! to statuses.

use std::fmt::Display;

use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use strum::{IntoStaticStr, VariantArray};
use utoipa::ToSchema;

use crate::pool::{Flaw, Invalid, quoted};
use crate::{service, store};

pub const CONTENT_TYPE_PROBLEM: &str = "application/problem+json";

macro_rules! codes {
    ($($variant:ident $status:ident $title:literal,)+) => {
        /// The kind of error, as a word that stays the same in later releases.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema, IntoStaticStr, VariantArray)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        pub enum Code { $($variant),+ }

        impl Code {
            /// Returns the code's word, its HTTP status and its title.
            pub fn describe(self) -> (&'static str, StatusCode, &'static str) {
                match self { $(Self::$variant => (self.into(), StatusCode::$status, $title)),+ }
            }
        }
    };
}

codes! {
    UnreadableBody BAD_REQUEST "The body cannot be read",
    UnknownParameter BAD_REQUEST "Unknown query parameter",
    InvalidParameter BAD_REQUEST "Invalid parameter",
    Unauthorized UNAUTHORIZED "No valid token",
    Forbidden FORBIDDEN "The token lacks the right",
    HostNotAllowed FORBIDDEN "Host not allowed",
    ProxyNotAllowed FORBIDDEN "Request through a proxy",
    CrossOrigin FORBIDDEN "Request from another origin",
    RouteNotFound NOT_FOUND "No such route",
    PoolNotFound NOT_FOUND "No such pool",
    VersionNotFound NOT_FOUND "No such version",
    ProducerNotFound NOT_FOUND "No such producer",
    ConsumerNotFound NOT_FOUND "No such consumer",
    ZoneNotFound NOT_FOUND "No such zone",
    LabelNotFound NOT_FOUND "No such label",
    MethodNotAllowed METHOD_NOT_ALLOWED "Method not allowed",
    BodyTimeout REQUEST_TIMEOUT "The body came too slowly",
    MassRemoval CONFLICT "The write removes most of the pool",
    MaxChanged CONFLICT "The write changes too many lists",
    RolloutHeld CONFLICT "The write releases a paused or halted rollout",
    ProducerListed CONFLICT "The producer is listed, not enrolled",
    FormatTooNew CONFLICT "Stored by a newer allot",
    VersionLost GONE "The version was lost in a restore",
    VersionPruned GONE "The version was pruned",
    PreconditionFailed PRECONDITION_FAILED "The pool has moved on",
    BodyTooLarge PAYLOAD_TOO_LARGE "The body is too large",
    UnknownField UNPROCESSABLE_ENTITY "Unknown field",
    InvalidValue UNPROCESSABLE_ENTITY "Invalid value",
    ConflictingMembers UNPROCESSABLE_ENTITY "Members conflict",
    TooFewConsumers UNPROCESSABLE_ENTITY "Fewer active consumers than the fanout",
    TooFewMeasured UNPROCESSABLE_ENTITY "Too few producers have a figure",
    LimitExceeded UNPROCESSABLE_ENTITY "Past a limit",
    CorruptGeneration INTERNAL_SERVER_ERROR "A stored generation is damaged",
    InternalError INTERNAL_SERVER_ERROR "Internal error",
    DatabaseUnavailable SERVICE_UNAVAILABLE "The database is unavailable",
    PoolStale SERVICE_UNAVAILABLE "This server cannot confirm the pool",
    Busy SERVICE_UNAVAILABLE "Too much work in flight",
}

impl Code {
    pub fn because(self, detail: impl Display) -> Problem {
        let (code, status, title) = self.describe();
        Problem(Box::new(ProblemDocument {
            r#type: format!("urn:allot:problem:{code}"),
            title,
            status: status.as_u16(),
            code: self,
            detail: detail.to_string(),
            field: None,
            suggestion: None,
            cause: None,
        }))
    }
}

/// An error on its way to the client. It is boxed, so that results stay small when nothing goes
/// wrong.
#[derive(Clone)]
pub struct Problem(Box<ProblemDocument>);

/// An error, as RFC 9457 describes it.
#[derive(Clone, Serialize, ToSchema)]
#[schema(as = Problem, example = json!({
    "type": "urn:allot:problem:producer_not_found",
    "title": "No such producer",
    "status": 404,
    "code": "producer_not_found",
    "detail": "pool `tsdb` has no producer `WEB-19`; did you mean `web-19`?",
    "suggestion": "web-19"
}))]
pub struct ProblemDocument {
    /// A URN that names the kind of error. It is the same for every error with this code.
    r#type: String,
    /// A short summary, which is the same for every error with this code.
    title: &'static str,
    status: u16,
    code: Code,
    /// What went wrong, and how to put it right.
    detail: String,
    /// The path of the field, or the name of the parameter, that is at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
    /// The producer, consumer or zone that was probably meant, if one is spelled almost alike.
    #[serde(skip_serializing_if = "Option::is_none")]
    suggestion: Option<String>,
    #[serde(skip)]
    cause: Option<Cause>,
}

/// The server's own account of a failure. It travels with the response as far as the log, and is
/// never sent to the client.
#[derive(Clone)]
pub struct Cause(pub String);

impl Problem {
    /// Tells of a write that has failed. Its commit may have been lost only on the way back.
    pub fn of_write(error: service::Error) -> Self {
        let is_outage = error.is_outage();
        let mut problem = Self::from(error);
        if is_outage {
            problem.0.detail +=
                ". A write may have been stored all the same, and is safe to repeat";
        }
        problem
    }

    /// Names the field or the parameter that is at fault.
    pub fn at(mut self, field: &str) -> Self {
        self.0.field = Some(field.to_owned());
        self
    }

    /// Returns whether something was not found that a newer generation, unknown to this replica,
    /// could have.
    pub fn is_absence(&self) -> bool {
        matches!(self.0.code, Code::PoolNotFound | Code::ProducerNotFound | Code::ConsumerNotFound)
    }

    pub fn code(&self) -> Code {
        self.0.code
    }

    pub fn detail(&self) -> &str {
        &self.0.detail
    }

    fn caused_by(mut self, cause: impl Display) -> Self {
        self.0.cause = Some(Cause(cause.to_string()));
        self
    }
}

impl From<Invalid> for Problem {
    fn from(invalid: Invalid) -> Self {
        let code = match invalid.flaw {
            Flaw::Unreadable => Code::UnreadableBody,
            Flaw::UnknownField => Code::UnknownField,
            Flaw::InvalidValue => Code::InvalidValue,
            Flaw::ConflictingMembers => Code::ConflictingMembers,
            Flaw::TooFewConsumers => Code::TooFewConsumers,
            Flaw::LimitExceeded => Code::LimitExceeded,
        };
        let mut problem = code.because(&invalid);
        problem.0.field = invalid.field().map(str::to_owned);
        problem
    }
}

impl From<service::Error> for Problem {
    fn from(error: service::Error) -> Self {
        use service::Error::*;
        let code = match error {
            Invalid(invalid) => return invalid.into(),
            TooFewMeasured(_) => Code::TooFewMeasured,
            LabelNotFound { .. } => Code::LabelNotFound,
            PoolNotFound(_) | PoolRetired { .. } => Code::PoolNotFound,
            VersionNotFound { .. } | TooEarly { .. } => Code::VersionNotFound,
            VersionLost { .. } => Code::VersionLost,
            VersionPruned { .. } => Code::VersionPruned,
            ProducerNotFound { .. } => Code::ProducerNotFound,
            ConsumerNotFound { .. } => Code::ConsumerNotFound,
            ZoneNotFound { .. } => Code::ZoneNotFound,
            ProducerListed(_) => Code::ProducerListed,
            MassRemoval(_) => Code::MassRemoval,
            MaxChanged { .. } => Code::MaxChanged,
            RolloutHeld(_) => Code::RolloutHeld,
            PreconditionFailed(_) => Code::PreconditionFailed,
            Stale { .. } | Vanished(_) => Code::PoolStale,
            Busy(_) => Code::Busy,
            Store(store::Error::Unencodable(_)) => Code::InvalidValue,
            Store(store::Error::TooLarge(_)) => Code::LimitExceeded,
            Store(store::Error::Unwritable(_)) => {
                let detail = "the database cannot be written: it is full, at a limit on its size, or read-only; \
                    try again once that is mended";
                return Code::DatabaseUnavailable.because(detail).caused_by(error);
            }
            Store(store::Error::TooNew { .. }) => Code::FormatTooNew,
            Store(store::Error::Corrupt { .. } | store::Error::Undecodable(_)) => {
                let detail = format!(
                    "{error}; run `allot verify`, and restore a backup into an empty database"
                );
                return Code::CorruptGeneration.because(detail).caused_by(error);
            }
            Store(store::Error::Unavailable(_) | store::Error::Refused(_)) => {
                let detail = "the database does not answer; try again";
                return Code::DatabaseUnavailable.because(detail).caused_by(error);
            }
            Store(store::Error::Failed(_)) | Interrupted | Bug(_) => {
                let detail = "the server failed; its log has the cause under this X-Request-Id";
                return Code::InternalError.because(detail).caused_by(error);
            }
        };
        let mut problem = code.because(&error);
        problem.0.suggestion = error.suggestion().map(str::to_owned);
        problem
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let (_, status, _) = self.0.code.describe();
        let body = serde_json::to_string(&self.0).unwrap_or_default() + "\n";
        let mut response = (status, [(CONTENT_TYPE, CONTENT_TYPE_PROBLEM)], body).into_response();
        let mut add =
            |name, value| response.headers_mut().append(name, HeaderValue::from_static(value));
        if status == StatusCode::UNAUTHORIZED {
            // Ansible's `uri` gives up unless Basic comes first.
            add(WWW_AUTHENTICATE, r#"Basic realm="allot", Bearer realm="allot""#);
        } else if status == StatusCode::SERVICE_UNAVAILABLE {
            add(RETRY_AFTER, "1");
        }
        if let Some(cause) = self.0.cause.clone() {
            response.extensions_mut().insert(cause);
        }
        // The middleware takes the problem from here, to show it to a browser as a page.
        response.extensions_mut().insert(self);
        response
    }
}

pub async fn route_not_found(uri: Uri) -> Problem {
    let path = uri.path();
    let cure = if path.ends_with('/') || path.contains("//") {
        "a name in it is empty; check the variable that should fill it"
    } else {
        "see /docs for the routes, and write a `/` in an id as %2F"
    };
    Code::RouteNotFound.because(format_args!("nothing is served at {}; {cure}", quoted(path)))
}

pub async fn method_not_allowed(method: Method) -> Problem {
    let method = quoted(method.as_str());
    Code::MethodNotAllowed
        .because(format_args!("this route takes no {method}; use a method from the Allow header"))
}
