//! The routes that put measured traffic in force, and that go back to the declared weights.

use axum::extract::State;
use axum::response::Response;

use super::answer::{DryRunDetail, Written};
use super::execute::{BodilessWrite, write};
use crate::http::app::AppRef;
use crate::http::extract::body::Payload;
use crate::http::extract::path::InPool;
use crate::http::extract::query::Query;
use crate::http::extract::write_headers::WriteHeaders;
use crate::http::extract::write_query::WriteQuery;
use crate::http::openapi::bodies;
use crate::http::respond::problem::Problem;
use crate::pool::Measurement;
use crate::service::Edit;

/// Say how much the producers send
///
/// The figures may be in any unit, since only their proportions count. A producer's weight changes
/// only if it is off by more than 20%. No `PUT`, `PATCH`, rollback or enrolment undoes this.
#[utoipa::path(put, path = "/v1/pools/{pool}/traffic", tag = "pools", params(WriteQuery), request_body = bodies::Measurement,
    responses((status = 200, description = "What changed.", body = Written)),
)]
pub async fn put_traffic(
    State(app): State<AppRef>,
    InPool(pool, ()): InPool,
    Query(query): Query<WriteQuery>,
    headers: WriteHeaders,
    payload: Payload,
) -> Result<Response, Problem> {
    let (measurement, permit) = payload.parse(app, Measurement::read).await?;
    let detail = DryRunDetail::of(&query);
    write(app, headers.into_request(pool, Edit::Weigh(measurement), query), detail, permit).await
}

/// Go back to the declared weights
#[utoipa::path(delete, path = "/v1/pools/{pool}/traffic", tag = "pools", params(WriteQuery),
    responses((status = 200, description = "What changed.", body = Written)),
)]
pub async fn delete_traffic(
    InPool(pool, ()): InPool,
    write: BodilessWrite,
) -> Result<Response, Problem> {
    write.carry_out(pool, Edit::Unweigh).await
}
