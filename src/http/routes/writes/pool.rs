//! The routes that publish, patch, roll back and retire a pool, and those that only plan a
//! document.

use axum::body::Body;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};

use super::answer::{DryRunDetail, Written};
use super::execute::{BodilessWrite, write};
use crate::http::app::AppRef;
use crate::http::extract::body::Payload;
use crate::http::extract::path::InPool;
use crate::http::extract::query::{NoQuery, Query};
use crate::http::extract::query_values::{Flag, KeptParts, Number, WriterKind};
use crate::http::extract::write_headers::WriteHeaders;
use crate::http::extract::write_query::{WriteQuery, write_query};
use crate::http::openapi::bodies;
use crate::http::respond::problem::{Code, Problem};
use crate::http::respond::representation::Media;
use crate::http::route_patterns::PLAN_ROUTE;
use crate::pool::Patch;
use crate::service::{Cost, Edit, Preview, WriteRequest};

write_query!(PutQuery {
    /// These parts stay as the pool has them, and the body may leave them out. A pool that is being
    /// created takes them from the body.
    #[param(inline)]
    keep: Option<KeptParts>,
    /// `sync` says that the members come from another system. A write of the other kind that undoes
    /// this one then gets the warning `two_writers`, and so does this one if it undoes such a write.
    #[param(inline)]
    writer: Option<WriterKind>,
});

/// Create a pool, or replace its document
///
/// Enrolled producers stay. The write is durable before it is answered.
#[utoipa::path(put, path = "/v1/pools/{pool}", tag = "pools", params(PutQuery), request_body = bodies::Submission,
    responses((status = 200, description = "What changed.", body = Written)),
)]
pub async fn put_pool(
    State(app): State<AppRef>,
    InPool(pool, ()): InPool,
    Query(query): Query<PutQuery>,
    headers: WriteHeaders,
    payload: Payload,
) -> Result<Response, Problem> {
    let (edit, permit) = payload.put(app, query.keep.unwrap_or_default().0).await?;
    let (is_sync, query) = (query.writer.is_some_and(|writer| writer.is_sync), query.into());
    let detail = DryRunDetail::of(&query);
    let request = WriteRequest { is_sync, ..headers.into_request(pool, edit, query) };
    write(app, request, detail, permit).await
}

write_query!(PlanQuery {
    /// If true, the answer also has the canonical `document` that the pool would have.
    #[param(inline)]
    document: Option<Flag>,
    /// These parts stay as the pool has them, and the body may leave them out. A pool that is being
    /// created takes them from the body.
    #[param(inline)]
    keep: Option<KeptParts>,
});

/// Show what a `PUT` would do
///
/// This is the dry run of a `PUT`, for clients that can only POST. It needs only the role `read`.
#[utoipa::path(post, path = PLAN_ROUTE, tag = "pools", params(PlanQuery), request_body = bodies::Submission,
    responses((status = 200, description = "What would change.", body = Written)),
)]
pub async fn plan_pool(
    State(app): State<AppRef>,
    InPool(pool, ()): InPool,
    Query(mut query): Query<PlanQuery>,
    headers: WriteHeaders,
    payload: Payload,
) -> Result<Response, Problem> {
    if let Some(Flag(false)) = query.dry_run.replace(Flag(true)) {
        let cure = "this route is always a dry run; to publish, PUT the pool";
        return Err(Code::InvalidParameter.because(cure).at("dry_run"));
    }
    let document = query.document.is_some_and(|Flag(is_wanted)| is_wanted);
    let detail = DryRunDetail { document, lists: query.lists.unwrap_or_default() };
    let (edit, permit) = payload.put(app, query.keep.unwrap_or_default().0).await?;
    write(app, headers.into_request(pool, edit, query.into()), detail, permit).await
}

/// Change part of a pool's document
///
/// Concurrent patches queue, and none is lost.
#[utoipa::path(patch, path = "/v1/pools/{pool}", tag = "pools", params(WriteQuery), request_body = bodies::Patch,
    responses((status = 200, description = "What changed.", body = Written)),
)]
pub async fn patch_pool(
    State(app): State<AppRef>,
    InPool(pool, ()): InPool,
    Query(query): Query<WriteQuery>,
    headers: WriteHeaders,
    payload: Payload,
) -> Result<Response, Problem> {
    let (patch, permit) = payload.parse(app, Patch::read).await?;
    let detail = DryRunDetail::of(&query);
    write(app, headers.into_request(pool, Edit::Patch(patch), query), detail, permit).await
}

/// Retire a pool
///
/// This needs `allow=mass_removal`. The history stays, and old versions can still be read. A later
/// `PUT` continues from the last version number.
#[utoipa::path(delete, path = "/v1/pools/{pool}", tag = "pools", params(WriteQuery),
    responses((status = 200, description = "What changed.", body = Written)),
)]
pub async fn retire_pool(
    InPool(pool, ()): InPool,
    write: BodilessWrite,
) -> Result<Response, Problem> {
    write.carry_out(pool, Edit::Retire).await
}

write_query!(RollbackQuery {
    /// The version to return to. This parameter is required.
    #[param(inline)]
    to: Option<Number>,
});

/// Return to an earlier version
///
/// A new generation gets that version's document and exactly its lists. Producers that have
/// enrolled since then keep their lists, in which any consumer that is gone is replaced.
#[utoipa::path(post, path = "/v1/pools/{pool}/rollback", tag = "history", params(RollbackQuery),
    responses((status = 200, description = "What changed.", body = Written)),
)]
pub async fn rollback(
    InPool(pool, ()): InPool,
    write: BodilessWrite<RollbackQuery>,
) -> Result<Response, Problem> {
    let Number(to) = write.query.to.ok_or_else(|| {
        Code::InvalidParameter.because("`to` is missing; name the version to return to").at("to")
    })?;
    write.carry_out(pool, Edit::Rollback(to)).await
}

/// Plan a document, and store nothing
///
/// There is no pool to remember earlier lists, so the strategy `balanced` starts from `adopt` or
/// from nothing.
#[utoipa::path(post, path = "/v1/plan", tag = "pools", request_body = bodies::Submission,
    responses((status = 200, description = "The lists and their loads.", body = bodies::Plan)),
)]
pub async fn plan(
    State(app): State<AppRef>,
    _: NoQuery,
    payload: Payload,
) -> Result<Response, Problem> {
    let (submission, permit) = payload.submission(app).await?;
    let cost = Cost::of_planning(&submission.document, submission.document.producers.len());
    let body = app.render(cost, move |renderer| {
        let _permit = permit;
        renderer.json(&Preview::of(submission, renderer.interrupt)?.answer())
    });
    Ok(([(CONTENT_TYPE, Media::Json.content_type())], Body::from(body.await?.content))
        .into_response())
}
