//! The route that says which consumers are kept out of the lists, and by whom.

use axum::extract::State;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::http::app::AppRef;
use crate::http::extract::path::InPool;
use crate::http::extract::query::Query;
use crate::http::extract::read_query::VersionQuery;
use crate::http::respond::conditional::Reader;
use crate::http::respond::problem::Problem;
use crate::http::respond::representation::Media;
use crate::service::{Cost, Found, Freshness, OutGroup, When};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Out {
    /// There is a group for each write that took consumers out, newest first.
    pub out: Vec<OutGroup>,
}

/// List the consumers that are out
///
/// These are drained, leaving, down or at weight 0. The answer says who took each out, when and why.
#[utoipa::path(get, path = "/v1/pools/{pool}/out", tag = "pools", params(VersionQuery), responses(
    (status = 200, description = "The consumers that are kept out of the lists.", body = Out),
))]
pub async fn get_out(
    State(app): State<AppRef>,
    InPool(pool, ()): InPool,
    Query(query): Query<VersionQuery>,
    reader: Reader,
) -> Result<Response, Problem> {
    let when = query.when()?;
    let freshness =
        if reader.demands_confirmation() { Freshness::Confirmed } else { Freshness::Held };
    let Found { snapshot, stale } =
        app.pools.find(&pool, app.pools.resolve(&pool, when).await?, freshness).await?;
    let out = app.inspector.timelines.out(&snapshot, Vec::new()).await?;
    // An answer that had to do without the history must not be cached.
    let when = if out.iter().all(|group| group.by.is_some()) { when } else { When::NOW };
    let cost = Cost::of_ids(out.iter().map(|group| group.consumers.len()).sum());
    let body = app.render(cost, |renderer| renderer.json(&Out { out })).await?;
    Ok(reader.respond(body, Media::Json, when, Some(snapshot.version()), stale))
}
