//! The fast path takes a plain look-up past the router, whose boxed layers cost more than the
//! look-up itself. The request still goes through the same middleware to the same handler.

use axum::RequestPartsExt;
use axum::body::Body;
use axum::extract::Request;
use axum::http::Method;
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;

use super::app::AppRef;
use super::auth::caller::Caller;
use super::extract::path::InPool;
use super::middleware;
use super::respond::conditional::Reader;
use super::respond::problem::Problem;
use super::route_patterns::LOOKUP_ROUTE;
use super::routes::reads::assignments::get_assignment;
use crate::pool::Id;

pub struct FastPath {
    app: AppRef,
    /// The fixed text of [`LOOKUP_ROUTE`] that stands before the pool, and before the producer.
    literals: [&'static str; 2],
}

impl FastPath {
    pub fn new(app: AppRef) -> Self {
        let mut literals = LOOKUP_ROUTE.split(['{', '}']).step_by(2);
        Self { app, literals: [(); 2].map(|()| literals.next().unwrap_or_default()) }
    }

    pub async fn answer(&self, names: InPool<Id>, request: Request<Incoming>) -> Response {
        let handle =
            |request, caller| async { self.look_up(names, request, caller).await.into_response() };
        middleware::around(self.app, LOOKUP_ROUTE, request.map(|_| Body::empty()), handle).await
    }

    /// Returns the pool and the producer if this is a GET of [`LOOKUP_ROUTE`] whose names are valid
    /// without decoding.
    pub fn plain_lookup(&self, request: &Request<Incoming>) -> Option<InPool<Id>> {
        let rest = request.uri().path().strip_prefix(self.literals[0])?;
        let (pool, rest) = rest.split_at(rest.find('/')?);
        let producer = rest.strip_prefix(self.literals[1])?;
        if request.method() != Method::GET || producer.contains(['/', '%']) {
            return None;
        }
        Some(InPool(pool.parse().ok()?, producer.parse().ok()?))
    }

    async fn look_up(
        &self,
        names: InPool<Id>,
        request: Request,
        caller: Caller,
    ) -> Result<Response, Problem> {
        // The request's head is dropped here, so that a look-up that waits does not keep it.
        let (query, reader) = {
            let (mut parts, _) = request.into_parts();
            (parts.extract().await?, Reader::new(self.app, &parts, caller))
        };
        get_assignment(names, query, reader).await
    }
}
