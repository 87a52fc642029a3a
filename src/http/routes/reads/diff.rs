//! The route that compares two versions, in full, a page at a time, or as a summary.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use itertools::Itertools;
use serde::Serialize;
use strum::VariantArray;
use utoipa::ToSchema;
use utoipa::openapi::ObjectBuilder;

use crate::http::app::AppRef;
use crate::http::extract::path::InPool;
use crate::http::extract::query::Query;
use crate::http::extract::query_values::value::{QueryValue, one_of, query_fields};
use crate::http::extract::query_values::{Limit, ListsShown, MemberId, Number};
use crate::http::extract::read_query::{read_query, reconcile_versions};
use crate::http::openapi::bodies;
use crate::http::respond::conditional::{Reader, Resource};
use crate::http::respond::problem::Problem;
use crate::http::respond::representation::{Media, Renderer, Representation};
use crate::plan::{self, Amendments, Assignment, Changes, Fields, Plan, Shift, Tally};
use crate::pool::Id;
use crate::service::{At, Cost, Snapshot};
use crate::store::Version;

#[derive(Clone, Copy, Default, PartialEq, strum::Display, strum::EnumString, VariantArray)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
enum DiffFormat {
    #[default]
    Json,
    Lines,
    Summary,
}

impl QueryValue for DiffFormat {
    const EXPECTED: &str = "json, lines or summary";

    fn parse(text: &str) -> Option<Self> {
        text.parse().ok()
    }

    fn schema() -> ObjectBuilder {
        one_of(Self::VARIANTS)
    }
}

query_fields!(DiffFormat);

read_query!(DiffQuery {
    /// The older version. It defaults to the one before `to`, and 0 is the time before the pool
    /// existed.
    #[param(inline)]
    from: Option<Number>,
    /// The newer version, which `version` or `at` may name instead. It defaults to the current one.
    #[param(inline)]
    to: Option<At>,
    /// The format of the answer. `json` is the default. `lines` has the ids of the added and the
    /// changed producers, and `summary` has counts in place of ids.
    #[param(inline)]
    format: Option<DiffFormat>,
    /// The answer covers at most this many producers. A summary always counts them all.
    #[param(inline)]
    limit: Option<Limit>,
    /// The answer covers only the producers whose id sorts after this one.
    #[param(inline)]
    after: Option<MemberId>,
    /// If this is a number, `lists` has at most that many of the changed producers.
    #[param(inline)]
    lists: Option<ListsShown>,
});

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum DiffAnswer<'a> {
    Diff(Diff<'a>),
    Summary(DiffSummary),
}

/// What differs between two versions.
#[derive(Serialize, ToSchema)]
struct Diff<'a> {
    from: i64,
    to: i64,
    /// The settings that differ, by name.
    settings: BTreeMap<String, Shift>,
    /// The consumers whose fields differ, by id.
    #[schema(value_type = BTreeMap<String, Fields>)]
    consumers: BTreeMap<Id, Fields>,
    /// The producers whose fields differ, by id.
    #[schema(value_type = BTreeMap<String, Fields>)]
    producers: BTreeMap<Id, Fields>,
    changes: &'a Changes,
    /// The old and the new list of each producer in `changes.producers_changed`.
    #[schema(value_type = BTreeMap<String, ListChange>)]
    lists: BTreeMap<&'a Id, ListChange<'a>>,
    /// If more producers follow, pass this as `after` to get them.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_after: Option<Id>,
}

/// How much differs between two versions.
#[derive(Serialize, ToSchema)]
struct DiffSummary {
    from: i64,
    to: i64,
    /// The settings that differ, by name.
    settings: BTreeMap<String, Shift>,
    changes: Tally,
}

#[derive(Serialize, ToSchema)]
struct ListChange<'a> {
    #[schema(value_type = bodies::Assignment)]
    before: Assignment<'a>,
    #[schema(value_type = bodies::Assignment)]
    after: Assignment<'a>,
}

/// Compare two versions
///
/// Without parameters, this shows the last change.
#[utoipa::path(get, path = "/v1/pools/{pool}/diff", tag = "history", params(DiffQuery), responses(
    (status = 200, description = "The changes, and each changed list before and after.", content(
        (DiffAnswer = "application/json"),
        (String = "text/plain", example = "web-02\nweb-19\n"),
    )),
))]
pub async fn get_diff(
    State(app): State<AppRef>,
    InPool(pool, ()): InPool,
    Query(query): Query<DiffQuery>,
    reader: Reader,
) -> Result<Response, Problem> {
    let to = reconcile_versions(query.to.unwrap_or_default(), query.when()?)?;
    let media = if query.format == Some(DiffFormat::Lines) { Media::Text } else { Media::Json };
    let query = Arc::new(query);
    let render = |newer: Arc<Snapshot>| {
        let query = query.clone();
        async move {
            let to = newer.version();
            let from = query.from.map_or(newer.state.breaks.previous(to), Number::get);
            let before = app.pools.plan_at(&newer.pool, from).await?;
            let cost = newer.cost().max(Cost::of_reading(before.as_deref()));
            app.render(cost, move |renderer| {
                query.answer(renderer, (from, before.as_ref()), (to, newer.state.plan.as_ref()))
            })
            .await
        }
    };
    reader.read(Resource { media, ..Resource::json(&pool, to, None) }, render).await
}

/// One side of a comparison is a version and its plan. Version 0 and a retirement have no plan.
type Side<'a> = (Version, Option<&'a Arc<Plan>>);

fn compare(before: Option<&Arc<Plan>>, after: Option<&Arc<Plan>>) -> (Changes, Amendments) {
    let Some(after) = after else { return (Changes::between(before, None), Amendments::default()) };
    let diff = plan::Diff::between(before.cloned(), after.clone());
    (Changes::of(&diff), Amendments::of(&diff))
}

impl DiffQuery {
    fn answer(
        &self,
        renderer: Renderer,
        (from, before): Side,
        (to, after): Side,
    ) -> Result<Representation, Problem> {
        let (mut changes, Amendments { settings, consumers, mut producers }) =
            compare(before, after);
        match self.format.unwrap_or_default() {
            DiffFormat::Summary => {
                let summary = DiffSummary { from, to, settings, changes: Tally::from(&changes) };
                renderer.json(&DiffAnswer::Summary(summary))
            }
            DiffFormat::Lines => {
                let ids = changes.producers_added.iter().merge(&changes.producers_changed);
                renderer.lines(Vec::from_iter(self.page_of(ids)).iter())
            }
            DiffFormat::Json => {
                let next_after = self.keep_one_page(&mut changes, &mut producers);
                let most = if let Some(ListsShown::Changed(most)) = self.lists {
                    most
                } else {
                    usize::MAX
                };
                let lists = changes.producers_changed.iter().take(most).filter_map(|id| {
                    let (before, after) =
                        (Assignment::of(before?, id)?, Assignment::of(after?, id)?);
                    Some((id, ListChange { before, after }))
                });
                let (lists, changes) = (lists.collect(), &changes);
                let diff =
                    Diff { from, to, settings, consumers, producers, changes, lists, next_after };
                renderer.json(&DiffAnswer::Diff(diff))
            }
        }
    }

    fn is_after_cursor(&self, id: &Id) -> bool {
        self.after.as_ref().is_none_or(|MemberId(after)| after < id)
    }

    fn page_of<'a>(&self, sorted: impl Iterator<Item = &'a Id>) -> impl Iterator<Item = &'a Id> {
        let most = self.limit.as_ref().map_or(usize::MAX, |&Limit(most)| most);
        sorted.filter(|id| self.is_after_cursor(id)).take(most)
    }

    /// Removes the producers that are not on the requested page. If more follow it, returns the
    /// page's last producer.
    fn keep_one_page(
        &self,
        changes: &mut Changes,
        amended: &mut BTreeMap<Id, Fields>,
    ) -> Option<Id> {
        let Changes { producers_added, producers_removed, producers_changed, .. } = changes;
        let kinds = [producers_added, producers_removed, producers_changed];
        let all = || kinds.iter().map(|ids| ids.iter()).kmerge().merge(amended.keys()).dedup();
        let is_followed = |id: &&Id| Some(*id) != all().last();
        let last = self.page_of(all()).last().filter(is_followed).cloned();
        let is_on_page =
            |id: &Id| self.is_after_cursor(id) && last.as_ref().is_none_or(|last| id <= last);
        for ids in kinds {
            ids.retain(is_on_page);
        }
        amended.retain(|id, _| is_on_page(id));
        last
    }
}
