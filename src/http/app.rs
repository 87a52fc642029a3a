//! What all handlers share, and the router that leads to them.

use axum::Router;

use super::extract::body::WorkLimiter;
use super::metrics::RequestMetrics;
use super::middleware::{self, RequestIds};
use super::respond::budget::Budget;
use super::respond::cache::AnswerCache;
use super::respond::problem::{self, Problem};
use super::respond::representation::{self, Renderer};
use super::{Access, openapi, page, routes};
use crate::plan::Interrupt;
use crate::service::{Cost, Inspector, Pools, Writer};

/// For large answers on their way out, beyond those in the cache: the largest, and half as much.
const SENDING_BYTES: usize = representation::LIMIT * 3 / 2;

pub struct App {
    pub(super) pools: &'static Pools,
    pub(super) writer: &'static Writer,
    pub(super) inspector: &'static Inspector,
    budget: Budget,
    pub(super) access: Access,
    pub(super) answers: AnswerCache,
    pub(super) limiter: WorkLimiter,
    pub(super) request_metrics: RequestMetrics,
    pub(super) request_ids: RequestIds,
}

/// The app lives as long as the process, so handlers share it without counting references.
pub type AppRef = &'static App;

impl App {
    pub fn new(
        pools: &'static Pools,
        writer: &'static Writer,
        inspector: &'static Inspector,
        access: Access,
        cache_bytes: u64,
    ) -> AppRef {
        Box::leak(Box::new(Self {
            pools,
            writer,
            inspector,
            access,
            budget: Budget::new(SENDING_BYTES.saturating_add(cache_bytes as usize)),
            answers: AnswerCache::new(cache_bytes),
            limiter: WorkLimiter::default(),
            request_metrics: RequestMetrics::default(),
            request_ids: RequestIds::default(),
        }))
    }

    /// Makes an answer off the async runtime.
    pub(super) async fn render<T: Send + 'static>(
        &'static self,
        cost: Cost,
        render: impl FnOnce(Renderer) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        self.pools.workers.run(cost, |interrupt| render(self.renderer(interrupt))).await
    }

    pub(super) fn renderer<'a>(&'a self, interrupt: &'a Interrupt) -> Renderer<'a> {
        Renderer { budget: &self.budget, interrupt }
    }

    pub(super) fn router(&'static self) -> Router {
        Router::from(routes::all())
            .merge(page::routes())
            .merge(openapi::browser())
            .fallback(problem::route_not_found)
            .method_not_allowed_fallback(problem::method_not_allowed)
            .layer(axum::middleware::from_fn_with_state(self, middleware::layer))
            .with_state(self)
    }
}
