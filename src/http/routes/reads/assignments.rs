//! The routes that serve producers' lists, one at a time or in bulk.

use std::future::ready;
use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, header::ACCEPT_ENCODING};
use axum::response::Response;
use serde::Serialize;
use utoipa::ToSchema;

use crate::http::app::{AppRef, Render};
use crate::http::extract::body::Payload;
use crate::http::extract::header_list::header_items;
use crate::http::extract::path::InPool;
use crate::http::extract::query::Query;
use crate::http::extract::query_values::Wait;
use crate::http::extract::read_query::{ReadQuery, VersionQuery, read_query};
use crate::http::openapi::bodies;
use crate::http::respond::cache::AnswerKind;
use crate::http::respond::conditional::{Reader, Resource};
use crate::http::respond::list::Format;
use crate::http::respond::problem::Problem;
use crate::http::respond::representation::Media;
use crate::http::route_patterns::LOOKUP_ROUTE;
use crate::plan::Table;
use crate::pool::{Id, read_lookup};
use crate::service::{Cost, Snapshot, Topic};

read_query!(AssignmentQuery {
    /// The format of the list. `json` is the default. `lines` has one address a line, `csv` joins
    /// the addresses with commas, and `env` sets `ALLOT_CONSUMERS` and `ALLOT_PRIMARY`.
    #[param(inline)]
    format: Option<Format>,
    /// With `If-None-Match`, the request is held for up to this many seconds, until its answer
    /// changes.
    #[param(inline)]
    wait: Option<Wait>,
});

/// Get one producer's list
///
/// The same version gives the same bytes for ever, on every replica.
#[utoipa::path(get, path = LOOKUP_ROUTE, tag = "assignments", params(AssignmentQuery), responses(
    (status = 200, description = "The list, primary first.", content(
        (bodies::Assignment = "application/json"),
        (String = "text/plain", example = "tsdb-2,192.0.2.1:4242\n"),
    )),
))]
pub async fn get_assignment(
    InPool(pool, producer): InPool<Id>,
    Query(query): Query<AssignmentQuery>,
    reader: Reader,
) -> Result<Response, Problem> {
    let format = query.format.unwrap_or_default();
    let (media, topic) = (format.media(), &|| Topic::List(producer.clone()));
    let resource = Resource { media, topic, ..Resource::json(&pool, query.when()?, query.wait) };
    let render = |snapshot: Arc<Snapshot>| {
        let list = snapshot.assignment(&producer).map_err(Problem::from);
        ready(list.map(|list| format.render(&list)))
    };
    reader.read(resource, render).await
}

/// Several producers' lists, by producer id.
#[derive(Serialize, ToSchema)]
struct Assignments<'a> {
    #[schema(value_type = BTreeMap<String, bodies::Assignment>)]
    assignments: Table<'a>,
}

/// Get every list in the roster
///
/// The answer is compressed for a client that accepts gzip.
#[utoipa::path(get, path = "/v1/pools/{pool}/assignments", tag = "assignments", params(ReadQuery), responses(
    (status = 200, description = "Each entry is that producer's own answer.", body = Assignments),
))]
pub async fn get_assignments(
    State(app): State<AppRef>,
    InPool(pool, ()): InPool,
    Query(query): Query<ReadQuery>,
    reader: Reader,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    fn table(snapshot: &Snapshot) -> Result<Assignments<'_>, Problem> {
        Ok(Assignments { assignments: Table::whole(snapshot.plan()?) })
    }
    let (media, kind, render): (_, _, Render) = match accepts_gzip(&headers) {
        true => (Media::CompressedJson, AnswerKind::CompressedTable, |snapshot, renderer| {
            renderer.compressed_json(&table(snapshot)?)
        }),
        false => (Media::CompressibleJson, AnswerKind::Table, |snapshot, renderer| {
            renderer.json(&table(snapshot)?)
        }),
    };
    let resource = Resource { media, ..Resource::json(&pool, query.when()?, query.wait) };
    reader.read(resource, |snapshot| app.cached(snapshot, kind, render)).await
}

fn accepts_gzip(headers: &HeaderMap) -> bool {
    header_items(headers, ACCEPT_ENCODING).any(|item| {
        let (coding, quality) = item.split_once(';').unwrap_or((item, ""));
        let is_refused =
            quality.split_once('=').is_some_and(|(_, quality)| quality.trim().parse() == Ok(0.0));
        coding.trim().eq_ignore_ascii_case("gzip") && !is_refused
    })
}

/// Get the lists of several producers
///
/// Each producer gets the list that it would get alone. If any of them is unknown, the whole answer
/// is a 404.
#[utoipa::path(post, path = "/v1/pools/{pool}/lookup", tag = "assignments", params(VersionQuery),
    request_body = bodies::Lookup,
    responses((status = 200, description = "Each entry is that producer's own answer.", body = Assignments)),
)]
pub async fn lookup(
    State(app): State<AppRef>,
    InPool(pool, ()): InPool,
    Query(query): Query<VersionQuery>,
    reader: Reader,
    payload: Payload,
) -> Result<Response, Problem> {
    let resource = Resource::json(&pool, query.when()?, None);
    let job = Arc::new(payload.parse(app, read_lookup).await?);
    let render = |snapshot: Arc<Snapshot>| {
        let job = job.clone();
        let (producers, _) = &*job;
        let cost = snapshot.plan().map_or(Cost::default(), |plan| {
            let document = plan.document();
            Cost::of_lists(document, producers.len(), document.settings.answers_any_id())
        });
        app.render(cost, move |renderer| {
            let (producers, _permit) = &*job;
            snapshot.check_answers(producers)?;
            renderer.json(&Assignments { assignments: Table::of(snapshot.plan()?, producers) })
        })
    };
    reader.read(resource, render).await
}
