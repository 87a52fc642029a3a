//! What every read of a pool has in common: validators, caching, freshness and waiting.

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::header::{self, HeaderMap, HeaderName, HeaderValue};
use axum::http::{StatusCode, request::Parts};
use axum::response::Response;
use bytes::Bytes;
use tokio::time::Instant;

use super::AppRef;
use super::access::Caller;
use super::metrics::Waited;
use super::parameters::Wait;
use super::problem::Problem;
use crate::pool::PoolName;
use crate::service::{At, Body, Error, Found, Freshness, Snapshot};
use crate::store::Version;

pub const ALLOT_VERSION: HeaderName = HeaderName::from_static("allot-version");
pub const ALLOT_STALE: HeaderName = HeaderName::from_static("allot-stale");
const CHECKSUM: HeaderName = HeaderName::from_static("x-checksum-sha256");

/// A compressed body is another representation, and needs a strong ETag of its own.
const GZIP_SUFFIX: &str = "-gzip";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Media {
    Json,
    /// JSON, on a route that would have compressed it for a client that accepts that.
    CompressibleJson,
    CompressedJson,
    Text,
}

impl Media {
    pub fn content_type(self) -> HeaderValue {
        if self == Self::Text {
            const { HeaderValue::from_static("text/plain; charset=utf-8") }
        } else {
            const { HeaderValue::from_static("application/json") }
        }
    }
}

/// The comma-separated items of every header with this name.
pub fn items(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    let values = headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
    values.flat_map(|value| value.split(',')).map(str::trim)
}

/// What the headers of a request say about how it wants to be answered.
pub struct Reader {
    app: AppRef,
    /// The checksums in `If-None-Match`.
    known: Vec<String>,
    freshness: Freshness,
    took_token: bool,
}

impl FromRequestParts<AppRef> for Reader {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, app: &AppRef) -> Result<Self, Infallible> {
        let checksum = |tag: &str| {
            tag.trim_start_matches("W/").trim_matches('"').trim_end_matches(GZIP_SUFFIX).to_owned()
        };
        let no_cache = items(&parts.headers, header::CACHE_CONTROL)
            .any(|item| item.eq_ignore_ascii_case("no-cache"));
        Ok(Self {
            app,
            known: items(&parts.headers, header::IF_NONE_MATCH).map(checksum).collect(),
            freshness: if no_cache { Freshness::Confirmed } else { Freshness::Held },
            took_token: Caller::of(parts).took_token(),
        })
    }
}

/// What a read asks for.
pub struct Subject<'a> {
    pub pool: &'a PoolName,
    pub at: At,
    pub wait: Option<Wait>,
    pub media: Media,
}

impl<'a> Subject<'a> {
    pub fn json(pool: &'a PoolName, version: Option<At>, wait: Option<Wait>) -> Self {
        Self { pool, at: version.unwrap_or_default(), wait, media: Media::Json }
    }
}

impl Reader {
    /// Answers with what `render` makes of the right snapshot.
    pub async fn read<F: Future<Output = Result<Body, Error>>>(
        &self,
        subject: Subject<'_>,
        render: impl Fn(Arc<Snapshot>) -> F,
    ) -> Result<Response, Problem> {
        let Subject { pool, at, wait, media } = subject;
        let service = &self.app.service;
        let mut watch = (wait.filter(|_| !self.known.is_empty()))
            .map(|Wait(duration)| (service.watch(pool), Instant::now() + duration));
        let mut freshness = self.freshness;
        loop {
            // The slow ways are boxed to keep this future small: it is copied for every look-up.
            let Found { snapshot, mut stale } = match service.in_memory(pool, at) {
                Some(found) if freshness == Freshness::Held => found,
                _ => Box::pin(service.find(pool, at, freshness)).await?,
            };
            let version = snapshot.version();
            let body = render(snapshot).await;

            // Another replica may have shown this client a newer generation than ours.
            let could_flip_back = match &body {
                Ok(body) => !self.known.is_empty() && !self.knows(body),
                Err(error) => error.is_absence(),
            };
            if could_flip_back && at == At::Latest && freshness == Freshness::Held {
                freshness = Freshness::Confirmed;
                continue;
            }
            let body = body?;
            if let Some((watcher, deadline)) = watch.as_mut().filter(|_| self.knows(&body)) {
                if Box::pin(watcher.changed_before(*deadline)).await {
                    freshness = Freshness::Held;
                    continue;
                }
                stale = service.in_memory(pool, at).is_some_and(|found| found.stale);
            }
            let mut response = self.respond(body, media, at, Some(version), stale);
            if watch.is_some() {
                response.extensions_mut().insert(Waited);
            }
            return Ok(response);
        }
    }

    pub fn respond(
        &self,
        body: Body,
        media: Media,
        at: At,
        version: Option<Version>,
        stale: bool,
    ) -> Response {
        // Room for these, and for the request id and the length that are added later.
        let mut headers = HeaderMap::with_capacity(12);
        let (etag, checksum) = validators(&body, media);
        headers.insert(header::ETAG, etag);
        headers.insert(CHECKSUM, checksum);
        if let Some(version) = version {
            headers.insert(ALLOT_VERSION, version.into());
        }
        if stale {
            headers.insert(ALLOT_STALE, HeaderValue::from_static("true"));
        }
        if matches!(media, Media::CompressibleJson | Media::CompressedJson) {
            headers.insert(header::VARY, HeaderValue::from_static("Accept-Encoding"));
        }
        if at != At::Latest {
            let caching =
                if self.took_token { "private, max-age=300" } else { "public, max-age=300" };
            headers.insert(header::CACHE_CONTROL, HeaderValue::from_static(caching));
        }

        let mut response = Response::default();
        if self.knows(&body) {
            *response.status_mut() = StatusCode::NOT_MODIFIED;
        } else {
            headers.insert(header::CONTENT_TYPE, media.content_type());
            if media == Media::CompressedJson {
                headers.insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
            }
            *response.body_mut() = body.bytes.into();
        }
        *response.headers_mut() = headers;
        response
    }

    /// Whether the client asked for the newest, or may have seen a newer answer than ours.
    pub fn must_be_sure(&self) -> bool {
        self.freshness == Freshness::Confirmed || !self.known.is_empty()
    }

    fn knows(&self, body: &Body) -> bool {
        self.known.iter().any(|known| known == "*" || known.as_bytes() == body.checksum)
    }
}

/// The `ETag` and the checksum header, which share one allocation.
fn validators(body: &Body, media: Media) -> (HeaderValue, HeaderValue) {
    let suffix = if media == Media::CompressedJson { GZIP_SUFFIX } else { "" };
    let etag = Bytes::from([b"\"", &body.checksum[..], suffix.as_bytes(), b"\""].concat());
    let checksum = etag.slice(1..=body.checksum.len());
    [etag, checksum]
        .map(|text| HeaderValue::from_maybe_shared(text).expect("hex is a valid header value"))
        .into()
}
