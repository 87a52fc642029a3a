//! The routes that read a pool's document, its roster, its traffic and its loads.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::RequestPartsExt;
use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use axum::response::Response;
use serde::Serialize;
use utoipa::ToSchema;

use crate::http::app::{AppRef, Render};
use crate::http::extract::path::InPool;
use crate::http::extract::query::Query;
use crate::http::extract::query_values::{StateFilter, Wait};
use crate::http::extract::read_query::{ReadQuery, read_query};
use crate::http::openapi::bodies;
use crate::http::respond::cache::AnswerKind;
use crate::http::respond::conditional::{Reader, Resource};
use crate::http::respond::problem::{Code, Problem};
use crate::http::route_patterns::ENROLMENT_ROUTE;
use crate::http::routes::status::answer_from_check_ins;
use crate::plan::{Plan, Report};
use crate::pool::{Id, PoolName, Producer, Weight};
use crate::service::{Cost, Question, Snapshot, When};

/// A read whose body depends on the generation alone, and so can be cached.
pub struct CachedRead {
    app: AppRef,
    pool: PoolName,
    when: When,
    wait: Option<Wait>,
    reader: Reader,
}

impl FromRequestParts<AppRef> for CachedRead {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &AppRef) -> Result<Self, Problem> {
        let InPool(pool, ()) = parts.extract().await?;
        let Query::<ReadQuery>(query) = parts.extract().await?;
        let Ok(reader) = parts.extract_with_state(app).await;
        Ok(Self { app, pool, when: query.when()?, wait: query.wait, reader })
    }
}

impl CachedRead {
    async fn answer(self, kind: AnswerKind, render: Render) -> Result<Response, Problem> {
        let Self { app, pool, when, wait, reader } = self;
        let resource = Resource::json(&pool, when, wait);
        reader.read(resource, |snapshot| app.cached(snapshot, kind, render)).await
    }
}

/// Get a pool's document
///
/// The document is in canonical form, which `PUT` takes back unchanged. Enrolled producers are not
/// in it.
#[utoipa::path(get, path = "/v1/pools/{pool}", tag = "pools", params(ReadQuery), responses(
    (status = 200, description = "The canonical document.", body = bodies::Document),
))]
pub async fn get_pool(read: CachedRead) -> Result<Response, Problem> {
    read.answer(AnswerKind::Document, |snapshot, renderer| {
        renderer.json(snapshot.plan()?.document())
    })
    .await
}

#[derive(Serialize, ToSchema)]
struct Roster<'a> {
    #[schema(value_type = BTreeMap<String, RosterEntry>)]
    producers: BTreeMap<&'a Id, RosterEntry<'a>>,
}

#[derive(Serialize, ToSchema)]
struct RosterEntry<'a> {
    source: Source,
    #[serde(flatten)]
    description: &'a Producer,
    /// The weight that counts in place of `weight`. It is left out until the producer is measured.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<f64>)]
    measured_weight: Option<Weight>,
}

impl<'a> RosterEntry<'a> {
    fn new(plan: &Plan, id: &Id, description: &'a Producer, is_enrolled: bool) -> Self {
        let source = if is_enrolled { Source::Enrolled } else { Source::Listed };
        Self { source, description, measured_weight: plan.measured_weight(id) }
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Source {
    Listed,
    Enrolled,
}

read_query!(RosterQuery {
    /// With `If-None-Match`, the request is held for up to this many seconds, until its answer
    /// changes.
    #[param(inline)]
    wait: Option<Wait>,
    /// Keep only the producers that are in this state now, according to their check-ins. It cannot
    /// be combined with `version`, `at` or `wait`.
    #[param(inline)]
    state: Option<StateFilter>,
});

/// Get a pool's roster
///
/// The roster has the producers that the document lists, and those that enrolled themselves.
#[utoipa::path(get, path = "/v1/pools/{pool}/producers", tag = "pools", params(RosterQuery), responses(
    (status = 200, description = "The producers by id.", body = Roster),
))]
pub async fn get_producers(
    State(app): State<AppRef>,
    InPool(pool, ()): InPool,
    Query(query): Query<RosterQuery>,
    reader: Reader,
) -> Result<Response, Problem> {
    let (when, wait) = (query.when()?, query.wait);
    let Some(StateFilter(state)) = query.state else {
        let read = CachedRead { app, pool, when, wait, reader };
        return read
            .answer(AnswerKind::Producers, |snapshot, renderer| {
                renderer.json(&Roster::of(snapshot.plan()?, |_| true))
            })
            .await;
    };
    if when != When::NOW || wait.is_some() {
        let cure = "`state` is about the present; leave `version`, `at` and `wait` out";
        return Err(Code::InvalidParameter.because(cure).at("state"));
    }
    answer_from_check_ins(app, &pool, Question::Producers, reader, move |fleet, renderer| {
        renderer.json(&Roster::of(&fleet.plan, |id| fleet.state_of(id) == state))
    })
    .await
}

impl<'a> Roster<'a> {
    fn of(plan: &'a Plan, is_wanted: impl Fn(&Id) -> bool) -> Self {
        let all = plan.sources().zip(plan.producers_described());
        let wanted =
            all.filter(|((id, _), _)| is_wanted(id)).map(|((id, enrolled), (_, description))| {
                (id, RosterEntry::new(plan, id, description, enrolled))
            });
        Self { producers: wanted.collect() }
    }
}

/// Get one producer of the roster
#[utoipa::path(get, path = ENROLMENT_ROUTE, tag = "pools", params(ReadQuery), responses(
    (status = 200, description = "What is known about the producer.", body = RosterEntry),
))]
pub async fn get_producer(
    State(app): State<AppRef>,
    InPool(pool, producer): InPool<Id>,
    Query(query): Query<ReadQuery>,
    reader: Reader,
) -> Result<Response, Problem> {
    let render = |snapshot: Arc<Snapshot>| {
        let id = producer.clone();
        app.render(Cost::default(), move |renderer| {
            snapshot.check_in_roster(&id)?;
            let plan = snapshot.plan()?;
            let is_enrolled = !plan.document().lists(&id);
            renderer.json(&RosterEntry::new(plan, &id, plan.description(&id), is_enrolled))
        })
    };
    reader.read(Resource::json(&pool, query.when()?, query.wait), render).await
}

/// Get the measured weights that are in force
///
/// A producer that is not in the answer counts with its declared weight.
#[utoipa::path(get, path = "/v1/pools/{pool}/traffic", tag = "pools", params(ReadQuery), responses(
    (status = 200, description = "The weights by producer.", body = bodies::Traffic),
))]
pub async fn get_traffic(read: CachedRead) -> Result<Response, Problem> {
    read.answer(AnswerKind::Traffic, |snapshot, renderer| {
        let weights = snapshot.plan()?.traffic().rows().map(|(id, weight)| (id, weight[0]));
        renderer.json(&BTreeMap::from_iter(weights))
    })
    .await
}

/// Get the loads of a pool's consumers
///
/// Only producers in the roster are counted.
#[utoipa::path(get, path = "/v1/pools/{pool}/report", tag = "pools", params(ReadQuery), responses(
    (status = 200, description = "Each consumer's load against its share.", body = Report),
))]
pub async fn get_report(read: CachedRead) -> Result<Response, Problem> {
    read.answer(AnswerKind::Report, |snapshot, renderer| renderer.json(snapshot.report()?)).await
}
