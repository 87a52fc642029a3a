//! Producers that add themselves to a pool's roster.

use axum::body::Body as RequestBody;
use axum::http::HeaderValue;
use axum::response::Response;

use super::schemas;
use super::writes::{Writer, Written, success};
use crate::http::Format;
use crate::http::parameters::{
    ALLOW, Allow, DRY_RUN, FORMAT, IF_VERSION, REASON, Reason, WriteQuery,
};
use crate::http::path::InPool;
use crate::http::problem::Problem;
use crate::http::query::query;
use crate::http::reading::ALLOT_STALE;
use crate::pool::{Id, read_enrolment};
use crate::service::{Edit, Enrolled, Error};
use crate::store::Version;

query! {
    pub struct EnrolQuery {
        format: Format = FORMAT,
        dry_run: bool = DRY_RUN,
        reason: Reason = REASON,
        allow: Allow = ALLOW,
        if_version: Version = IF_VERSION,
    }
}

/// Enrol a producer, and get its list
///
/// The body is empty or `{}`. Nothing changes if the producer is in the roster already. Enrolments
/// that arrive together share a generation.
#[utoipa::path(put, path = "/v1/pools/{pool}/producers/{id}", tag = "assignments", params(EnrolQuery), responses(
    (status = 200, description = "The producer's list.", content(
        (schemas::Assignment = "application/json"),
        (String = "text/plain"),
    )),
))]
pub async fn enroll(
    InPool(pool, producer): InPool<Id>,
    query: EnrolQuery,
    writer: Writer,
    body: RequestBody,
) -> Result<Response, Problem> {
    let (app, EnrolQuery { format, dry_run, reason, allow, if_version }) = (writer.app, query);
    read_enrolment(&app.intake.read_small(body).await?)?;
    let query = WriteQuery { dry_run, reason, allow, if_version };
    let order = writer.order(pool.clone(), Edit::Enroll(vec![producer.clone()]), query);
    let Enrolled { version, plan, stale } = if order.is_unconditional() {
        app.service.enrol(&pool, producer.clone(), order.origin).await?
    } else {
        app.service.write(order, app.intake.ticket()?).await?.0.into()
    };
    let assignment = plan.as_ref().and_then(|plan| plan.assignment(&producer));
    let assignment = assignment
        .ok_or_else(|| Error::Bug(format!("`{producer}` was enrolled without a list")))?;
    let format = format.unwrap_or_default();
    let mut response = success(format.render(&assignment), format.media(), version);
    response.headers_mut().extend(stale.then_some((ALLOT_STALE, HeaderValue::from_static("true"))));
    Ok(response)
}

/// Undo an enrolment
///
/// A producer that the document lists gives 409. One that is not in the roster changes nothing.
#[utoipa::path(delete, path = "/v1/pools/{pool}/producers/{id}", tag = "assignments", params(WriteQuery),
    responses((status = 200, description = "What changed.", body = Written)),
)]
pub async fn unenroll(
    InPool(pool, producer): InPool<Id>,
    query: WriteQuery,
    writer: Writer,
) -> Result<Response, Problem> {
    let ticket = writer.app.intake.ticket()?;
    writer.write(pool, Edit::Unenroll(producer), query, ticket).await
}
