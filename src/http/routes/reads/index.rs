//! The route that lists the pools, with the health of each.

use std::collections::BTreeMap;

use axum::extract::State;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::http::app::AppRef;
use crate::http::auth::caller::Caller;
use crate::http::extract::query::NoQuery;
use crate::http::respond::conditional::Reader;
use crate::http::respond::problem::Problem;
use crate::http::respond::representation::Media;
use crate::plan::Verdict;
use crate::pool::{Document, PoolName, Strategy};
use crate::service::{Circumstances, HeldPool, Inspector, When};

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[schema(as = Pools)]
pub struct Index {
    #[schema(value_type = BTreeMap<String, PoolSummary>)]
    pub pools: BTreeMap<PoolName, PoolSummary>,
    /// These pools cannot be read well enough to be summed up.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = BTreeMap<String, Verdict>)]
    pub unreadable: BTreeMap<PoolName, Verdict>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PoolSummary {
    /// The pool's version. With the problem `pool_unreadable`, it is the last one that can be read.
    pub version: i64,
    #[schema(value_type = Strategy)]
    pub strategy: String,
    pub fanout: usize,
    pub consumers: usize,
    /// The number of producers, both listed and enrolled.
    pub producers: usize,
    #[serde(flatten)]
    pub verdict: Verdict,
    #[serde(flatten)]
    pub circumstances: Circumstances,
}

/// List the pools
///
/// Retired pools are left out, and so are those that the token does not cover. The part of a
/// verdict that comes from check-ins is a few seconds old, unless the request says `Cache-Control:
/// no-cache`.
#[utoipa::path(get, path = "/v1/pools", tag = "pools", responses(
    (status = 200, description = "The pools by name.", body = Index),
    (status = 304, description = "The answer has not changed."),
))]
pub async fn list_pools(
    State(app): State<AppRef>,
    _: NoQuery,
    caller: Caller,
    reader: Reader,
) -> Result<Response, Problem> {
    // As in any read, an answer from memory that may be outdated is made again after asking the
    // database.
    let mut is_confirmed = reader.demands_confirmation();
    loop {
        if is_confirmed {
            app.pools.confirm_all().await?;
        }
        let mut pools = app.pools.held_pools();
        pools.retain(|held| caller.sees(&held.pool));
        if is_confirmed {
            app.inspector.review(&pools).await;
        }
        let stale = pools.iter().any(|it| it.fault.is_some() || (it.stale && !is_confirmed));
        // An empty index is like a 404: another replica may know of a pool that this one does not.
        let is_empty = pools.iter().flat_map(|it| &it.snapshot).all(|it| it.plan().is_err());
        let cost = HeldPool::cost_of_judging(&pools);
        let body = app
            .render(cost, move |renderer| renderer.json(&Index::of(&pools, app.inspector)))
            .await;
        let needs_confirmation = !is_confirmed && (is_empty || reader.may_be_outdated(&body));
        if !needs_confirmation {
            return Ok(reader.respond(body?, Media::Json, When::NOW, None, stale));
        }
        is_confirmed = true;
    }
}

impl Index {
    fn of(pools: &[HeldPool], inspector: &Inspector) -> Self {
        let mut index = Self::default();
        for held in pools {
            let (name, verdict) = (held.pool.clone(), inspector.verdict(held));
            let readable = held.snapshot.as_ref().and_then(|it| Some((it, it.plan().ok()?)));
            let Some((snapshot, plan)) = readable else {
                // A healthy pool without a plan is retired or still loading, and is left out.
                if !verdict.healthy {
                    index.unreadable.insert(name, verdict);
                }
                continue;
            };
            let Document { settings, consumers, .. } = &**plan.document();
            let summary = PoolSummary {
                version: snapshot.version(),
                strategy: settings.strategy.to_string(),
                fanout: settings.fanout,
                consumers: consumers.len(),
                producers: plan.roster().len(),
                verdict,
                circumstances: inspector.circumstances(held),
            };
            index.pools.insert(name, summary);
        }
        index
    }
}
