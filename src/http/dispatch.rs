//! Takes each request to its handler.

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::Request;
use axum::http::Method;
use axum::response::{IntoResponse, Response};
use axum::{RequestPartsExt, Router, body::Body};
use hyper::body::Incoming;
use tower::ServiceExt;

use super::path::InPool;
use super::problem::{self, Problem};
use super::{Access, App, AppRef, bodies::Bodies, gate, openapi, page, routes};
use crate::pool::Id;
use crate::service::Service;

const LOOKUP_ROUTE: &str = "/v1/pools/{pool}/assignments/{producer}";

pub struct Dispatcher {
    app: AppRef,
    router: Router,
}

impl Dispatcher {
    pub fn new(service: Arc<Service>, access: Access, cache_bytes: u64) -> &'static Self {
        let (intake, traffic, request_ids) = Default::default();
        let app: AppRef = Box::leak(Box::new(App {
            service,
            access,
            bodies: Bodies::new(cache_bytes),
            intake,
            traffic,
            request_ids,
        }));
        let router = Router::from(routes::all())
            .merge(page::routes())
            .merge(openapi::browser())
            .fallback(problem::route_not_found)
            .method_not_allowed_fallback(problem::method_not_allowed)
            .layer(axum::middleware::from_fn_with_state(app, gate::layer))
            .with_state(app);
        Box::leak(Box::new(Self { app, router }))
    }

    /// A plain look-up goes through the same gate to the same handler, but past the router, whose
    /// boxed layers cost more than the look-up itself.
    pub(super) async fn answer(&self, request: Request<Incoming>) -> Result<Response, Infallible> {
        let Some(names) = plain_lookup(&request) else {
            return self.router.clone().oneshot(request).await;
        };
        let handle = |request| async { self.look_up(names, request).await.into_response() };
        Ok(gate::pass(self.app, LOOKUP_ROUTE, request.map(|_| Body::empty()), handle).await)
    }

    async fn look_up(&self, names: InPool<Id>, request: Request) -> Result<Response, Problem> {
        let (query, Ok(reader)) = {
            let (mut parts, _) = request.into_parts();
            (parts.extract().await?, parts.extract_with_state(&self.app).await)
        };
        routes::get_assignment(names, query, reader).await
    }
}

/// The names in a GET of [`LOOKUP_ROUTE`], if they are valid as they stand.
fn plain_lookup(request: &Request<Incoming>) -> Option<InPool<Id>> {
    let (pool, rest) = request.uri().path().strip_prefix("/v1/pools/")?.split_once('/')?;
    let producer = rest.strip_prefix("assignments/")?;
    if request.method() != Method::GET || producer.contains(['/', '%']) {
        return None;
    }
    Some(InPool(pool.parse().ok()?, producer.parse().ok()?))
}
