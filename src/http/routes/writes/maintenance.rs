//! The routes that rebalance a pool, steer its rollout, and end its overdue enrolments.

use axum::response::Response;

use super::answer::Written;
use super::execute::BodilessWrite;
use crate::http::extract::path::InPool;
use crate::http::extract::write_query::WriteQuery;
use crate::http::respond::problem::Problem;
use crate::service::{Control, Edit};

/// Rebalance a pool
///
/// This evens out the loads once, whatever the setting `rebalance` says.
#[utoipa::path(post, path = "/v1/pools/{pool}/rebalance", tag = "pools", params(WriteQuery),
    responses((status = 200, description = "What changed.", body = Written)),
)]
pub async fn rebalance(
    InPool(pool, ()): InPool,
    write: BodilessWrite,
) -> Result<Response, Problem> {
    write.carry_out(pool, Edit::Rebalance).await
}

/// Pause a rollout
///
/// No step is taken until the rollout is resumed. To abort it, roll the pool back.
#[utoipa::path(post, path = "/v1/pools/{pool}/rollout/pause", tag = "fleet", params(WriteQuery),
    responses((status = 200, description = "What changed.", body = Written)),
)]
pub async fn pause_rollout(
    InPool(pool, ()): InPool,
    write: BodilessWrite,
) -> Result<Response, Problem> {
    write.carry_out(pool, Edit::Rollout(Control::Pause)).await
}

/// Resume a rollout
///
/// The rollout also stops waiting for the producers that block it now.
#[utoipa::path(post, path = "/v1/pools/{pool}/rollout/resume", tag = "fleet", params(WriteQuery),
    responses((status = 200, description = "What changed.", body = Written)),
)]
pub async fn resume_rollout(
    InPool(pool, ()): InPool,
    write: BodilessWrite,
) -> Result<Response, Problem> {
    write.carry_out(pool, Edit::Rollout(Control::Resume)).await
}

/// Finish a rollout
///
/// All the lists that remain change at once.
#[utoipa::path(post, path = "/v1/pools/{pool}/rollout/finish", tag = "fleet", params(WriteQuery),
    responses((status = 200, description = "What changed.", body = Written)),
)]
pub async fn finish_rollout(
    InPool(pool, ()): InPool,
    write: BodilessWrite,
) -> Result<Response, Problem> {
    write.carry_out(pool, Edit::Rollout(Control::Finish)).await
}

/// End every overdue enrolment
///
/// This needs `allow=mass_removal` if it ends more enrolments than would expire by themselves in
/// one lease.
#[utoipa::path(post, path = "/v1/pools/{pool}/expire", tag = "fleet", params(WriteQuery),
    responses((status = 200, description = "What changed.", body = Written)),
)]
pub async fn expire(InPool(pool, ()): InPool, write: BodilessWrite) -> Result<Response, Problem> {
    write.carry_out(pool, Edit::Expire).await
}
