//! What every read of a pool has in common: validators, caching, freshness and waiting.

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::header::{self, HeaderMap, HeaderValue};
use axum::http::{StatusCode, request::Parts};
use axum::response::Response;
use bytes::Bytes;
use tokio::time::Instant;

use super::header_names::{ALLOT_STALE, ALLOT_VERSION, CHECKSUM};
use super::problem::{Code, Problem};
use super::representation::{GZIP_SUFFIX, Media, Representation};
use crate::http::app::AppRef;
use crate::http::auth::caller::Caller;
use crate::http::extract::etags::EntityTags;
use crate::http::extract::header_list::header_items;
use crate::http::extract::query_values::Wait;
use crate::http::metrics::requests::Waited;
use crate::http::server::capacity::Overflow;
use crate::pool::PoolName;
use crate::service::{At, Found, Freshness, Snapshot, Topic, Watcher, When};
use crate::store::Version;

/// What the headers of a request say about how it wants to be answered.
pub struct Reader {
    app: AppRef,
    known: Option<EntityTags>,
    freshness: Freshness,
    caller: Caller,
    may_wait: bool,
}

impl FromRequestParts<AppRef> for Reader {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, app: &AppRef) -> Result<Self, Infallible> {
        let no_cache = header_items(&parts.headers, header::CACHE_CONTROL)
            .any(|item| item.eq_ignore_ascii_case("no-cache"));
        Ok(Self {
            app,
            // A 304 is no answer to a POST.
            known: EntityTags::of(&parts.headers).filter(|_| parts.method.is_safe()),
            freshness: if no_cache { Freshness::Confirmed } else { Freshness::Held },
            caller: Caller::of(parts).clone(),
            may_wait: parts.extensions.get::<Overflow>().is_none(),
        })
    }
}

/// What a read asks for.
pub struct Resource<'a> {
    pub pool: &'a PoolName,
    pub when: When,
    pub wait: Option<Wait>,
    pub media: Media,
    /// What can change the answer. It is made only for a request that waits.
    pub topic: &'a (dyn Fn() -> Topic + Sync),
}

impl<'a> Resource<'a> {
    pub fn json(pool: &'a PoolName, when: When, wait: Option<Wait>) -> Self {
        Self { pool, when, wait, media: Media::Json, topic: &|| Topic::Pool }
    }
}

impl Reader {
    /// Answers with what `render` makes of the right snapshot.
    pub async fn read<F: Future<Output = Result<Representation, Problem>>>(
        &self,
        resource: Resource<'_>,
        render: impl Fn(Arc<Snapshot>) -> F,
    ) -> Result<Response, Problem> {
        let Resource { pool, when, wait, media, topic } = resource;
        let pools = self.app.pools;
        // The slow ways are boxed to keep this future small: it is copied for every look-up.
        let at = match when {
            When::Version(at) => at,
            When::Time(_) => Box::pin(pools.resolve(pool, when)).await?,
        };
        let mut deadline =
            wait.filter(|_| self.known.is_some()).map(|Wait(wait)| Instant::now() + wait);
        let mut watcher = deadline.and_then(|_| pools.watch(pool, topic()));
        let (mut freshness, has_waited) = (self.freshness, deadline.is_some());
        loop {
            let Found { snapshot, mut stale } = match pools.in_memory(pool, at) {
                Some(found) if freshness == Freshness::Held => found,
                _ => Box::pin(pools.find(pool, at, freshness)).await?,
            };
            let version = snapshot.version();
            let mut body = render(snapshot).await;

            if at == At::Latest && freshness == Freshness::Held && self.may_be_outdated(&body) {
                freshness = Freshness::Confirmed;
                continue;
            }
            if let Some(until) = deadline
                && body.as_ref().is_ok_and(|body| self.client_has(body))
            {
                let Some(watcher) = &mut watcher else {
                    // The pool was not known here a moment ago.
                    watcher = pools.watch(pool, topic());
                    continue;
                };
                body = body.map(Representation::without_content);
                if Box::pin(self.wait(watcher, until, pool)).await? {
                    freshness = Freshness::Held;
                    continue;
                }
                let now = pools.in_memory(pool, at);
                // The answer is to name the newest version, though that did not concern it.
                if now.as_ref().is_some_and(|now| now.snapshot.version() != version) {
                    (deadline, freshness) = (None, Freshness::Held);
                    continue;
                }
                stale = now.is_some_and(|now| now.stale);
            }
            let mut response = self.respond(body?, media, when, Some(version), stale);
            if has_waited {
                response.extensions_mut().insert(Waited);
            }
            return Ok(response);
        }
    }

    /// Whether the pool changed before the deadline.
    async fn wait(
        &self,
        watcher: &mut Watcher,
        deadline: Instant,
        pool: &PoolName,
    ) -> Result<bool, Problem> {
        if !self.may_wait && deadline > Instant::now() {
            return Err(Code::Busy
                .because("the server has all the connections that it can hold; try again"));
        }
        let has_changed = watcher.changed_before(deadline).await;
        self.app.access.check_still_reads(&self.caller, pool)?;
        Ok(has_changed)
    }

    pub fn respond(
        &self,
        body: Representation,
        media: Media,
        when: When,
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
        if when.is_fixed() {
            let caching = if self.caller.has_token() {
                "private, max-age=300"
            } else {
                "public, max-age=300"
            };
            headers.insert(header::CACHE_CONTROL, HeaderValue::from_static(caching));
        }

        let mut response = Response::default();
        if self.client_has(&body) {
            *response.status_mut() = StatusCode::NOT_MODIFIED;
        } else {
            headers.insert(header::CONTENT_TYPE, media.content_type());
            if media == Media::CompressedJson {
                headers.insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
            }
            *response.body_mut() = body.content.into();
        }
        *response.headers_mut() = headers;
        response
    }

    pub fn demands_confirmation(&self) -> bool {
        self.freshness == Freshness::Confirmed
    }

    /// Whether another replica may have shown this client a newer answer than this one.
    pub fn may_be_outdated(&self, answer: &Result<Representation, Problem>) -> bool {
        match answer {
            Ok(body) => self.known.is_some() && !self.client_has(body),
            Err(error) => error.is_absence(),
        }
    }

    fn client_has(&self, body: &Representation) -> bool {
        self.known.as_ref().is_some_and(|known| known.contains(&body.checksum))
    }
}

/// The `ETag` and the checksum header, which share one allocation.
fn validators(body: &Representation, media: Media) -> (HeaderValue, HeaderValue) {
    let suffix = if media == Media::CompressedJson { GZIP_SUFFIX } else { "" };
    let etag = Bytes::from([b"\"", &body.checksum[..], suffix.as_bytes(), b"\""].concat());
    let checksum = etag.slice(1..=body.checksum.len());
    [etag, checksum]
        .map(|text| HeaderValue::from_maybe_shared(text).expect("hex is a valid header value"))
        .into()
}
