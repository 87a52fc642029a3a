//! The way that a write takes from its handler to the service, and back to its answer.

use axum::RequestPartsExt;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::response::Response;
use serde::de::DeserializeOwned;
use utoipa::IntoParams;

use super::answer::{self, DryRunDetail};
use crate::http::app::AppRef;
use crate::http::extract::limiter::WorkPermit;
use crate::http::extract::query::Query;
use crate::http::extract::write_headers::WriteHeaders;
use crate::http::extract::write_query::WriteQuery;
use crate::http::respond::problem::Problem;
use crate::pool::PoolName;
use crate::service::{Cost, Edit, WriteRequest};

/// Carries out a write or its dry run, and answers with what it did.
pub async fn write(
    app: AppRef,
    request: WriteRequest,
    detail: DryRunDetail,
    permit: WorkPermit,
) -> Result<Response, Problem> {
    let pool = request.pool.clone();
    if request.dry_run {
        let respond = move |outcome, interrupt: &_| {
            let _permit = permit;
            answer::respond(pool, detail, outcome, app.renderer(interrupt))
        };
        return app.writer.dry_run(request, respond).await;
    }
    let (mut outcome, _permit) =
        app.writer.write(request, permit).await.map_err(Problem::of_write)?;
    if outcome.unadopted.is_empty() {
        // The answer does not need the plan, which must not stay in memory while it waits for a
        // worker.
        outcome.plan = None;
    }
    let cost = Cost::of_ids(outcome.changes.ids() + outcome.amendments.producers.len());
    app.render(cost, move |renderer| answer::respond(pool, detail, outcome, renderer)).await
}

/// The extractor for a write that has no body, so that its path and query say everything.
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
