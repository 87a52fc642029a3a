//! Looking at pools: their documents, rosters and loads.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::RequestPartsExt;
use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use axum::response::Response;
use serde::Serialize;
use utoipa::ToSchema;

use crate::http::AppRef;
use crate::http::access::Caller;
use crate::http::bodies::Kind;
use crate::http::parameters::ReadQuery;
use crate::http::path::InPool;
use crate::http::problem::Problem;
use crate::http::query::NoQuery;
use crate::http::reading::{Media, Reader, Subject};
use crate::plan::{ConsumerReport, Report};
use crate::pool::{Document, Id, PoolName, Strategy};
use crate::service::{At, Body, Error, Snapshot};
use crate::store::Version;

#[derive(Serialize, ToSchema)]
struct Pools<'a> {
    #[schema(value_type = BTreeMap<String, PoolSummary>)]
    pools: BTreeMap<&'a PoolName, PoolSummary>,
}

#[derive(Serialize, ToSchema)]
struct PoolSummary {
    #[schema(value_type = i64)]
    version: Version,
    strategy: Strategy,
    fanout: usize,
    consumers: usize,
    /// Listed and enrolled.
    producers: usize,
}

/// The pools
///
/// Retired pools, and those that the token is not for, are left out.
#[utoipa::path(get, path = "/v1/pools", tag = "pools", responses(
    (status = 200, description = "The pools by name.", body = Pools),
    (status = 304, description = "The answer has not changed."),
))]
pub async fn list_pools(
    State(app): State<AppRef>,
    _: NoQuery,
    caller: Caller,
    reader: Reader,
) -> Result<Response, Problem> {
    let visible =
        || app.service.snapshots().into_iter().filter(|snapshot| caller.sees(&snapshot.pool));
    // To say that there are no pools is a kind of 404.
    if reader.must_be_sure() || visible().all(|snapshot| snapshot.plan().is_err()) {
        app.service.confirm_all().await?;
    }
    let snapshots: Vec<_> = visible().collect();
    let pools = snapshots.iter().filter_map(|snapshot| {
        let plan = snapshot.plan().ok()?;
        let Document { settings, consumers, .. } = &**plan.document();
        let summary = PoolSummary {
            version: snapshot.version(),
            strategy: settings.strategy,
            fanout: settings.fanout,
            consumers: consumers.len(),
            producers: plan.roster().len(),
        };
        Some((&snapshot.pool, summary))
    });
    let body = Body::json(&Pools { pools: pools.collect() })?;
    Ok(reader.respond(body, Media::Json, At::Latest, None, app.service.is_database_away()))
}

/// A read whose body depends on the generation alone, and so can be kept.
pub struct WholeRead {
    app: AppRef,
    pool: PoolName,
    query: ReadQuery,
    reader: Reader,
}

impl FromRequestParts<AppRef> for WholeRead {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &AppRef) -> Result<Self, Problem> {
        let (InPool(pool, ()), query) = (parts.extract().await?, parts.extract().await?);
        let Ok(reader) = parts.extract_with_state(app).await;
        Ok(Self { app, pool, query, reader })
    }
}

impl WholeRead {
    async fn answer(
        self,
        kind: Kind,
        render: fn(&Snapshot) -> Result<Body, Error>,
    ) -> Result<Response, Problem> {
        let Self { app, pool, query, reader } = self;
        let subject = Subject::json(&pool, query.version, query.wait);
        reader.read(subject, |snapshot| app.bodies.get(&app.service, snapshot, kind, render)).await
    }
}

/// A pool's document
///
/// It is in canonical form, which `PUT` takes back unchanged. Enrolled producers are not in it.
#[utoipa::path(get, path = "/v1/pools/{pool}", tag = "pools", params(ReadQuery), responses(
    (status = 200, description = "The canonical document.", body = Document),
))]
pub async fn get_pool(read: WholeRead) -> Result<Response, Problem> {
    read.answer(Kind::Document, |snapshot| Body::json(snapshot.plan()?.document())).await
}

#[derive(Serialize, ToSchema)]
struct Roster<'a> {
    #[schema(value_type = BTreeMap<String, RosterEntry>)]
    producers: BTreeMap<&'a Id, RosterEntry>,
}

#[derive(Serialize, ToSchema)]
struct RosterEntry {
    source: Source,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Source {
    Listed,
    Enrolled,
}

/// A pool's roster
///
/// The producers that the document lists, and those that enrolled themselves.
#[utoipa::path(get, path = "/v1/pools/{pool}/producers", tag = "pools", params(ReadQuery), responses(
    (status = 200, description = "The producers by id.", body = Roster),
))]
pub async fn get_producers(read: WholeRead) -> Result<Response, Problem> {
    read.answer(Kind::Producers, |snapshot| {
        let entry = |enrolled| RosterEntry {
            source: if enrolled { Source::Enrolled } else { Source::Listed },
        };
        let producers = snapshot.plan()?.sources().map(|(id, enrolled)| (id, entry(enrolled)));
        Body::json(&Roster { producers: producers.collect() })
    })
    .await
}

/// How a pool is loaded
///
/// Only producers in the roster are counted.
#[utoipa::path(get, path = "/v1/pools/{pool}/report", tag = "pools", params(ReadQuery), responses(
    (status = 200, description = "Each consumer's load against its share.", body = Report),
))]
pub async fn get_report(read: WholeRead) -> Result<Response, Problem> {
    read.answer(Kind::Report, |snapshot| Body::json(snapshot.report()?)).await
}

#[derive(Serialize, ToSchema)]
struct ConsumerDetail<'a> {
    consumer: &'a Id,
    address: &'a Id,
    #[serde(flatten)]
    report: &'a ConsumerReport,
    /// Those whose list holds it.
    producers: Vec<&'a Id>,
}

/// One consumer
///
/// Its load, and the producers that a change to it would reach.
#[utoipa::path(get, path = "/v1/pools/{pool}/consumers/{id}", tag = "pools", params(ReadQuery), responses(
    (status = 200, description = "The consumer's load and producers.", body = ConsumerDetail),
))]
pub async fn get_consumer(
    State(app): State<AppRef>,
    InPool(pool, consumer): InPool<Id>,
    query: ReadQuery,
    reader: Reader,
) -> Result<Response, Problem> {
    let render = |snapshot: Arc<Snapshot>| {
        let consumer = consumer.clone();
        app.service.compute(move || {
            let (plan, position) = (snapshot.plan()?, snapshot.consumer(&consumer)?);
            Body::json(&ConsumerDetail {
                consumer: &consumer,
                address: plan.address(position as u32),
                report: &snapshot.report()?.consumers[&consumer],
                producers: plan.holders(position).map(|(producer, _)| producer).collect(),
            })
        })
    };
    reader.read(Subject::json(&pool, query.version, query.wait), render).await
}
