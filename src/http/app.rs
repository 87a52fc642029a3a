//! The state that all handlers share.

use std::sync::Arc;

use super::auth::access::Access;
use super::extract::limiter::WorkLimiter;
use super::metrics::requests::RequestMetrics;
use super::respond::budget::Budget;
use super::respond::cache::{AnswerCache, AnswerKind};
use super::respond::problem::Problem;
use super::respond::representation::{self, Renderer, Representation};
use crate::plan::Interrupt;
use crate::service::{Cost, Inspector, Pools, Snapshot, Writer};

/// Large answers that are being sent may hold this many bytes, beyond those in the cache. That is
/// room for the largest answer, and for half as much again.
const SENDING_BYTES: usize = representation::LIMIT * 3 / 2;

pub struct App {
    pub(super) pools: &'static Pools,
    pub(super) writer: &'static Writer,
    pub(super) inspector: &'static Inspector,
    budget: Budget,
    pub(super) access: Access,
    answers: AnswerCache,
    pub(super) limiter: WorkLimiter,
    pub(super) request_metrics: RequestMetrics,
}

/// The app lives as long as the process, so handlers share it without counting references.
pub type AppRef = &'static App;

/// A function that makes an answer from a snapshot alone, so that the answer can be cached.
pub type Render = fn(&Snapshot, Renderer) -> Result<Representation, Problem>;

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
        }))
    }

    /// Runs `render` on a worker for jobs of this `cost`, off the async runtime.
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

    /// Returns the cached answer of this `kind` for a snapshot, which `render` makes if need be.
    pub(super) async fn cached(
        &'static self,
        snapshot: Arc<Snapshot>,
        kind: AnswerKind,
        render: Render,
    ) -> Result<Representation, Problem> {
        let key = (snapshot.state.digest.clone(), kind);
        let make = self.render(snapshot.cost(), move |renderer| render(&snapshot, renderer));
        self.answers.get_or_make(key, Box::pin(make)).await
    }
}
