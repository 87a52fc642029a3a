//! The route that takes reports of which consumers are down.

use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use serde::Serialize;
use utoipa::ToSchema;

use crate::http::app::AppRef;
use crate::http::extract::path::InPool;
use crate::http::extract::query::NoQuery;
use crate::http::openapi::bodies;
use crate::http::respond::plain::success;
use crate::http::respond::problem::Problem;
use crate::http::respond::representation::Media;
use crate::http::route_patterns::PROBE_ROUTE;
use crate::pool::{Id, read_probe};
use crate::service::Cost;

#[derive(Serialize, ToSchema)]
struct Reported {
    /// Consumers have come, gone or got another address since the report's version. It says nothing
    /// about those, so the reporter should read the pool again.
    outdated: bool,
    /// The report counts for nothing, because it has more than half of the consumers down, or all
    /// of them unchecked.
    cut_off: bool,
}

/// Report which consumers are down
///
/// The report replaces the last one under this name, and counts for 15 seconds. It makes no
/// generation. With the setting `health`, a consumer that most reporters see down is taken out.
#[utoipa::path(put, path = PROBE_ROUTE, tag = "fleet", request_body = bodies::ProbeReport,
    responses((status = 200, description = "The report is stored.", body = Reported)),
)]
pub async fn report(
    State(app): State<AppRef>,
    InPool(pool, reporter): InPool<Id>,
    _: NoQuery,
    body: Body,
) -> Result<Response, Problem> {
    let (bytes, _permit) = app.limiter.read_large(body).await?;
    let said = app.render(Cost::of_bytes(bytes.len()), move |_| Ok(read_probe(&bytes)?)).await?;
    let receipt = app.inspector.probe_log.report(&pool, &reporter, said).await?;
    let reported = Reported { outdated: receipt.is_outdated, cut_off: receipt.is_cut_off };
    let body = app.render(Cost::default(), move |renderer| renderer.json(&reported)).await?;
    Ok(success(body, Media::Json, receipt.version))
}
