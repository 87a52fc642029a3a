//! How a pool is doing, as the API tells it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::probe_status::{DownConsumer, Reporter};
use super::rollout_status::RolloutStatus;
use crate::plan::{Breaks, ConsumerReport, Measure, Report, Verdict};
use crate::pool::{Id, PoolName};
use crate::service::OutGroup;
use crate::store::rfc_3339;

#[derive(
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[schema(
    description = "Whether its last check-in was for the list that it has now, was for another, had an error, or is not known: it never came, or a restore has outdated it."
)]
pub enum ProducerState {
    Current,
    Behind,
    Failed,
    Unknown,
}

/// How much of a status is wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Detail {
    /// The verdict and the counts, which is all that the index and the metrics show.
    Brief,
    /// Also who is busiest, who is out, and the writes behind that and behind the rollout.
    Full,
}

/// Whether a pool is healthy, and what its producers run.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Status {
    pub pool: PoolName,
    /// The pool's version. If the newest cannot be read, it is the last that can, or 0.
    pub version: i64,
    #[serde(flatten)]
    pub verdict: Verdict,
    pub producers: Counts,
    /// The number of enrolled producers that are more than the `lease` behind with their check-in.
    pub overdue: usize,
    /// What to do about those. It is left out if there is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overdue_cure: Option<String>,
    /// The rollout is `null` if no list is waiting to change.
    #[schema(required)]
    pub rollout: Option<RolloutStatus>,
    /// It is left out unless the pool has ever been restored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restored: Option<Restored>,
    /// The consumers that are kept out of the lists, and the removed ones that a producer is known
    /// to use. It is left out if there is none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub out: Vec<OutGroup>,
    /// It is left out while producers have no weights, and all consumers are within one list of
    /// each other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub busiest: Option<Busiest>,
    /// It is left out while no consumer is down.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub down: Vec<DownConsumer>,
    /// It is left out while there is no reporter.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reporters: Vec<Reporter>,
}

/// The last time that the pool went on from an earlier state of its database.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Restored {
    /// The version of the generation `restore`.
    pub version: i64,
    #[schema(format = DateTime)]
    pub time: String,
    /// The last version that survived. Whatever was written after it is lost.
    pub to_version: i64,
    #[schema(format = DateTime)]
    pub to_time: String,
}

impl Restored {
    /// A pool that was created after its database was restored has nothing to tell.
    pub(super) fn last_of(breaks: &Breaks) -> Option<Self> {
        let restore = breaks.restores.last().filter(|restore| restore.to.version > 0)?;
        Some(Self {
            version: restore.generation.version,
            time: rfc_3339(restore.generation.at),
            to_version: restore.to.version,
            to_time: rfc_3339(restore.to.at),
        })
    }
}

/// The producers of the roster, by state.
#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct Counts {
    pub current: usize,
    pub behind: usize,
    pub failed: usize,
    pub unknown: usize,
}

impl Counts {
    /// Tells whether no producer has ever checked in.
    pub fn is_silent(&self) -> bool {
        self.current + self.behind + self.failed == 0
    }

    pub fn by_state(&self) -> [(ProducerState, usize); 4] {
        use ProducerState::{Behind, Current, Failed, Unknown};
        [
            (Current, self.current),
            (Behind, self.behind),
            (Failed, self.failed),
            (Unknown, self.unknown),
        ]
    }
}

/// The consumers that have the most, with their rows of the report.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Busiest {
    pub by_load: NamedReport,
    pub by_primaries: NamedReport,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct NamedReport {
    pub consumer: Id,
    #[serde(flatten)]
    pub report: ConsumerReport,
}

impl Busiest {
    /// Returns `None` if no consumer stands out.
    pub(super) fn of(report: &Report) -> Option<Self> {
        if report.is_level() {
            return None;
        }
        let named = |measure| {
            let (consumer, row) = report.busiest(measure)?;
            Some(NamedReport { consumer: consumer.clone(), report: row.clone() })
        };
        Some(Self { by_load: named(Measure::Load)?, by_primaries: named(Measure::Primaries)? })
    }
}
