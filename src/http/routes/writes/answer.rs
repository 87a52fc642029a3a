//! The answer that tells what a write did, or what it would do.

use axum::response::Response;
use itertools::Itertools;
use serde::Serialize;
use utoipa::ToSchema;

use crate::http::extract::query_values::ListsShown;
use crate::http::extract::write_query::WriteQuery;
use crate::http::openapi::bodies;
use crate::http::respond::plain::success;
use crate::http::respond::problem::Problem;
use crate::http::respond::representation::{Media, Renderer};
use crate::plan::{Amendments, Changes, Plan, Report, Table, Unadopted};
use crate::pool::{Document, Id, PoolName, Warning};
use crate::service::Outcome;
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

/// Makes the answer to a write, or to its dry run, from its outcome.
pub fn respond(
    pool: PoolName,
    dry_run: bool,
    detail: DryRunDetail,
    outcome: Outcome,
    renderer: Renderer,
) -> Result<Response, Problem> {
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

    // A dry run shows where its rollout would end, and not only the first step.
    let destination = if dry_run { plan.as_deref().and_then(Plan::destination) } else { None };
    if changed && destination.is_some() {
        changes = Changes::between(previous.as_deref(), destination.as_ref());
    }
    let plan = destination.as_ref().or(plan.as_deref());
    if let Some(plan) = plan {
        unadopted.count_in(&mut changes, plan);
    }

    // Only a dry run shows lists and loads.
    let preview = if dry_run { plan } else { None };
    let producers = detail.producers(&changes);
    let assignments = preview.map(|plan| match &producers {
        Some(ids) => plan.table_of(ids),
        None => plan.table(),
    });
    let report = preview.map(Report::of);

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
