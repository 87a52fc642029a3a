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
use crate::service::{DryRun, Outcome};
use crate::store::Version;

/// The choice of what a dry run's answer shows.
#[derive(Clone, Copy)]
pub struct DryRunDetail {
    pub document: bool,
    pub lists: ListsShown,
}

impl DryRunDetail {
    pub fn of(query: &WriteQuery) -> Self {
        Self { document: false, lists: query.lists.unwrap_or_default() }
    }

    /// Returns the producers whose lists are shown, sorted, or `None` for the whole roster.
    fn producers(self, changes: &Changes) -> Option<Vec<Id>> {
        let ListsShown::Changed(most) = self.lists else { return None };
        let changed = &changes.producers_changed;
        // A new producer that does not keep its adopted list counts as both added and changed, and
        // must be shown only once.
        let added = changes.producers_added.iter().filter(|id| changed.binary_search(id).is_err());
        Some(added.take(most).merge(changed.iter().take(most)).cloned().collect())
    }
}

/// Makes the answer to a write, or to its dry run, from its outcome.
pub fn respond(
    pool: PoolName,
    detail: DryRunDetail,
    outcome: Outcome,
    renderer: Renderer,
) -> Result<Response, Problem> {
    let Outcome {
        version,
        changed,
        mut changes,
        amendments,
        reweighed,
        warnings,
        unadopted,
        plan,
        dry_run,
        rollout,
        ..
    } = outcome;

    // A dry run shows where its rollout would end, and not only the first step.
    let (is_dry_run, DryRun { served, destination }) =
        (dry_run.is_some(), dry_run.unwrap_or_default());
    let (preview, plan) = (destination.as_deref(), destination.as_deref().or(plan.as_deref()));
    if let Some(plan) = plan {
        unadopted.count_in(&mut changes, plan);
    }

    let producers = detail.producers(&changes);
    let assignments = preview.map(|plan| match &producers {
        Some(ids) => Table::of(plan, ids),
        None => Table::whole(plan),
    });
    let report = preview.map(Report::of);

    let written = Written {
        pool,
        version,
        changed,
        dry_run: is_dry_run,
        warnings,
        amendments,
        changes,
        reweighed,
        remaining: rollout.map(|left| left.lists),
        steps: rollout.filter(|_| is_dry_run).map(|left| left.steps),
        unadopted,
        document: plan.filter(|_| detail.document).map(|plan| &**plan.document()),
        assignments,
        cross_zone: CrossZone::between(served.as_deref(), report.as_ref()),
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
    /// The pool's version after the write. After a dry run it is still the current version, which
    /// is 0 for a new pool.
    #[schema(value_type = i64)]
    version: Version,
    /// This is false if the write changes nothing, in which case no generation is recorded.
    changed: bool,
    dry_run: bool,
    warnings: Vec<Warning>,
    #[serde(flatten)]
    amendments: Amendments,
    /// In a dry run, these are the changes of the whole rollout.
    changes: Changes,
    /// The number of producers that get another weight. It is present only if a write of traffic
    /// changes something.
    #[serde(skip_serializing_if = "Option::is_none")]
    reweighed: Option<usize>,
    /// The number of lists that later steps will change. It is present only with the setting
    /// `rollout`.
    #[serde(skip_serializing_if = "Option::is_none")]
    remaining: Option<usize>,
    /// The least number of steps that will follow the write. It is present only in a dry run with
    /// the setting `rollout`.
    #[serde(skip_serializing_if = "Option::is_none")]
    steps: Option<usize>,
    /// The lists from `adopt` that new producers do not keep. `changes` counts those producers as
    /// changed.
    #[serde(skip_serializing_if = "Unadopted::is_empty")]
    #[schema(value_type = Option<BTreeMap<String, Vec<String>>>)]
    unadopted: Unadopted,
    /// The document that the real write would give. It is present only if it was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<bodies::Document>)]
    document: Option<&'a Document>,
    /// A dry run shows the lists that the real write would give, once any rollout has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<BTreeMap<String, bodies::Assignment>>)]
    assignments: Option<Table<'a>>,
    /// A dry run shows the loads that the real write would give.
    #[serde(skip_serializing_if = "Option::is_none")]
    report: Option<Report>,
    /// If producers have zones, a dry run shows how many of them have their primary in another
    /// zone.
    #[serde(skip_serializing_if = "Option::is_none")]
    cross_zone: Option<CrossZone>,
}

/// The number of producers whose primary is in another zone, before and after the write. Either is
/// `null` if no producer has a zone at that point.
#[derive(Serialize, ToSchema)]
struct CrossZone {
    before: Option<usize>,
    after: Option<usize>,
}

impl CrossZone {
    fn between(before: Option<&Plan>, after: Option<&Report>) -> Option<Self> {
        // A report is costly, and cannot have this number unless some producer is described.
        let before = before.filter(|plan| plan.descriptions().next().is_some());
        let before = before.and_then(|plan| Report::of(plan).cross_zone);
        let after = after.and_then(|report| report.cross_zone);
        before.or(after).map(|_| Self { before, after })
    }
}
