//! Changing pools, and planning without one.

use axum::RequestPartsExt;
use axum::extract::{FromRequestParts, State};
use axum::http::header::{CONTENT_TYPE, IF_MATCH, IF_NONE_MATCH};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use super::schemas;
use crate::http::AppRef;
use crate::http::access::Caller;
use crate::http::parameters::{ALLOW, Allow, DRY_RUN, IF_VERSION, REASON, Reason, WriteQuery};
use crate::http::path::InPool;
use crate::http::payload::{Payload, Ticket};
use crate::http::problem::{Code, Problem};
use crate::http::query::{NoQuery, query};
use crate::http::reading::{ALLOT_VERSION, Media, items};
use crate::plan::{Changes, Report, Table, Warning};
use crate::pool::{Patch, PoolName, Submission};
use crate::service::{Body, Edit, Order, Outcome, Preview};
use crate::store::{Origin, Version};

/// Who sends a write, and on what condition.
pub struct Writer {
    pub app: AppRef,
    actor: String,
    if_match: Option<Vec<String>>,
    /// `If-None-Match: *`, which asks for the same as `if_version=0`.
    only_creates: bool,
}

impl FromRequestParts<AppRef> for Writer {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &AppRef) -> Result<Self, Problem> {
        let Ok(caller) = parts.extract::<Caller>().await;
        let tags = || {
            items(&parts.headers, IF_MATCH).map(|tag| tag.trim_matches('"').to_owned()).collect()
        };
        Ok(Self {
            app,
            actor: caller.actor().to_owned(),
            if_match: parts.headers.contains_key(IF_MATCH).then(tags),
            only_creates: items(&parts.headers, IF_NONE_MATCH).any(|tag| tag == "*"),
        })
    }
}

impl Writer {
    pub fn order(self, pool: PoolName, edit: Edit, query: WriteQuery) -> Order {
        let origin = Origin {
            actor: self.actor,
            reason: query.reason.and_then(|Reason(reason)| reason),
            mass_removal: query.allow.is_some_and(|allow| allow.mass_removal),
        };
        let dry_run = query.dry_run.unwrap_or(false);
        Order {
            pool,
            edit,
            origin,
            dry_run,
            if_version: self.only_creates.then_some(0).or(query.if_version),
            if_match: self.if_match,
        }
    }

    pub async fn write(
        self,
        pool: PoolName,
        edit: Edit,
        query: WriteQuery,
        ticket: Ticket,
    ) -> Result<Response, Problem> {
        let (service, order) = (&self.app.service, self.order(pool.clone(), edit, query));
        let dry_run = order.dry_run;
        let (outcome, ticket) = service.write(order, ticket).await?;
        let version = outcome.version;
        let body = service.compute(move || {
            let (_ticket, Outcome { changed, changes, warnings, plan, .. }) = (ticket, outcome);
            let shown = plan.as_deref().filter(|_| dry_run);
            let (assignments, report) = shown.map(|plan| (plan.table(), Report::of(plan))).unzip();
            Body::json(&Written {
                pool,
                version,
                changed,
                dry_run,
                warnings,
                changes,
                assignments,
                report,
            })
        });
        Ok(success(body.await?, Media::Json, version))
    }
}

/// Always 200, even for a creation: Ansible's `uri` takes any other status for a failure.
pub fn success(body: Body, media: Media, version: Version) -> Response {
    ([(CONTENT_TYPE, media.content_type()), (ALLOT_VERSION, version.into())], body.bytes)
        .into_response()
}

/// What a write did, or would do.
#[derive(Serialize, ToSchema)]
#[schema(example = json!({
    "pool": "tsdb", "version": 2, "changed": true, "dry_run": false, "warnings": [],
    "changes": {
        "consumers_added": ["tsdb-4"], "consumers_removed": [], "consumers_changed": [],
        "producers_added": [], "producers_removed": [], "producers_changed": ["web-02"], "moves": 1
    }
}))]
pub struct Written<'a> {
    pool: PoolName,
    /// After a dry run, still the current version; 0 for a new pool.
    #[schema(value_type = i64)]
    version: Version,
    /// A write that changes nothing records nothing.
    changed: bool,
    dry_run: bool,
    warnings: Vec<Warning>,
    changes: Changes,
    /// In a dry run, the lists that the real write would give.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<BTreeMap<String, schemas::Assignment>>)]
    assignments: Option<Table<'a>>,
    /// In a dry run, the loads that the real write would give.
    #[serde(skip_serializing_if = "Option::is_none")]
    report: Option<Report>,
}

/// Create a pool, or replace its document
///
/// Enrolled producers stay. The write is durable before it is answered.
#[utoipa::path(put, path = "/v1/pools/{pool}", tag = "pools", params(WriteQuery), request_body = schemas::Submission,
    responses((status = 200, description = "What changed.", body = Written)),
)]
pub async fn put_pool(
    InPool(pool, ()): InPool,
    query: WriteQuery,
    writer: Writer,
    payload: Payload,
) -> Result<Response, Problem> {
    let (submission, ticket) = payload.parse(writer.app, Submission::read).await?;
    writer.write(pool, Edit::Put(submission), query, ticket).await
}

/// Change part of a pool's document
///
/// Concurrent patches queue, and none is lost.
#[utoipa::path(patch, path = "/v1/pools/{pool}", tag = "pools", params(WriteQuery), request_body = schemas::Patch,
    responses((status = 200, description = "What changed.", body = Written)),
)]
pub async fn patch_pool(
    InPool(pool, ()): InPool,
    query: WriteQuery,
    writer: Writer,
    payload: Payload,
) -> Result<Response, Problem> {
    let (patch, ticket) = payload.parse(writer.app, Patch::read).await?;
    writer.write(pool, Edit::Patch(patch), query, ticket).await
}

/// Retire a pool
///
/// It needs `allow=mass_removal`. History and pinned reads stay, and a later `PUT` goes on counting.
#[utoipa::path(delete, path = "/v1/pools/{pool}", tag = "pools", params(WriteQuery),
    responses((status = 200, description = "What changed.", body = Written)),
)]
pub async fn retire_pool(
    InPool(pool, ()): InPool,
    query: WriteQuery,
    writer: Writer,
) -> Result<Response, Problem> {
    let ticket = writer.app.intake.ticket()?;
    writer.write(pool, Edit::Retire, query, ticket).await
}

query! {
    pub struct RollbackQuery {
        to: Version = "Required: the version to return to.",
        dry_run: bool = DRY_RUN,
        reason: Reason = REASON,
        allow: Allow = ALLOW,
        if_version: Version = IF_VERSION,
    }
}

/// Return to an earlier version
///
/// A new generation gets that version's document and exactly its lists. Producers that enrolled
/// since keep theirs, mended if need be.
#[utoipa::path(post, path = "/v1/pools/{pool}/rollback", tag = "history", params(RollbackQuery),
    responses((status = 200, description = "What changed.", body = Written)),
)]
pub async fn rollback(
    InPool(pool, ()): InPool,
    query: RollbackQuery,
    writer: Writer,
) -> Result<Response, Problem> {
    let RollbackQuery { to, dry_run, reason, allow, if_version } = query;
    let to = to.ok_or_else(|| {
        Code::InvalidParameter.because("`to` is missing; name the version to return to").at("to")
    })?;
    let ticket = writer.app.intake.ticket()?;
    writer
        .write(pool, Edit::Rollback(to), WriteQuery { dry_run, reason, allow, if_version }, ticket)
        .await
}

/// Plan a document, and store nothing
///
/// With no pool to remember the last lists, `balanced` starts from `adopt` or from nothing.
#[utoipa::path(post, path = "/v1/plan", tag = "pools", request_body = schemas::Submission,
    responses((status = 200, description = "The lists and their loads.", body = schemas::Plan)),
)]
pub async fn plan(
    State(app): State<AppRef>,
    _: NoQuery,
    payload: Payload,
) -> Result<Response, Problem> {
    let (submission, ticket) = payload.parse(app, Submission::read).await?;
    let body = app.service.compute(move || {
        let _ticket = ticket;
        Body::json(&Preview::of(submission)?.answer())
    });
    Ok(([(CONTENT_TYPE, Media::Json.content_type())], body.await?.bytes).into_response())
}
