//! Sends each request down the fast path, or else to the router. Until the service has started, it
//! only says that the process is alive.

use std::convert::Infallible;
use std::sync::OnceLock;

use axum::Router;
use axum::extract::Request;
use axum::http::{StatusCode, header::CONTENT_LENGTH};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use tower::ServiceExt;

use super::app::AppRef;
use super::fast_path::FastPath;
use super::middleware::add_common_headers;
use super::respond::problem::Code;
use super::routes::server::ALIVE;
use super::{request_id, router};

pub struct Dispatcher(OnceLock<(FastPath, Router)>);

impl Dispatcher {
    pub fn new() -> &'static Self {
        Box::leak(Box::new(Self(OnceLock::new())))
    }

    pub fn begin(&self, app: AppRef) {
        self.0.get_or_init(|| (FastPath::new(app), router::build(app)));
    }

    pub async fn answer(&self, request: Request<Incoming>) -> Result<Response, Infallible> {
        let Some((fast_path, router)) = self.0.get() else { return Ok(while_starting(&request)) };
        if let Some(names) = fast_path.plain_lookup(&request) {
            return Ok(fast_path.answer(names, request).await);
        }
        let Ok(mut response) = router.clone().oneshot(request).await;
        // The router sets the length of the empty body, but a 304 may only carry the length of the
        // answer that it stands for.
        if response.status() == StatusCode::NOT_MODIFIED {
            response.headers_mut().remove(CONTENT_LENGTH);
        }
        Ok(response)
    }
}

fn while_starting(request: &Request<Incoming>) -> Response {
    let detail = "this server is waiting for its database, and has no pool yet; try again";
    let mut response = match request.uri().path() {
        "/healthz" => ALIVE.into_response(),
        _ => Code::DatabaseUnavailable.because(detail).into_response(),
    };
    add_common_headers(&mut response, request_id::of(request.headers()));
    response
}
