//! The text that `/metrics` serves. The pools' gauges are worked out anew for each scrape.

use std::fmt;
use std::sync::atomic::AtomicU64;

use prometheus_client::encoding::text;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;

use crate::http::app::AppRef;
use crate::plan::live::RolloutState;
use crate::service::Status;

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
