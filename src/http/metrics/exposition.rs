//! The text that `/metrics` serves. The pools' gauges are worked out anew for each scrape.

use std::fmt;
use std::sync::atomic::AtomicU64;

use prometheus_client::encoding::text;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::{Metric, Registry};

use crate::http::app::AppRef;
use crate::plan::health::ReporterState;
use crate::plan::pacing::RolloutState;
use crate::service::{HeldPool, Inspector, Status};

/// Renders all metrics as OpenMetrics text. A pool's first scrape at each version takes time in
/// proportion to its size.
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

    let gauges = PoolGauges::new(&mut registry);
    for held in pools.held_pools() {
        gauges.set(&held, app.inspector);
    }
    let mut output = String::new();
    text::encode(&mut output, &registry).map(|()| output)
}

type Labels = Vec<(&'static str, String)>;
type FloatGauges = Family<Labels, Gauge<f64, AtomicU64>>;
type IntegerGauges = Family<Labels, Gauge>;

fn register<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

/// The gauges that have a value for each pool.
struct PoolGauges {
    version: FloatGauges,
    producers: FloatGauges,
    consumers: FloatGauges,
    consumers_out: FloatGauges,
    worst_load_ratio: FloatGauges,
    pileup: FloatGauges,
    unreadable: FloatGauges,
    stale: FloatGauges,
    healthy: FloatGauges,
    problems: IntegerGauges,
    fleet: FleetGauges,
}

impl PoolGauges {
    fn new(registry: &mut Registry) -> Self {
        let mut gauge = |name, help| register::<FloatGauges>(registry, name, help);
        Self {
            version: gauge("pool_version", "The newest version that this replica holds"),
            producers: gauge("pool_producers", "Listed and enrolled producers"),
            consumers: gauge("pool_consumers", "Active consumers"),
            consumers_out: gauge(
                "pool_consumers_out",
                "Consumers that are taken out for being down",
            ),
            worst_load_ratio: gauge(
                "pool_worst_load_ratio",
                "The highest ratio of a consumer's load to its share, rounded up",
            ),
            pileup: gauge("pool_pileup", "The most producers that share primary and second choice"),
            unreadable: gauge(
                "pool_unreadable",
                "Whether the newest generation is damaged or in a newer format",
            ),
            stale: gauge(
                "pool_stale",
                "Whether this replica cannot tell that it holds the newest generation",
            ),
            healthy: gauge("pool_healthy", "Whether the pool's status has no problem"),
            problems: register(registry, "pool_problem", "Present for each problem in the status"),
            fleet: FleetGauges::new(registry),
        }
    }

    fn set(&self, held: &HeldPool, inspector: &Inspector) {
        let pool = ("pool", held.pool.to_string());
        let set = |gauges: &FloatGauges, value: f64| {
            gauges.get_or_create(&vec![pool.clone()]).set(value);
        };
        set(&self.stale, held.stale.into());
        if held.fault.is_some() {
            set(&self.unreadable, 1.0);
        }

        // A pool that is retired or still loading has no health to report, unless it has a problem.
        let verdict = inspector.verdict(held);
        let snapshot = held.snapshot.as_ref().filter(|snapshot| snapshot.plan().is_ok());
        if snapshot.is_some() || !verdict.healthy {
            set(&self.healthy, verdict.healthy.into());
        }
        for problem in verdict.problems {
            self.problems.get_or_create(&vec![pool.clone(), ("code", problem.code)]).set(1);
        }

        let Some(snapshot) = snapshot else { return };
        let (Ok(plan), Ok(report)) = (snapshot.plan(), snapshot.report()) else { return };
        set(&self.version, snapshot.version() as f64);
        set(&self.producers, plan.roster().len() as f64);
        set(&self.consumers, plan.document().active().count() as f64);
        if plan.document().settings.health.is_some() {
            set(&self.consumers_out, plan.outages().count() as f64);
        }
        set(&self.worst_load_ratio, report.worst_load_ratio());
        set(&self.pileup, report.pileup as f64);
        if let Some(status) = inspector.last_status(&held.pool) {
            self.fleet.set(&status);
        }
    }
}

/// The gauges that come from a pool's status. Only a pool with check-ins or reports, or with a
/// setting that needs them, has these.
struct FleetGauges {
    producer_states: IntegerGauges,
    overdue: IntegerGauges,
    rollout_remaining: IntegerGauges,
    rollout_state: IntegerGauges,
    consumers_down: IntegerGauges,
    reporters: IntegerGauges,
}

impl FleetGauges {
    fn new(registry: &mut Registry) -> Self {
        let mut gauge = |name, help| register::<IntegerGauges>(registry, name, help);
        Self {
            producer_states: gauge(
                "pool_producer_states",
                "Producers by what their last check-in says",
            ),
            overdue: gauge(
                "pool_overdue",
                "Enrolled producers that have been silent for longer than the lease",
            ),
            rollout_remaining: gauge(
                "pool_rollout_remaining",
                "Lists that the rollout has still to change",
            ),
            rollout_state: gauge("pool_rollout_state", "Whether a rollout is in this state"),
            consumers_down: gauge(
                "pool_consumers_down",
                "Consumers that are out, or reported down",
            ),
            reporters: gauge("pool_reporters", "Reporters by whether their reports count"),
        }
    }

    fn set(&self, Status { pool, producers, overdue, rollout, down, reporters, .. }: &Status) {
        let set = |gauges: &IntegerGauges, state: Option<String>, value: usize| {
            let mut labels = vec![("pool", pool.to_string())];
            labels.extend(state.map(|state| ("state", state)));
            gauges.get_or_create(&labels).set(value as i64);
        };
        for (state, count) in producers.by_state() {
            set(&self.producer_states, Some(state.to_string()), count);
        }
        set(&self.overdue, None, *overdue);
        set(&self.rollout_remaining, None, rollout.as_ref().map_or(0, |rollout| rollout.remaining));
        for state in [RolloutState::Running, RolloutState::Paused, RolloutState::Halted] {
            let is_current = rollout.as_ref().is_some_and(|rollout| rollout.state == state);
            set(&self.rollout_state, Some(state.to_string()), is_current.into());
        }
        set(&self.consumers_down, None, down.len());
        for state in [ReporterState::Counting, ReporterState::CutOff, ReporterState::Silent] {
            let count = reporters.iter().filter(|reporter| reporter.state == state).count();
            set(&self.reporters, Some(state.to_string()), count);
        }
    }
}
