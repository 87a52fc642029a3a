//! Prometheus metrics. Labels are route patterns, statuses and pool names, never members' ids.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use arc_swap::ArcSwap;
use axum::response::Response;
use hashbrown::HashMap;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, NoLabelSet, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use super::AppRef;
use crate::plan::live::RolloutState;
use crate::service::Status;

const LATENCY_BOUNDS: [f64; 9] = [0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.05, 0.25, 1.0, 5.0];
const STATUSES: usize = 600;

/// Marks a response that was held on purpose, so that its time is no latency.
#[derive(Clone)]
pub struct Waited;

/// Request counts by route. A `Family` would need an owned label for every request.
#[derive(Clone, Debug, Default)]
pub struct RequestMetrics(Arc<ArcSwap<HashMap<String, Arc<RouteMetrics>>>>);

#[derive(Debug)]
struct RouteMetrics {
    by_status: [AtomicU64; STATUSES],
    latency: Histogram,
}

impl RequestMetrics {
    pub fn count(&self, route: &str, response: &Response, elapsed: Duration) {
        let routes = self.0.load();
        let Some(metrics) = routes.get(route) else {
            self.add_route(route);
            return self.count(route, response, elapsed);
        };
        metrics.by_status[usize::from(response.status().as_u16()) % STATUSES].fetch_add(1, Relaxed);
        if response.extensions().get::<Waited>().is_none() {
            metrics.latency.observe(elapsed.as_secs_f64());
        }
    }

    #[cold]
    fn add_route(&self, route: &str) {
        self.0.rcu(|routes| {
            let mut routes = HashMap::clone(routes);
            routes.entry(route.to_owned()).or_insert_with(|| {
                let by_status = std::array::from_fn(|_| 0.into());
                Arc::new(RouteMetrics { by_status, latency: Histogram::new(LATENCY_BOUNDS) })
            });
            routes
        });
    }
}

impl Collector for RequestMetrics {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let routes = self.0.load();
        let help = "Requests answered.";
        let mut requests =
            encoder.encode_descriptor("http_requests", help, None, MetricType::Counter)?;
        for (route, metrics) in routes.iter() {
            let counts = metrics.by_status.iter().map(|count| count.load(Relaxed)).enumerate();
            for (status, count) in counts.filter(|&(_, count)| count > 0) {
                let labels = [("route", route.clone()), ("status", status.to_string())];
                requests
                    .encode_family(&labels)?
                    .encode_counter::<NoLabelSet, _, u64>(&count, None)?;
            }
        }
        let help = "Time to answer, without requests that asked to wait.";
        let mut latency = encoder.encode_descriptor(
            "http_request_duration_seconds",
            help,
            None,
            MetricType::Histogram,
        )?;
        for (route, metrics) in routes.iter() {
            metrics.latency.encode(latency.encode_family(&[("route", route.as_str())])?)?;
        }
        Ok(())
    }
}

/// The OpenMetrics text. A pool's first scrape at each version takes time in proportion to its size.
pub fn render(app: AppRef) -> Result<String, fmt::Error> {
    let (pools, stats) = (&app.pools, &app.writer.stats);
    let mut registry = Registry::with_prefix("allot");
    registry.register_collector(Box::new(app.request_metrics.clone()));
    registry.register(
        "planning_duration_seconds",
        "Time to plan a write",
        stats.planning_seconds.clone(),
    );
    registry.register(
        "moves",
        "Moves in the generations that this replica wrote",
        stats.moves.clone(),
    );
    registry.register("writes", "Writes and enrolments, by outcome", stats.writes.clone());
    registry.register("watchers", "Requests that are waiting for a change", pools.watchers.clone());
    let is_up = ConstGauge::new(i64::from(!pools.is_database_away()));
    registry.register("database_up", "Whether the database answered the last poll", is_up);

    let [version, producers, consumers, worst_load, pileup, unreadable, stale, healthy] = [
        ("pool_version", "The newest version that this replica holds"),
        ("pool_producers", "Listed and enrolled producers"),
        ("pool_consumers", "Active consumers"),
        (
            "pool_worst_load_ratio",
            "The highest ratio of a consumer's load to its share, rounded up",
        ),
        ("pool_pileup", "The most producers that share primary and second choice"),
        ("pool_unreadable", "Whether the newest generation is damaged or in a newer format"),
        ("pool_stale", "Whether this replica cannot tell that it holds the newest generation"),
        ("pool_healthy", "Whether the pool's status has no problem"),
    ]
    .map(|(name, help)| {
        let family = Family::<_, Gauge<f64, AtomicU64>>::default();
        registry.register(name, help, family.clone());
        family
    });
    let problems = Family::<Labels, Gauge>::default();
    registry.register("pool_problem", "Present for each problem in the status", problems.clone());
    let fleet = FleetGauges::new(&mut registry);
    for standing in pools.standings() {
        let pool = [("pool", standing.pool.to_string())];
        stale.get_or_create(&pool).set(standing.stale.into());
        if standing.fault.is_some() {
            unreadable.get_or_create(&pool).set(1.0);
        }
        let verdict = app.inspector.verdict(&standing);
        let snapshot = standing.snapshot.filter(|snapshot| snapshot.plan().is_ok());
        if snapshot.is_some() || !verdict.healthy {
            healthy.get_or_create(&pool).set(verdict.healthy.into());
        }
        for problem in verdict.problems {
            problems.get_or_create(&vec![pool[0].clone(), ("code", problem.code)]).set(1);
        }
        let Some(snapshot) = snapshot else { continue };
        let (Ok(plan), Ok(report)) = (snapshot.plan(), snapshot.report()) else { continue };
        app.inspector.last_status(&standing.pool).iter().for_each(|status| fleet.set(status));
        for (family, value) in [
            (&version, snapshot.version() as f64),
            (&producers, plan.roster().len() as f64),
            (&consumers, plan.document().active().count() as f64),
            (&worst_load, report.worst_load_ratio()),
            (&pileup, report.pileup as f64),
        ] {
            family.get_or_create(&pool).set(value);
        }
    }
    let mut output = String::new();
    text::encode(&mut output, &registry).map(|()| output)
}

type Labels = Vec<(&'static str, String)>;

/// What check-ins tell of each pool that has any, or a rollout or a lease.
struct FleetGauges([Family<Labels, Gauge>; 4]);

impl FleetGauges {
    fn new(registry: &mut Registry) -> Self {
        let gauges = [
            ("pool_producer_states", "Producers by what their last check-in says"),
            ("pool_overdue", "Enrolled producers that have been silent for longer than the lease"),
            ("pool_rollout_remaining", "Lists that the rollout has still to change"),
            ("pool_rollout_state", "Whether a rollout is in this state"),
        ];
        Self(gauges.map(|(name, help)| {
            let family = Family::default();
            registry.register(name, help, family.clone());
            family
        }))
    }

    fn set(&self, Status { pool, producers, overdue, rollout, .. }: &Status) {
        let [states, late, remaining, rollouts] = &self.0;
        let set = |family: &Family<Labels, Gauge>, state: Option<String>, value: usize| {
            let labels =
                [("pool", pool.to_string())].into_iter().chain(state.map(|state| ("state", state)));
            family.get_or_create(&labels.collect()).set(value as i64);
        };
        producers
            .by_state()
            .into_iter()
            .for_each(|(state, count)| set(states, Some(state.to_string()), count));
        set(late, None, *overdue);
        set(remaining, None, rollout.as_ref().map_or(0, |rollout| rollout.remaining));
        for state in [RolloutState::Running, RolloutState::Paused, RolloutState::Halted] {
            let is_so = rollout.as_ref().is_some_and(|rollout| rollout.state == state);
            set(rollouts, Some(state.to_string()), is_so.into());
        }
    }
}
