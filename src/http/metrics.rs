//! Prometheus metrics. Labels are route patterns, statuses and pool names, never members' ids.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use arc_swap::ArcSwap;
use axum::response::Response;
use hashbrown::HashMap;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;

use super::AppRef;

const LATENCY_BOUNDS: [f64; 10] =
    [0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.05, 0.25, 1.0, 5.0, f64::MAX];
const STATUSES: usize = 600;

/// Marks a response that was held on purpose, so that its time is no latency.
#[derive(Clone)]
pub struct Waited;

/// Request counts in plain atomics: the library's families and histograms take a lock.
#[derive(Clone, Debug, Default)]
pub struct Traffic(Arc<ArcSwap<HashMap<String, Arc<RouteTraffic>>>>);

#[derive(Debug)]
struct RouteTraffic {
    by_status: [AtomicU64; STATUSES],
    by_latency: [AtomicU64; LATENCY_BOUNDS.len()],
    nanoseconds: AtomicU64,
}

impl Traffic {
    pub fn count(&self, route: &str, response: &Response, elapsed: Duration) {
        let routes = self.0.load();
        let Some(traffic) = routes.get(route) else {
            self.add_route(route);
            return self.count(route, response, elapsed);
        };
        traffic.by_status[usize::from(response.status().as_u16()) % STATUSES].fetch_add(1, Relaxed);
        if response.extensions().get::<Waited>().is_none() {
            let seconds = elapsed.as_secs_f64();
            traffic.by_latency[LATENCY_BOUNDS.partition_point(|&bound| bound < seconds)]
                .fetch_add(1, Relaxed);
            traffic.nanoseconds.fetch_add(elapsed.as_nanos() as u64, Relaxed);
        }
    }

    #[cold]
    fn add_route(&self, route: &str) {
        self.0.rcu(|routes| {
            let mut routes = HashMap::clone(routes);
            routes.entry(route.to_owned()).or_insert_with(|| {
                let by_status = std::array::from_fn(|_| 0.into());
                Arc::new(RouteTraffic {
                    by_status,
                    by_latency: Default::default(),
                    nanoseconds: 0.into(),
                })
            });
            routes
        });
    }
}

impl Collector for Traffic {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let routes = self.0.load();
        let help = "Requests answered.";
        let mut requests =
            encoder.encode_descriptor("http_requests", help, None, MetricType::Counter)?;
        for (route, traffic) in routes.iter() {
            let counts = traffic.by_status.iter().map(|count| count.load(Relaxed)).enumerate();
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
        for (route, traffic) in routes.iter() {
            let counts = traffic.by_latency.each_ref().map(|count| count.load(Relaxed));
            let buckets: Vec<_> = LATENCY_BOUNDS.into_iter().zip(counts).collect();
            let seconds = Duration::from_nanos(traffic.nanoseconds.load(Relaxed)).as_secs_f64();
            let labels = [("route", route.as_str())];
            latency.encode_family(&labels)?.encode_histogram::<NoLabelSet>(
                seconds,
                counts.iter().sum(),
                &buckets,
                None,
            )?;
        }
        Ok(())
    }
}

/// The OpenMetrics text. A pool's first scrape at each version takes time in proportion to its size.
pub fn render(app: AppRef) -> Result<String, fmt::Error> {
    let (service, stats) = (&app.service, &app.service.stats);
    let mut registry = Registry::with_prefix("allot");
    registry.register_collector(Box::new(app.traffic.clone()));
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
    registry.register("watchers", "Requests that are waiting for a change", stats.watchers.clone());
    let is_up = ConstGauge::new(i64::from(!service.is_database_away()));
    registry.register("database_up", "Whether the database answered the last poll", is_up);

    let [version, producers, consumers, worst_load, pileup, unreadable] = [
        ("pool_version", "The newest version that this replica holds"),
        ("pool_producers", "Listed and enrolled producers"),
        ("pool_consumers", "Consumers with a weight above 0"),
        (
            "pool_worst_load_ratio",
            "The highest ratio of a consumer's load to its share, rounded up",
        ),
        ("pool_pileup", "The most producers that share primary and second choice"),
        ("pool_unreadable", "Whether the newest generation is damaged or in a newer format"),
    ]
    .map(|(name, help)| {
        let family = Family::<_, Gauge<f64, AtomicU64>>::default();
        registry.register(name, help, family.clone());
        family
    });
    for snapshot in service.snapshots() {
        let (Ok(plan), Ok(report)) = (snapshot.plan(), snapshot.report()) else { continue };
        for (family, value) in [
            (&version, snapshot.version() as f64),
            (&producers, plan.roster().len() as f64),
            (&consumers, plan.document().active().count() as f64),
            (&worst_load, report.worst_load_ratio()),
            (&pileup, report.pileup as f64),
        ] {
            family.get_or_create(&[("pool", snapshot.pool.to_string())]).set(value);
        }
    }
    for pool in service.unreadable_pools() {
        unreadable.get_or_create(&[("pool", pool.to_string())]).set(1.0);
    }
    let mut output = String::new();
    text::encode(&mut output, &registry).map(|()| output)
}
