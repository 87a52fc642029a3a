//! The counts and latencies of requests, by route.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use arc_swap::ArcSwap;
use axum::response::Response;
use hashbrown::HashMap;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, NoLabelSet};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::histogram::Histogram;

const LATENCY_BOUNDS: [f64; 9] = [0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.05, 0.25, 1.0, 5.0];
/// Every HTTP status is below this number, and indexes a counter of its own.
const STATUSES: usize = 600;

/// This extension marks a response that was held on purpose, so that its time does not count as
/// latency.
#[derive(Clone)]
pub struct Waited;

/// The metrics of every route. Prometheus's `Family` is not used, because it would need an owned
/// label for every request.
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
