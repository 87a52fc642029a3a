//! The answer to a request that changes something, which has no validators and is never cached.

use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};

use super::header_names::ALLOT_VERSION;
use super::representation::{Media, Representation};
use crate::store::Version;

/// The status is always 200, even for a creation: Ansible's `uri` takes any other for a failure.
pub fn success(body: Representation, media: Media, version: Version) -> Response {
    let headers = [(CONTENT_TYPE, media.content_type()), (ALLOT_VERSION, version.into())];
    (headers, Body::from(body.content)).into_response()
}
