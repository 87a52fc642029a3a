//! What every read of a pool has in common: validators, caching, freshness and waiting.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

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

/// The client of a read, as its headers describe it: which answer it has, and how fresh it wants
/// the next one to be.
pub struct Reader {
    app: AppRef,
    /// The tags in `If-None-Match`.
    known: Option<EntityTags>,
    freshness: Freshness,
    caller: Caller,
    /// A connection past the server's limit may not be held open by a wait.
    may_wait: bool,
}

impl FromRequestParts<AppRef> for Reader {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, app: &AppRef) -> Result<Self, Infallible> {
        Ok(Self::new(app, parts, Caller::of(parts).clone()))
    }
}

/// The thing that a read asks for, and how long it would wait for that to change.
pub struct Resource<'a> {
    pub pool: &'a PoolName,
    pub when: When,
    pub wait: Option<Wait>,
    pub media: Media,
    /// Names what can change the answer. It is called only for a request that waits.
    pub topic: &'a (dyn Fn() -> Topic + Sync),
}

impl<'a> Resource<'a> {
    /// Describes an answer in JSON that any generation of the pool may change.
    pub fn json(pool: &'a PoolName, when: When, wait: Option<Wait>) -> Self {
        Self { pool, when, wait, media: Media::Json, topic: &|| Topic::Pool }
    }
}

/// A body, with the version and the staleness of the snapshot that it was made from.
struct Rendered {
    body: Representation,
    version: Version,
    stale: bool,
}

impl Reader {
    pub fn new(app: AppRef, parts: &Parts, caller: Caller) -> Self {
        let no_cache = header_items(&parts.headers, header::CACHE_CONTROL)
            .any(|item| item.eq_ignore_ascii_case("no-cache"));
        Self {
            app,
            // A POST may not be answered with a 304, so its tags are ignored.
            known: EntityTags::of(&parts.headers).filter(|_| parts.method.is_safe()),
            freshness: if no_cache { Freshness::Confirmed } else { Freshness::Held },
            caller,
            may_wait: parts.extensions.get::<Overflow>().is_none(),
        }
    }

    /// Answers with what `render` makes of the snapshot that `resource` names.
    pub async fn read<F: Future<Output = Result<Representation, Problem>>>(
        &self,
        resource: Resource<'_>,
        render: impl Fn(Arc<Snapshot>) -> F,
    ) -> Result<Response, Problem> {
        // The slow paths are boxed to keep this future small, since it is moved for every look-up.
        let at = match resource.when {
            When::Version(at) => at,
            When::Time(_) => Box::pin(self.app.pools.resolve(resource.pool, resource.when)).await?,
        };
        // Without `If-None-Match`, every answer is news to the client, so it never waits.
        let waits = resource.wait.is_some() && self.known.is_some();
        let Rendered { body, version, stale } = if waits {
            Box::pin(self.long_poll(&resource, at, &render)).await?
        } else {
            self.render_now(resource.pool, at, self.freshness, &render).await?
        };
        let mut response = self.respond(body, resource.media, resource.when, Some(version), stale);
        if waits {
            response.extensions_mut().insert(Waited);
        }
        Ok(response)
    }

    /// Renders the snapshot at `at`. If what is in memory may be older than what the client has
    /// seen, the database is asked, and the answer is rendered once more.
    async fn render_now<F: Future<Output = Result<Representation, Problem>>>(
        &self,
        pool: &PoolName,
        at: At,
        mut freshness: Freshness,
        render: &impl Fn(Arc<Snapshot>) -> F,
    ) -> Result<Rendered, Problem> {
        let pools = self.app.pools;
        loop {
            let Found { snapshot, stale } = match pools.in_memory(pool, at) {
                Some(found) if freshness == Freshness::Held => found,
                _ => Box::pin(pools.find(pool, at, freshness)).await?,
            };
            let version = snapshot.version();
            let body = render(snapshot).await;

            let is_unconfirmed = at == At::Latest && freshness == Freshness::Held;
            if is_unconfirmed && self.may_be_outdated(&body) {
                freshness = Freshness::Confirmed;
            } else {
                return Ok(Rendered { body: body?, version, stale });
            }
        }
    }

    /// Renders the answer after each change, until it differs from the client's or the wait ends.
    async fn long_poll<F: Future<Output = Result<Representation, Problem>>>(
        &self,
        resource: &Resource<'_>,
        at: At,
        render: &impl Fn(Arc<Snapshot>) -> F,
    ) -> Result<Rendered, Problem> {
        let (pools, pool) = (self.app.pools, resource.pool);
        let wait = resource.wait.as_ref().map_or(Duration::ZERO, |Wait(wait)| *wait);
        let deadline = Instant::now() + wait;
        let mut freshness = self.freshness;
        let (mut watcher, last_restore) = (None, pools.breaks(pool).last_restore());

        let mut unchanged = loop {
            // The watch starts before the rendering, so that no change can fall between the two.
            watcher = watcher.or_else(|| pools.watch(pool, (resource.topic)()));
            let mut answer = self.render_now(pool, at, freshness, render).await?;
            // After a restore, even a client that has the right list must learn its new version.
            let was_restored =
                at == At::Latest && pools.breaks(pool).last_restore() != last_restore;
            if was_restored || !self.client_has(&answer.body) {
                return Ok(answer);
            }
            // A pool that only this rendering has loaded could not be watched, but now it can.
            let Some(watcher) = &mut watcher else { continue };

            answer.body = answer.body.without_content();
            if !self.wait_for_change(watcher, deadline, pool).await? {
                break answer;
            }
            freshness = Freshness::Held;
        };

        // The answer must name the newest version, even if that brought it no change.
        let newest = pools.in_memory(pool, at).map(|found| (found.snapshot.version(), found.stale));
        if newest.is_some_and(|(version, _)| version != unchanged.version) {
            return self.render_now(pool, at, Freshness::Held, render).await;
        }
        unchanged.stale = newest.is_some_and(|(_, stale)| stale);
        Ok(unchanged)
    }

    /// Returns whether the answer may have changed before the deadline.
    async fn wait_for_change(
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

    /// Adds the validators and the caching headers to a body. If the client already has that body,
    /// the response is a 304.
    pub fn respond(
        &self,
        body: Representation,
        media: Media,
        when: When,
        version: Option<Version>,
        stale: bool,
    ) -> Response {
        // The map has room for these headers, and for the request id and the length that come
        // later.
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

    /// Returns whether the request says `Cache-Control: no-cache`, so that the database must be
    /// asked.
    pub fn demands_confirmation(&self) -> bool {
        self.freshness == Freshness::Confirmed
    }

    /// Returns whether another replica may have shown this client something newer than `answer`.
    /// That is so if the client has a different answer, or asks for something that is missing here.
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

/// Makes the `ETag` and the checksum header, which share one allocation.
fn validators(body: &Representation, media: Media) -> (HeaderValue, HeaderValue) {
    let suffix = if media == Media::CompressedJson { GZIP_SUFFIX } else { "" };
    let etag = Bytes::from([b"\"", &body.checksum[..], suffix.as_bytes(), b"\""].concat());
    let checksum = etag.slice(1..=body.checksum.len());
    [etag, checksum]
        .map(|text| HeaderValue::from_maybe_shared(text).expect("hex is a valid header value"))
        .into()
}
