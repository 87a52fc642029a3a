//! What all writes share: how one is carried out, and what it answers.

use axum::RequestPartsExt;
use axum::body::Body;
use axum::extract::FromRequestParts;
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use itertools::Itertools;
use serde::Serialize;
use serde::de::DeserializeOwned;
use utoipa::{IntoParams, ToSchema};

use crate::http::AppRef;
use crate::http::extract::body::WorkPermit;
use crate::http::extract::query::Query;
use crate::http::extract::query_values::ListsShown;
use crate::http::extract::write_headers::WriteHeaders;
use crate::http::extract::write_query::WriteQuery;
use crate::http::openapi::bodies;
use crate::http::respond::conditional::ALLOT_VERSION;
use crate::http::respond::problem::Problem;
use crate::http::respond::representation::{Media, Renderer, Representation};
use crate::plan::{Amendments, Changes, Plan, Report, Table, Unadopted};
use crate::pool::{Document, Id, PoolName, Warning};
use crate::service::{Cost, Edit, Outcome, WriteRequest};
use crate::store::Version;

/// What a dry run's answer has.
#[derive(Clone, Copy)]
pub struct DryRunDetail {
    pub document: bool,
    pub lists: ListsShown,
}

impl DryRunDetail {
    pub fn of(query: &WriteQuery) -> Self {
        Self { document: false, lists: query.lists.unwrap_or_default() }
    }

    /// The producers whose lists it shows, sorted; `None` is the whole roster.
    fn producers(self, changes: &Changes) -> Option<Vec<Id>> {
        let ListsShown::Changed(most) = self.lists else { return None };
        let changed = &changes.producers_changed;
        // One that does not keep its adopted list is in both.
        let added = changes.producers_added.iter().filter(|id| changed.binary_search(id).is_err());
        Some(added.take(most).merge(changed.iter().take(most)).cloned().collect())
    }
}

/// Carries a write out, and answers with what it did.
pub async fn write(
    app: AppRef,
    request: WriteRequest,
    detail: DryRunDetail,
    permit: WorkPermit,
) -> Result<Response, Problem> {
    let (pool, dry_run) = (request.pool.clone(), request.dry_run);
    let show = move |outcome: Outcome, renderer: Renderer| {
        let Outcome {
            version,
            changed,
            mut changes,
            amendments,
            warnings,
            unadopted,
            plan,
            previous,
            rollout,
            ..
        } = outcome;
        let destination = plan.as_deref().filter(|_| dry_run).and_then(Plan::destination);
        if changed && destination.is_some() {
            changes = Changes::between(previous.as_deref(), destination.as_ref());
        }
        let plan = destination.as_ref().or(plan.as_deref());
        plan.iter().for_each(|plan| unadopted.count_in(&mut changes, plan));
        let (planned, shown) = (plan.filter(|_| dry_run), detail.producers(&changes));
        let assignments =
            planned.map(|plan| shown.as_ref().map_or(plan.table(), |ids| plan.table_of(ids)));
        let report = planned.map(Report::of);
        let written = Written {
            pool,
            version,
            changed,
            dry_run,
            warnings,
            amendments,
            changes,
            remaining: rollout.map(|left| left.lists),
            steps: rollout.filter(|_| dry_run).map(|left| left.steps),
            unadopted,
            document: plan.filter(|_| detail.document).map(|plan| &**plan.document()),
            assignments,
            cross_zone: CrossZone::between(previous.as_deref(), report.as_ref()),
            report,
        };
        Ok(success(renderer.json(&written)?, Media::Json, version))
    };
    if dry_run {
        let show = move |outcome, interrupt: &_| {
            let _permit = permit;
            show(outcome, app.renderer(interrupt))
        };
        return app.writer.dry_run(request, show).await;
    }
    let (mut outcome, _permit) = app.writer.write(request, permit).await?;
    // It is not shown, and must not stay in memory while the answer waits for a worker.
    outcome.plan.take_if(|_| outcome.unadopted.is_empty());
    app.render(
        Cost::of_ids(outcome.changes.ids() + outcome.amendments.producers.len()),
        |renderer| show(outcome, renderer),
    )
    .await
}

/// A write that has no body.
pub struct BodilessWrite<Q = WriteQuery> {
    app: AppRef,
    pub query: Q,
    headers: WriteHeaders,
}

impl<Q: DeserializeOwned + IntoParams + Send + 'static> FromRequestParts<AppRef>
    for BodilessWrite<Q>
{
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &AppRef) -> Result<Self, Problem> {
        let (Query(query), Ok(headers)) = (parts.extract().await?, parts.extract().await);
        Ok(Self { app, query, headers })
    }
}

impl<Q: Into<WriteQuery>> BodilessWrite<Q> {
    pub async fn carry_out(self, pool: PoolName, edit: Edit) -> Result<Response, Problem> {
        let Self { app, query, headers } = self;
        let query = query.into();
        let detail = DryRunDetail::of(&query);
        write(app, headers.into_request(pool, edit, query), detail, app.limiter.permit()?).await
    }
}

/// Always 200, even for a creation: Ansible's `uri` takes any other status for a failure.
pub fn success(body: Representation, media: Media, version: Version) -> Response {
    (
        [(CONTENT_TYPE, media.content_type()), (ALLOT_VERSION, version.into())],
        Body::from(body.content),
    )
        .into_response()
}

/// What a write did, or would do.
#[derive(Serialize, ToSchema)]
#[schema(example = json!({
    "pool": "tsdb", "version": 2, "changed": true, "dry_run": false, "warnings": [],
    "changes": {
        "consumers_added": ["tsdb-4"], "consumers_removed": [], "consumers_changed": [],
        "producers_added": [], "producers_removed": [], "producers_changed": ["web-02"], "moves": 1
    }
}))]
pub struct Written<'a> {
    pool: PoolName,
    /// After a dry run, still the current version; 0 for a new pool.
    #[schema(value_type = i64)]
    version: Version,
    /// A write that changes nothing records nothing.
    changed: bool,
    dry_run: bool,
    warnings: Vec<Warning>,
    #[serde(flatten)]
    amendments: Amendments,
    /// In a dry run, these are the changes of the whole rollout.
    changes: Changes,
    /// With the setting `rollout`: the lists that later steps will change.
    #[serde(skip_serializing_if = "Option::is_none")]
    remaining: Option<usize>,
    /// In a dry run with the setting `rollout`: the fewest steps that will follow the write.
    #[serde(skip_serializing_if = "Option::is_none")]
    steps: Option<usize>,
    /// Lists from `adopt` that new producers do not keep. `changes` counts them as changed.
    #[serde(skip_serializing_if = "Unadopted::is_empty")]
    #[schema(value_type = Option<BTreeMap<String, Vec<String>>>)]
    unadopted: Unadopted,
    /// If it was asked for, the document that the real write would give.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<bodies::Document>)]
    document: Option<&'a Document>,
    /// In a dry run, the lists that the real write would give, once any rollout has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<BTreeMap<String, bodies::Assignment>>)]
    assignments: Option<Table<'a>>,
    /// In a dry run, the loads that the real write would give.
    #[serde(skip_serializing_if = "Option::is_none")]
    report: Option<Report>,
    /// In a dry run, if producers have zones: how many have their primary in another.
    #[serde(skip_serializing_if = "Option::is_none")]
    cross_zone: Option<CrossZone>,
}

/// Either is `null` if no producer has a zone then.
#[derive(Serialize, ToSchema)]
struct CrossZone {
    before: Option<usize>,
    after: Option<usize>,
}

impl CrossZone {
    fn between(before: Option<&Plan>, after: Option<&Report>) -> Option<Self> {
        let before = before.filter(|plan| plan.descriptions().next().is_some());
        let before = before.and_then(|plan| Report::of(plan).cross_zone);
        let after = after.and_then(|report| report.cross_zone);
        before.or(after).map(|_| Self { before, after })
    }
}
