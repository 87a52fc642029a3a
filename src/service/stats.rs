//! What the writer counts about its own work.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use strum::VariantArray;

pub struct Stats {
    pub planning_seconds: Histogram,
    /// The moves in the generations that this replica wrote, by pool.
    pub moves: Family<[(&'static str, String); 1], Counter>,
    /// The writes, by [`WriteResult`]. Dry runs are left out.
    pub writes: Family<[(&'static str, &'static str); 1], Counter>,
}

#[derive(Clone, Copy, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum WriteResult {
    Stored,
    Unchanged,
    /// The request was at fault.
    Refused,
    Failed,
}

impl Stats {
    pub fn count(&self, write_result: WriteResult, writes: usize) {
        self.writes.get_or_create(&[("outcome", write_result.into())]).inc_by(writes as u64);
    }
}

impl Default for Stats {
    fn default() -> Self {
        let stats = Self {
            planning_seconds: Histogram::new(exponential_buckets(0.001, 4.0, 9)),
            moves: Family::default(),
            writes: Family::default(),
        };
        // A series that starts with its first failure has no rate.
        WriteResult::VARIANTS.iter().for_each(|&write_result| stats.count(write_result, 0));
        stats
    }
}
