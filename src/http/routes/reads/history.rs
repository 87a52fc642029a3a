//! The routes that read a pool's audit trail.

use axum::extract::State;
use axum::response::Response;
use serde::Serialize;
use utoipa::ToSchema;

use crate::http::app::AppRef;
use crate::http::extract::path::InPool;
use crate::http::extract::query::Query;
use crate::http::extract::query_values::{Actions, EndTime, Flag, Limit, MemberId, Number, Time};
use crate::http::extract::read_query::{VersionQuery, read_query, reconcile_versions};
use crate::http::respond::conditional::Reader;
use crate::http::respond::problem::Problem;
use crate::http::respond::representation::Media;
use crate::service::{At, Generation, Search};
use crate::store::Selection;

#[derive(Serialize, ToSchema)]
struct Generations {
    /// The generations on this page, newest first.
    generations: Vec<Generation>,
    /// If there are older generations, pass this as `before` to get them.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_before: Option<i64>,
}

read_query!(SearchQuery {
    /// A page has at most this many generations, 100 by default. A page of very large ones may be
    /// shorter.
    #[param(inline)]
    limit: Option<Limit>,
    /// Keep only the versions below this one.
    #[param(inline)]
    before: Option<Number>,
    /// Keep only the generations that added, changed or removed this producer's list. Each of them
    /// then has the field `list`.
    #[param(inline)]
    producer: Option<MemberId>,
    /// Keep only the generations that added, changed or removed this consumer.
    #[param(inline)]
    consumer: Option<MemberId>,
    /// Keep only the generations with this action. Several actions may be given, separated by
    /// commas.
    #[param(inline)]
    action: Option<Actions>,
    /// Keep only the generations made at or after this time.
    #[param(inline)]
    since: Option<Time>,
    /// Keep only the generations made up to this time. Without a fraction, its whole second counts.
    #[param(inline)]
    until: Option<EndTime>,
    /// Keep only the write of this version, and the generations that carry on its rollout.
    #[param(inline)]
    rollout_of: Option<Number>,
    /// If true, each run of enrolments, expiries and steps is shown as its newest generation, with
    /// their sum in the field `run`. This has no effect together with `producer`, `consumer`,
    /// `action` or `rollout_of`.
    #[param(inline)]
    fold: Option<Flag>,
});

impl SearchQuery {
    fn into_search(self, at: At) -> Search {
        Search {
            at,
            before: self.before.map(Number::get),
            since: self.since.map(|Time(time)| time),
            until: self.until.map(|EndTime(time)| time),
            selection: Selection {
                producer: self.producer.map(|MemberId(id)| id),
                consumer: self.consumer.map(|MemberId(id)| id),
                actions: self.action.map(|Actions(actions)| actions).unwrap_or_default(),
                rollout_of: self.rollout_of.map(Number::get),
            },
            folds: self.fold.is_some_and(|Flag(folds)| folds),
            limit: self.limit.map_or(100, |Limit(limit)| limit),
        }
    }
}

/// List a pool's generations
///
/// A generation is one accepted change. They all stay after the pool is retired.
#[utoipa::path(get, path = "/v1/pools/{pool}/generations", tag = "history", params(SearchQuery), responses(
    (status = 200, description = "A page of generations.", body = Generations),
))]
pub async fn list_generations(
    State(app): State<AppRef>,
    InPool(pool, ()): InPool,
    Query(query): Query<SearchQuery>,
    reader: Reader,
) -> Result<Response, Problem> {
    let when = query.when()?;
    let search = query.into_search(app.pools.resolve(&pool, when).await?);
    let excerpt = app.inspector.timelines.search(&pool, search).await?;
    let (version, next_before) = (excerpt.version, excerpt.next);
    let body = app.render(excerpt.cost(), move |renderer| {
        let generations = excerpt.generations().collect::<Result<_, _>>()?;
        renderer.json(&Generations { generations, next_before })
    });
    Ok(reader.respond(body.await?, Media::Json, when, Some(version), false))
}

/// Get one generation
///
/// It tells who changed the pool, when, why, and with what effect.
#[utoipa::path(get, path = "/v1/pools/{pool}/generations/{version}", tag = "history", responses(
    (status = 200, description = "The generation.", body = Generation),
))]
pub async fn get_generation(
    State(app): State<AppRef>,
    InPool(pool, at): InPool<At>,
    Query(query): Query<VersionQuery>,
    reader: Reader,
) -> Result<Response, Problem> {
    let when = reconcile_versions(at, query.when()?)?;
    let at = app.pools.resolve(&pool, when).await?;
    let excerpt = app.inspector.timelines.generation(&pool, at).await?;
    let version = excerpt.version;
    let body = app.render(excerpt.cost(), |renderer| renderer.json(&excerpt.only()?)).await?;
    Ok(reader.respond(body, Media::Json, when, Some(version), false))
}
