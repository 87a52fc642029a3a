//! Who is down and who says so, as the API tells it.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::plan::health::{ReporterState, Reports, Votes, may_return_at};
use crate::plan::{Millis, Plan};
use crate::pool::Id;
use crate::store::rfc_3339;

/// A consumer that is out, or that most reporters see down.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct DownConsumer {
    pub consumer: Id,
    /// This is true if the setting `health` has taken it out.
    pub out: bool,
    /// The time at which it was taken out, or else since which it has been seen down.
    #[schema(format = DateTime)]
    pub since: String,
    /// What up to five reporters saw, by their names.
    #[schema(value_type = BTreeMap<String, String>)]
    pub reports: BTreeMap<Id, String>,
    /// If it is out, it must be up for this long to come back.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(example = "2m")]
    pub wait: Option<String>,
    /// It is out but up again, and comes back at this time if it stays up.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(format = DateTime)]
    pub returns_at: Option<String>,
}

impl DownConsumer {
    /// Returns them sorted by id.
    pub(super) fn all(plan: &Plan, votes: &Votes) -> Vec<Self> {
        let health = plan.document().settings.health.unwrap_or_default();
        let out = plan.outages().map(|(id, outage)| Self {
            consumer: id.clone(),
            out: true,
            since: rfc_3339(outage.began),
            reports: outage.witnesses.iter().cloned().collect(),
            wait: Some(outage.wait(health).to_string()),
            returns_at: may_return_at(votes, id, outage).map(rfc_3339),
        });
        let others = votes.down_but_not_out().map(|(id, since)| Self {
            consumer: id.clone(),
            out: false,
            since: rfc_3339(since),
            reports: votes.witnesses(id).collect(),
            wait: None,
            returns_at: None,
        });
        out.merge_by(others, |a, b| a.consumer < b.consumer).collect()
    }

    /// Says since when it is down and when it may return, with times as `show_time` spells them.
    pub fn in_words(&self, show_time: impl Fn(&str) -> String) -> String {
        let since = show_time(&self.since);
        match (&self.wait, &self.returns_at) {
            (_, Some(time)) => {
                format!("out since {since}; it is up again, and may return at {}", show_time(time))
            }
            (Some(wait), None) => {
                format!("out since {since}; it may return once it has been up for {wait}")
            }
            (None, None) => format!("reported down since {since}, but not taken out"),
        }
    }
}

/// A reporter that has been heard within the last five minutes.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Reporter {
    pub name: Id,
    pub state: ReporterState,
    /// The time of its last report.
    #[schema(format = DateTime)]
    pub time: String,
}

impl Reporter {
    pub(super) fn all(reports: &Reports, now: Millis) -> Vec<Self> {
        let reporters = reports.iter().map(|(name, report)| Self {
            name: name.clone(),
            state: report.state(now),
            time: rfc_3339(report.at),
        });
        reporters.collect()
    }
}

impl fmt::Display for Reporter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.state {
            ReporterState::Counting => write!(f, "{}", self.name),
            ReporterState::CutOff => write!(f, "{} (cut off)", self.name),
            ReporterState::Silent => write!(f, "{} (silent)", self.name),
        }
    }
}
