//! The fast path takes a plain look-up past the router, whose boxed layers cost more than the
//! look-up itself. The request still goes through the same middleware to the same handler.

use std::convert::Infallible;

use axum::extract::Request;
use axum::http::{Method, StatusCode, header::CONTENT_LENGTH};
use axum::response::{IntoResponse, Response};
use axum::{RequestPartsExt, Router, body::Body};
use hyper::body::Incoming;
use tower::ServiceExt;

use super::app::AppRef;
use super::extract::path::InPool;
use super::respond::problem::Problem;
use super::route_patterns::LOOKUP_ROUTE;
use super::routes::reads::assignments::get_assignment;
use super::{middleware, router};
use crate::pool::Id;

/// The dispatcher sends each request down the fast path, or else to the router.
pub struct Dispatcher {
    app: AppRef,
    router: Router,
    /// The fixed text of [`LOOKUP_ROUTE`] that stands before the pool, and before the producer.
    literals: [&'static str; 2],
}

impl Dispatcher {
    pub fn new(app: AppRef) -> &'static Self {
        let mut literals = LOOKUP_ROUTE.split(['{', '}']).step_by(2);
        let literals = [(); 2].map(|()| literals.next().unwrap_or_default());
        Box::leak(Box::new(Self { app, router: router::build(app), literals }))
    }

    pub async fn answer(&self, request: Request<Incoming>) -> Result<Response, Infallible> {
        let Some(names) = self.plain_lookup(&request) else {
            let Ok(mut response) = self.router.clone().oneshot(request).await;
            // The router sets the length of the empty body, but a 304 may only carry the length of
            // the answer that it stands for.
            if response.status() == StatusCode::NOT_MODIFIED {
                response.headers_mut().remove(CONTENT_LENGTH);
            }
            return Ok(response);
        };
        let handle = |request| async { self.look_up(names, request).await.into_response() };
        Ok(middleware::around(self.app, LOOKUP_ROUTE, request.map(|_| Body::empty()), handle).await)
    }

    /// Returns the pool and the producer if this is a GET of [`LOOKUP_ROUTE`] whose names are valid
    /// without decoding.
    fn plain_lookup(&self, request: &Request<Incoming>) -> Option<InPool<Id>> {
        let rest = request.uri().path().strip_prefix(self.literals[0])?;
        let (pool, rest) = rest.split_at(rest.find('/')?);
        let producer = rest.strip_prefix(self.literals[1])?;
        if request.method() != Method::GET || producer.contains(['/', '%']) {
            return None;
        }
        Some(InPool(pool.parse().ok()?, producer.parse().ok()?))
    }

    async fn look_up(&self, names: InPool<Id>, request: Request) -> Result<Response, Problem> {
        // The request's head is dropped here, so that a look-up that waits does not keep it.
        let (query, Ok(reader)) = {
            let (mut parts, _) = request.into_parts();
            (parts.extract().await?, parts.extract_with_state(&self.app).await)
        };
        get_assignment(names, query, reader).await
    }
}
