//! The audit trail, and the difference between any two versions.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use serde::Serialize;
use utoipa::ToSchema;

use super::schemas;
use crate::http::AppRef;
use crate::http::Format;
use crate::http::parameters::{DiffFormat, Limit, VERSION, VersionQuery};
use crate::http::path::InPool;
use crate::http::problem::{Code, Problem};
use crate::http::query::query;
use crate::http::reading::{Media, Reader, Subject};
use crate::plan::{Assignment, Changes, Plan};
use crate::pool::Id;
use crate::service::{At, Body, Error, Snapshot};
use crate::store::{Entry, Version};

/// One accepted change to a pool.
#[derive(Serialize, ToSchema)]
struct Generation {
    version: i64,
    #[schema(format = DateTime)]
    created_at: String,
    /// The token's name; `anonymous` without tokens, and `serve` for `serve --pool`.
    actor: String,
    reason: Option<String>,
    /// `put`, `patch`, `enroll`, `unenroll`, `rollback` or `retire`.
    action: String,
    /// The guards that the write lifted.
    allow: Vec<&'static str>,
    planner: String,
    /// SHA-256 over the whole stored generation, lists and `parent_digest` included.
    digest: String,
    parent_digest: Option<String>,
    changes: Changes,
}

impl TryFrom<Entry> for Generation {
    type Error = Error;

    fn try_from(entry: Entry) -> Result<Self, Error> {
        let (changes, allow) =
            (entry.changes()?, Vec::from_iter(entry.mass_removal.then_some("mass_removal")));
        let Entry {
            version,
            created_at,
            actor,
            reason,
            action,
            planner,
            digest,
            parent_digest,
            ..
        } = entry;
        Ok(Self {
            version,
            created_at,
            actor,
            reason,
            action,
            allow,
            planner,
            digest,
            parent_digest,
            changes,
        })
    }
}

#[derive(Serialize, ToSchema)]
struct Generations {
    /// Newest first. For the next page, pass the last one's version as `before`.
    generations: Vec<Generation>,
}

query! {
    pub struct PageQuery {
        limit: Limit = "At most this many; 100 if left out. A page of very large generations may be shorter.",
        before: Version = "Only versions below this one.",
        version: At = VERSION,
    }
}

/// A pool's generations
///
/// They stay after the pool is retired.
#[utoipa::path(get, path = "/v1/pools/{pool}/generations", tag = "history", params(PageQuery), responses(
    (status = 200, description = "A page of generations.", body = Generations),
))]
pub async fn list_generations(
    State(app): State<AppRef>,
    InPool(pool, ()): InPool,
    query: PageQuery,
    reader: Reader,
) -> Result<Response, Problem> {
    let (at, limit) =
        (query.version.unwrap_or_default(), query.limit.map_or(100, |Limit(limit)| limit));
    let (version, entries) = app.service.history(&pool, at, query.before, limit).await?;
    let body = app.service.compute(|| {
        Body::json(&Generations {
            generations: entries.into_iter().map(Generation::try_from).collect::<Result<_, _>>()?,
        })
    });
    Ok(reader.respond(body.await?, Media::Json, at, Some(version), false))
}

/// One generation
///
/// Who changed the pool, when, why, and with what effect.
#[utoipa::path(get, path = "/v1/pools/{pool}/generations/{version}", tag = "history", responses(
    (status = 200, description = "The generation.", body = Generation),
))]
pub async fn get_generation(
    State(app): State<AppRef>,
    InPool(pool, at): InPool<At>,
    query: VersionQuery,
    reader: Reader,
) -> Result<Response, Problem> {
    let at = agreed(Some(at).filter(|&at| at != At::Latest), query.version)?.unwrap_or_default();
    let entry = app.service.generation(&pool, at).await?;
    let version = entry.version;
    let body = app.service.compute(|| Body::json(&Generation::try_from(entry)?)).await?;
    Ok(reader.respond(body, Media::Json, at, Some(version), false))
}

query! {
    pub struct DiffQuery {
        from: Version = "The older version; the one before `to` if left out. 0 is the time before the pool.",
        to: At = "The newer version; the current one if left out.",
        version: At = "Another name for `to`.",
        format: DiffFormat = "`json`, the default, or `lines`: the ids of the added and changed producers.",
    }
}

/// What differs between two versions.
#[derive(Serialize, ToSchema)]
struct Diff<'a> {
    from: i64,
    to: i64,
    changes: &'a Changes,
    /// For each of `changes.producers_changed`.
    #[schema(value_type = BTreeMap<String, ListChange>)]
    lists: BTreeMap<&'a Id, ListChange<'a>>,
}

#[derive(Serialize, ToSchema)]
struct ListChange<'a> {
    #[schema(value_type = schemas::Assignment)]
    before: Assignment<'a>,
    #[schema(value_type = schemas::Assignment)]
    after: Assignment<'a>,
}

/// Compare two versions
///
/// With no parameters, it shows the last change.
#[utoipa::path(get, path = "/v1/pools/{pool}/diff", tag = "history", params(DiffQuery), responses(
    (status = 200, description = "The changes, and each changed list before and after.", content(
        (Diff = "application/json"),
        (String = "text/plain", example = "web-02\nweb-19\n"),
    )),
))]
pub async fn get_diff(
    State(app): State<AppRef>,
    InPool(pool, ()): InPool,
    query: DiffQuery,
    reader: Reader,
) -> Result<Response, Problem> {
    let to = agreed(query.to, query.version)?;
    let format = query.format.map_or(Format::Json, |DiffFormat(format)| format);
    let render = |newer: Arc<Snapshot>| async move {
        let (from, to) = (query.from.unwrap_or(newer.version() - 1), newer.version());
        let before = app.service.plan_at(&newer.pool, from).await?;
        app.service
            .compute(move || {
                diff(format, (from, before.as_deref()), (to, newer.state.plan.as_deref()))
            })
            .await
    };
    reader.read(Subject { media: format.media(), ..Subject::json(&pool, to, None) }, render).await
}

/// Every read takes `version`, even one that has another way to name a version.
fn agreed(own: Option<At>, version: Option<At>) -> Result<Option<At>, Problem> {
    if own.zip(version).is_some_and(|(own, version)| own != version) {
        return Err(Code::InvalidParameter
            .because("two different versions are named; leave `version` out")
            .at("version"));
    }
    Ok(own.or(version))
}

type Side<'a> = (Version, Option<&'a Plan>);

fn diff(format: Format, (from, before): Side, (to, after): Side) -> Result<Body, Error> {
    let changes = Changes::between(before, after);
    if format == Format::Lines {
        let mut ids: Vec<_> =
            changes.producers_added.iter().chain(&changes.producers_changed).collect();
        ids.sort();
        return Ok(Body::new(
            ids.iter().flat_map(|id| [id.as_str(), "\n"]).collect::<String>().into(),
        ));
    }
    let lists = changes.producers_changed.iter().filter_map(|id| {
        Some((id, ListChange { before: before?.assignment(id)?, after: after?.assignment(id)? }))
    });
    Body::json(&Diff { from, to, changes: &changes, lists: lists.collect() })
}
