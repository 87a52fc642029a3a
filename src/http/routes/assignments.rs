//! The main job: producers' lists, one at a time or in bulk.

use std::future::ready;
use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, header::ACCEPT_ENCODING};
use axum::response::Response;
use serde::Serialize;
use utoipa::ToSchema;

use super::schemas;
use crate::http::AppRef;
use crate::http::Format;
use crate::http::bodies::Kind;
use crate::http::parameters::{FORMAT, ReadQuery, VERSION, VersionQuery, WAIT, Wait};
use crate::http::path::InPool;
use crate::http::payload::Payload;
use crate::http::problem::Problem;
use crate::http::query::query;
use crate::http::reading::{Media, Reader, Subject, items};
use crate::plan::Table;
use crate::pool::{Id, read_lookup};
use crate::service::{At, Body, Error, Snapshot};

query! {
    pub struct AssignmentQuery { version: At = VERSION, format: Format = FORMAT, wait: Wait = WAIT }
}

/// One producer's list
///
/// The same version gives the same bytes for ever, on every replica.
#[utoipa::path(get, path = "/v1/pools/{pool}/assignments/{producer}", tag = "assignments", params(AssignmentQuery), responses(
    (status = 200, description = "The list, primary first.", content(
        (schemas::Assignment = "application/json"),
        (String = "text/plain", example = "tsdb-2,192.0.2.1:4242\n"),
    )),
))]
pub async fn get_assignment(
    InPool(pool, producer): InPool<Id>,
    query: AssignmentQuery,
    reader: Reader,
) -> Result<Response, Problem> {
    let format = query.format.unwrap_or_default();
    let subject =
        Subject { media: format.media(), ..Subject::json(&pool, query.version, query.wait) };
    reader
        .read(subject, |snapshot| {
            ready(snapshot.assignment(&producer).map(|list| format.render(&list)))
        })
        .await
}

/// Lists by producer.
#[derive(Serialize, ToSchema)]
struct Assignments<'a> {
    #[schema(value_type = BTreeMap<String, schemas::Assignment>)]
    assignments: Table<'a>,
}

/// Every list in the roster
///
/// It is compressed for a client that accepts gzip.
#[utoipa::path(get, path = "/v1/pools/{pool}/assignments", tag = "assignments", params(ReadQuery), responses(
    (status = 200, description = "Each entry is that producer's own answer.", body = Assignments),
))]
pub async fn get_assignments(
    State(app): State<AppRef>,
    InPool(pool, ()): InPool,
    query: ReadQuery,
    reader: Reader,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    fn table(snapshot: &Snapshot) -> Result<Body, Error> {
        Body::json(&Assignments { assignments: snapshot.plan()?.table() })
    }
    let (media, kind, render): (_, _, fn(&Snapshot) -> _) = match accepts_gzip(&headers) {
        true => {
            (Media::CompressedJson, Kind::CompressedTable, |snapshot| table(snapshot)?.compressed())
        }
        false => (Media::CompressibleJson, Kind::Table, table),
    };
    let subject = Subject { media, ..Subject::json(&pool, query.version, query.wait) };
    reader.read(subject, |snapshot| app.bodies.get(&app.service, snapshot, kind, render)).await
}

fn accepts_gzip(headers: &HeaderMap) -> bool {
    items(headers, ACCEPT_ENCODING).any(|item| {
        let (coding, quality) = item.split_once(';').unwrap_or((item, ""));
        let is_refused =
            quality.split_once('=').is_some_and(|(_, quality)| quality.trim().parse() == Ok(0.0));
        coding.trim().eq_ignore_ascii_case("gzip") && !is_refused
    })
}

/// The lists of several producers
///
/// Each is answered as it would be alone. One that is unknown makes the whole answer 404.
#[utoipa::path(post, path = "/v1/pools/{pool}/lookup", tag = "assignments", params(VersionQuery),
    request_body = schemas::Lookup,
    responses((status = 200, description = "Each entry is that producer's own answer.", body = Assignments)),
)]
pub async fn lookup(
    State(app): State<AppRef>,
    InPool(pool, ()): InPool,
    query: VersionQuery,
    reader: Reader,
    payload: Payload,
) -> Result<Response, Problem> {
    let job = Arc::new(payload.parse(app, read_lookup).await?);
    let render = |snapshot: Arc<Snapshot>| {
        let job = job.clone();
        app.service.compute(move || {
            let (producers, _ticket) = &*job;
            snapshot.check_answers(producers)?;
            Body::json(&Assignments { assignments: snapshot.plan()?.table_of(producers) })
        })
    };
    reader.read(Subject::json(&pool, query.version, None), render).await
}
