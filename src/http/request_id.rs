//! The id that ties an answer to its lines in the log.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use axum::http::{HeaderMap, HeaderName, HeaderValue};

pub const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

/// Ids count up from a random number, so that those of different servers do not collide.
static NEXT: LazyLock<AtomicU64> = LazyLock::new(|| RandomState::new().hash_one(()).into());

/// Returns the client's own id if it sent one that is fit for a log, and otherwise a new one. The
/// client's is copied, or it would keep the connection's read buffer alive while the request waits.
pub fn of(request_headers: &HeaderMap) -> HeaderValue {
    let is_plain = |id: &&HeaderValue| {
        (1..=128).contains(&id.len()) && id.as_bytes().iter().all(u8::is_ascii_graphic)
    };
    request_headers
        .get(REQUEST_ID)
        .filter(is_plain)
        .and_then(|id| HeaderValue::from_bytes(id.as_bytes()).ok())
        .unwrap_or_else(|| NEXT.fetch_add(1, Relaxed).into())
}
