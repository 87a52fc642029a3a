//! The headers of allot's own that answers carry.

use axum::http::HeaderName;

pub const ALLOT_VERSION: HeaderName = HeaderName::from_static("allot-version");
pub const ALLOT_STALE: HeaderName = HeaderName::from_static("allot-stale");
pub const ALLOT_WARNING: HeaderName = HeaderName::from_static("allot-warning");
pub const CHECKSUM: HeaderName = HeaderName::from_static("x-checksum-sha256");
