//! What the service counts about its own work.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};

pub struct Stats {
    pub planning_seconds: Histogram,
    /// By pool, in the generations that this replica wrote.
    pub moves: Family<[(&'static str, String); 1], Counter>,
    pub watchers: Gauge,
}

impl Default for Stats {
    fn default() -> Self {
        Self {
            planning_seconds: Histogram::new(exponential_buckets(0.001, 4.0, 9)),
            moves: Family::default(),
            watchers: Gauge::default(),
        }
    }
}
