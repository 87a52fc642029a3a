//! The routes that drain consumers, and that bring them back.

use axum::response::Response;

use super::answer::Written;
use super::execute::BodilessWrite;
use crate::http::extract::path::InPool;
use crate::http::extract::query_values::{Flag, MemberIds, MemberLabel};
use crate::http::extract::write_query::{WriteQuery, write_query};
use crate::http::respond::problem::{Code, Problem};
use crate::pool::{Id, Zone};
use crate::service::{DrainTarget, Edit};

write_query!(DrainQuery {
    /// If true, only the lists that hold a drained consumer change, and at once, whatever a rollout
    /// does. Their other members keep their order, and the stand-in goes last.
    #[param(inline)]
    urgent: Option<Flag>,
});

fn drain_of(target: DrainTarget, urgent: Option<Flag>) -> Edit {
    match urgent {
        Some(Flag(true)) => Edit::UrgentDrain(target),
        _ => Edit::Drain(target),
    }
}

/// Drain a consumer
///
/// The consumer leaves every list, and keeps its weight. No `PUT` or `PATCH` of the pool undoes a
/// drain, and neither does a rollback. It outlives the consumer's removal by 30 days, and a
/// consumer that has left the pool can be drained too.
#[utoipa::path(put, path = "/v1/pools/{pool}/consumers/{id}/drain", tag = "pools", params(DrainQuery),
    responses((status = 200, description = "What changed.", body = Written)),
)]
pub async fn drain(
    InPool(pool, id): InPool<Id>,
    write: BodilessWrite<DrainQuery>,
) -> Result<Response, Problem> {
    let edit = drain_of(DrainTarget::Consumers([id].into()), write.query.urgent);
    write.carry_out(pool, edit).await
}

/// Bring a drained consumer back
///
/// Once all drains are undone, and if nothing else has changed, every list is as it was.
#[utoipa::path(delete, path = "/v1/pools/{pool}/consumers/{id}/drain", tag = "pools", params(WriteQuery),
    responses((status = 200, description = "What changed.", body = Written)),
)]
pub async fn undrain(
    InPool(pool, id): InPool<Id>,
    write: BodilessWrite,
) -> Result<Response, Problem> {
    write.carry_out(pool, Edit::Undrain(DrainTarget::Consumers([id].into()))).await
}

write_query!(DrainSeveralQuery {
    /// The consumers' ids or ranges, separated by commas. Either this or `label` is required.
    #[param(inline)]
    consumers: Option<MemberIds>,
    /// Instead of ids: every consumer that has this label now.
    #[param(inline, example = "rack=r3")]
    label: Option<MemberLabel>,
    /// If true, the drain is urgent, as for one consumer.
    #[param(inline)]
    urgent: Option<Flag>,
});

write_query!(UndrainSeveralQuery {
    /// The consumers' ids or ranges, separated by commas. Either this or `label` is required.
    #[param(inline)]
    consumers: Option<MemberIds>,
    /// Instead of ids: every consumer that has this label now.
    #[param(inline, example = "rack=r3")]
    label: Option<MemberLabel>,
});

/// Drain several consumers
///
/// They are drained in one generation, so no list moves to a consumer that is about to be drained
/// too.
#[utoipa::path(put, path = "/v1/pools/{pool}/drain", tag = "pools", params(DrainSeveralQuery),
    responses((status = 200, description = "What changed.", body = Written)),
)]
pub async fn drain_several(
    InPool(pool, ()): InPool,
    mut write: BodilessWrite<DrainSeveralQuery>,
) -> Result<Response, Problem> {
    let edit = drain_of(
        target_of(write.query.consumers.take(), write.query.label.take())?,
        write.query.urgent,
    );
    write.carry_out(pool, edit).await
}

/// Bring several drained consumers back
#[utoipa::path(delete, path = "/v1/pools/{pool}/drain", tag = "pools", params(UndrainSeveralQuery),
    responses((status = 200, description = "What changed.", body = Written)),
)]
pub async fn undrain_several(
    InPool(pool, ()): InPool,
    mut write: BodilessWrite<UndrainSeveralQuery>,
) -> Result<Response, Problem> {
    let target = target_of(write.query.consumers.take(), write.query.label.take())?;
    write.carry_out(pool, Edit::Undrain(target)).await
}

fn target_of(ids: Option<MemberIds>, label: Option<MemberLabel>) -> Result<DrainTarget, Problem> {
    let fault = match (ids, label) {
        (Some(MemberIds(ids)), None) => return Ok(DrainTarget::Consumers(ids)),
        (None, Some(MemberLabel(label))) => return Ok(DrainTarget::Label(label)),
        (Some(_), Some(_)) => "`consumers` and `label` are both given; keep one",
        (None, None) => "`consumers` is missing; name them, separated by commas, or give a `label`",
    };
    Err(Code::InvalidParameter.because(fault).at("consumers"))
}

/// Drain a zone
///
/// The consumers that are in the zone now are drained, in one generation.
#[utoipa::path(put, path = "/v1/pools/{pool}/zones/{zone}/drain", tag = "pools", params(DrainQuery),
    responses((status = 200, description = "What changed.", body = Written)),
)]
pub async fn drain_zone(
    InPool(pool, zone): InPool<Zone>,
    write: BodilessWrite<DrainQuery>,
) -> Result<Response, Problem> {
    let edit = drain_of(DrainTarget::Zone(zone), write.query.urgent);
    write.carry_out(pool, edit).await
}

/// Bring a zone's drained consumers back
#[utoipa::path(delete, path = "/v1/pools/{pool}/zones/{zone}/drain", tag = "pools", params(WriteQuery),
    responses((status = 200, description = "What changed.", body = Written)),
)]
pub async fn undrain_zone(
    InPool(pool, zone): InPool<Zone>,
    write: BodilessWrite,
) -> Result<Response, Problem> {
    write.carry_out(pool, Edit::Undrain(DrainTarget::Zone(zone))).await
}
