//! Every error as an RFC 9457 problem document, and the one mapping from causes to statuses.

use std::fmt::Display;

use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::pool::{Flaw, Invalid, quoted};
use crate::{service, store};

pub const CONTENT_TYPE_PROBLEM: &str = "application/problem+json";

macro_rules! codes {
    ($($variant:ident $code:literal $status:ident $title:literal,)+) => {
        /// A stable word for the kind of error.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
        #[serde(rename_all = "snake_case")]
        pub enum Code { $($variant),+ }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn describe(self) -> (&'static str, StatusCode, &'static str) {
                match self { $(Self::$variant => ($code, StatusCode::$status, $title)),+ }
            }
        }
    };
}

codes! {
    UnreadableBody "unreadable_body" BAD_REQUEST "The body cannot be read",
    UnknownParameter "unknown_parameter" BAD_REQUEST "Unknown query parameter",
    InvalidParameter "invalid_parameter" BAD_REQUEST "Invalid parameter",
    Unauthorized "unauthorized" UNAUTHORIZED "No valid token",
    Forbidden "forbidden" FORBIDDEN "The token lacks the right",
    HostNotAllowed "host_not_allowed" FORBIDDEN "Host not allowed",
    CrossOrigin "cross_origin" FORBIDDEN "Request from another origin",
    RouteNotFound "route_not_found" NOT_FOUND "No such route",
    PoolNotFound "pool_not_found" NOT_FOUND "No such pool",
    VersionNotFound "version_not_found" NOT_FOUND "No such version",
    ProducerNotFound "producer_not_found" NOT_FOUND "No such producer",
    ConsumerNotFound "consumer_not_found" NOT_FOUND "No such consumer",
    MethodNotAllowed "method_not_allowed" METHOD_NOT_ALLOWED "Method not allowed",
    BodyTimeout "body_timeout" REQUEST_TIMEOUT "The body came too slowly",
    MassRemoval "mass_removal" CONFLICT "The write removes most of the pool",
    ProducerListed "producer_listed" CONFLICT "The producer is listed, not enrolled",
    FormatTooNew "format_too_new" CONFLICT "Stored by a newer allot",
    PreconditionFailed "precondition_failed" PRECONDITION_FAILED "The pool has moved on",
    BodyTooLarge "body_too_large" PAYLOAD_TOO_LARGE "The body is too large",
    UnknownField "unknown_field" UNPROCESSABLE_ENTITY "Unknown field",
    InvalidValue "invalid_value" UNPROCESSABLE_ENTITY "Invalid value",
    ConflictingMembers "conflicting_members" UNPROCESSABLE_ENTITY "Members conflict",
    TooFewConsumers "too_few_consumers" UNPROCESSABLE_ENTITY "Fewer active consumers than the fanout",
    LimitExceeded "limit_exceeded" UNPROCESSABLE_ENTITY "Past a limit",
    CorruptGeneration "corrupt_generation" INTERNAL_SERVER_ERROR "A stored generation is damaged",
    InternalError "internal_error" INTERNAL_SERVER_ERROR "Internal error",
    DatabaseUnavailable "database_unavailable" SERVICE_UNAVAILABLE "The database is unavailable",
    Busy "busy" SERVICE_UNAVAILABLE "Too much work in flight",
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
            cause: None,
        }))
    }
}

/// Boxed, so that results stay small on the path where nothing goes wrong.
pub struct Problem(Box<ProblemDocument>);

/// An error, as RFC 9457 describes it.
#[derive(Serialize, ToSchema)]
#[schema(as = Problem, example = json!({
    "type": "urn:allot:problem:producer_not_found",
    "title": "No such producer",
    "status": 404,
    "code": "producer_not_found",
    "detail": "pool `tsdb` has no producer `WEB-19`; did you mean `web-19`?"
}))]
pub struct ProblemDocument {
    /// Fixed for each code.
    r#type: String,
    /// Fixed for each code.
    title: &'static str,
    status: u16,
    code: Code,
    /// The cause and the cure.
    detail: String,
    /// The path of the field, or the name of the parameter, at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
    #[serde(skip)]
    cause: Option<Cause>,
}

/// What went wrong inside. It travels with the response to the log, and not to the client.
#[derive(Clone)]
pub struct Cause(pub String);

impl Problem {
    pub fn at(mut self, field: &str) -> Self {
        self.0.field = Some(field.to_owned());
        self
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
            PoolNotFound(_) | PoolRetired { .. } => Code::PoolNotFound,
            VersionNotFound { .. } => Code::VersionNotFound,
            ProducerNotFound { .. } => Code::ProducerNotFound,
            ConsumerNotFound { .. } => Code::ConsumerNotFound,
            ProducerListed(_) => Code::ProducerListed,
            MassRemoval(_) => Code::MassRemoval,
            PreconditionFailed(_) => Code::PreconditionFailed,
            AnswerTooLarge => Code::LimitExceeded,
            Store(store::Error::TooNew { .. }) => Code::FormatTooNew,
            Store(store::Error::Corrupt { .. }) => {
                let detail = format!(
                    "{error}; run `allot verify`, and restore a backup into an empty database"
                );
                return Code::CorruptGeneration.because(detail).caused_by(error);
            }
            Store(store::Error::Unavailable(_)) => {
                let detail = "the database does not answer; try again. \
                              A write may have been stored all the same, and is safe to repeat";
                return Code::DatabaseUnavailable.because(detail).caused_by(error);
            }
            Store(store::Error::Failed(_)) | Bug(_) => {
                let detail = "the server failed; its log has the cause under this X-Request-Id";
                return Code::InternalError.because(detail).caused_by(error);
            }
        };
        code.because(error)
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
        if let Some(cause) = self.0.cause {
            response.extensions_mut().insert(cause);
        }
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
