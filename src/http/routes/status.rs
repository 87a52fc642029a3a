//! The route that takes check-ins, and those that tell what follows from them.

use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use serde::Serialize;
use utoipa::ToSchema;

use crate::http::app::AppRef;
use crate::http::extract::path::InPool;
use crate::http::extract::query::NoQuery;
use crate::http::openapi::bodies;
use crate::http::respond::conditional::Reader;
use crate::http::respond::plain::success;
use crate::http::respond::problem::Problem;
use crate::http::respond::representation::{Media, Renderer, Representation};
use crate::http::route_patterns::CHECK_IN_ROUTE;
use crate::pool::{Id, PoolName, read_check_in};
use crate::service::{Cost, FleetView, Holders, ProducerState, Question, Status, When};
use crate::store::rfc_3339;

#[derive(Serialize, ToSchema)]
struct Noted {
    /// The producer should check in again after this many seconds. That is a minute, or a third of
    /// the pool's lease if that is shorter.
    repeat_seconds: f64,
    /// Another machine checks in under the same id, and this is what it says of itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    clash: Option<String>,
}

/// Check in
///
/// A producer reports which list it runs. This makes no generation, and every replica sees it
/// within two seconds. The latest check-in counts, even if its version is lower. A producer that
/// has left the roster may go on checking in for as long as it runs its last list.
#[utoipa::path(put, path = CHECK_IN_ROUTE, tag = "fleet", request_body = bodies::CheckIn,
    responses((status = 200, description = "The check-in is noted.", body = Noted)),
)]
pub async fn check_in(
    State(app): State<AppRef>,
    InPool(pool, producer): InPool<Id>,
    _: NoQuery,
    body: Body,
) -> Result<Response, Problem> {
    let said = read_check_in(&app.limiter.read_small(body).await?)?;
    let receipt = app.inspector.check_in_log.check_in(&pool, &producer, said).await?;
    let noted = Noted { repeat_seconds: receipt.repeat as f64 / 1000.0, clash: receipt.rival };
    let body =
        Representation::small((serde_json::to_string(&noted).unwrap_or_default() + "\n").into());
    Ok(success(body, Media::Json, receipt.version))
}

/// Get a pool's status
///
/// A pool that cannot be read has a status too, which names that as its problem.
#[utoipa::path(get, path = "/v1/pools/{pool}/status", tag = "fleet", responses(
    (status = 200, description = "The verdict, the producers by state, and any rollout.", body = Status),
))]
pub async fn get_status(
    State(app): State<AppRef>,
    InPool(pool, ()): InPool,
    _: NoQuery,
    reader: Reader,
) -> Result<Response, Problem> {
    let status = app.inspector.status(&pool).await?;
    let version = status.version;
    let body = app.render(Cost::default(), move |renderer| renderer.json(&status)).await?;
    Ok(reader.respond(body, Media::Json, When::NOW, Some(version), false))
}

/// Answers with what `render` makes of the pool as it is now, together with all its check-ins.
pub async fn answer_from_check_ins(
    app: AppRef,
    pool: &PoolName,
    question: Question<'_>,
    reader: Reader,
    render: impl FnOnce(&FleetView, Renderer) -> Result<Representation, Problem> + Send + 'static,
) -> Result<Response, Problem> {
    let fleet = app.inspector.fleet_view(pool, question).await?;
    let (version, cost) = (fleet.snapshot.version(), fleet.snapshot.cost());
    let body = app.render(cost, move |renderer| render(&fleet, renderer)).await?;
    Ok(reader.respond(body, Media::Json, When::NOW, Some(version), false))
}

/// A producer's last check-in. `version`, `time` and `error` are `null` if it has never checked in.
#[derive(Serialize, ToSchema)]
struct ProducerStatus<'a> {
    producer: &'a Id,
    state: ProducerState,
    #[schema(required)]
    version: Option<i64>,
    #[schema(required, format = DateTime)]
    time: Option<String>,
    #[schema(required)]
    error: Option<&'a str>,
}

/// Get a producer's last check-in
#[utoipa::path(get, path = CHECK_IN_ROUTE, tag = "fleet", responses(
    (status = 200, description = "What the producer runs.", body = ProducerStatus),
))]
pub async fn get_producer_status(
    State(app): State<AppRef>,
    InPool(pool, producer): InPool<Id>,
    _: NoQuery,
    reader: Reader,
) -> Result<Response, Problem> {
    let render = move |fleet: &FleetView, renderer: Renderer| {
        fleet.snapshot.check_in_roster(&producer)?;
        let check_in = fleet.facts().last_check_in(&producer);
        renderer.json(&ProducerStatus {
            producer: &producer,
            state: fleet.state_of(&producer),
            version: check_in.map(|check_in| check_in.version),
            time: check_in.map(|check_in| rfc_3339(check_in.at)),
            error: check_in.and_then(|check_in| check_in.error.as_deref()),
        })
    };
    answer_from_check_ins(app, &pool, Question::Producers, reader, render).await
}

/// List the producers that may still use a consumer
///
/// This also answers for a consumer that has been removed.
#[utoipa::path(get, path = "/v1/pools/{pool}/consumers/{id}/holders", tag = "fleet", responses(
    (status = 200, description = "The producers that may still use the consumer.", body = Holders),
))]
pub async fn get_holders(
    State(app): State<AppRef>,
    InPool(pool, consumer): InPool<Id>,
    _: NoQuery,
    reader: Reader,
) -> Result<Response, Problem> {
    let asked = consumer.clone();
    let render =
        move |fleet: &FleetView, renderer: Renderer| renderer.json(&Holders::of(fleet, &asked));
    answer_from_check_ins(app, &pool, Question::Holders(&consumer), reader, render).await
}
