//! The server's answers, as far as the command line reads them.
//!
//! Where the server's own type can be deserialized, such as `Report`, the command line uses that.
//! The types here stand in for the rest. A test holds each to the OpenAPI description of its route,
//! so a new one needs a line in `tests.rs`.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::plan::{Amendments, Changes, ConsumerReport, Report, Unadopted};
use crate::pool::{Address, Id, Labels, PoolName, Role, Warning, Weight, Zone};
use crate::service::{Generation, ProducerState};

/// Every error of allot's is a problem document, as RFC 9457 describes it.
#[derive(Deserialize)]
#[cfg_attr(test, derive(utoipa::ToSchema))]
pub struct Problem {
    pub r#type: String,
    pub code: String,
    pub detail: String,
    pub suggestion: Option<String>,
}

/// A pool's canonical document, in a form that can be edited and written back.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(utoipa::ToSchema))]
pub struct Document {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fanout: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub strategy: Option<String>,
    /// The other settings pass through unread, so that those of a newer server survive.
    #[serde(flatten)]
    #[cfg_attr(test, schema(value_type = BTreeMap<String, Value>))]
    pub other_settings: Map<String, Value>,
    #[cfg_attr(test, schema(value_type = BTreeMap<Id, Member>))]
    pub consumers: Members,
    #[cfg_attr(test, schema(value_type = BTreeMap<Id, Member>))]
    pub producers: Members,
}

impl Document {
    pub fn members(&self, role: Role) -> &Members {
        match role {
            Role::Consumer => &self.consumers,
            Role::Producer => &self.producers,
        }
    }

    pub fn members_mut(&mut self, role: Role) -> &mut Members {
        match role {
            Role::Consumer => &mut self.consumers,
            Role::Producer => &mut self.producers,
        }
    }
}

/// A pool's canonical document with every value as it came, in the order in which people write it.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(utoipa::ToSchema))]
pub struct VerbatimDocument {
    #[serde(flatten)]
    #[cfg_attr(test, schema(value_type = BTreeMap<String, Value>))]
    settings: Map<String, Value>,
    consumers: Value,
    producers: Value,
}

pub type Members = BTreeMap<Id, Member>;

/// A consumer or a producer, as the document and the roster describe it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(utoipa::ToSchema))]
pub struct Member {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<Address>,
    #[serde(default, skip_serializing_if = "Weight::is_default")]
    #[cfg_attr(test, schema(value_type = f64))]
    pub weight: Weight,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zone: Option<Zone>,
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    #[cfg_attr(test, schema(value_type = BTreeMap<String, String>))]
    pub labels: Labels,
    /// Only a producer has a pin.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, schema(ignore))]
    pub pin: Option<Id>,
    /// Only a consumer can be leaving.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[cfg_attr(test, schema(ignore))]
    pub leaving: bool,
}

impl Member {
    /// Returns the address, which is the member's `id` unless it has one of its own.
    pub fn address_or<'a>(&'a self, id: &'a Id) -> &'a str {
        self.address.as_ref().map_or(id.as_str(), Address::as_str)
    }

    /// Tells whether the document wants this consumer in lists.
    pub fn takes_lists(&self) -> bool {
        self.weight.thousandths() > 0 && !self.leaving
    }
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(utoipa::ToSchema))]
pub struct Roster {
    #[cfg_attr(test, schema(value_type = BTreeMap<Id, Member>))]
    pub producers: Members,
}

/// One producer of the roster.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(utoipa::ToSchema))]
pub struct RosterEntry {
    #[serde(flatten)]
    pub member: Member,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, schema(value_type = Option<f64>))]
    pub measured_weight: Option<Weight>,
}

/// The answer to a write.
#[derive(Deserialize)]
#[cfg_attr(test, derive(utoipa::ToSchema))]
pub struct Written {
    pub pool: PoolName,
    pub version: u64,
    pub changed: bool,
    pub warnings: Vec<Warning>,
    pub changes: Changes,
    #[serde(flatten)]
    pub amendments: Amendments,
    pub reweighed: Option<usize>,
    /// A rollout has this many lists left to change after the write.
    pub remaining: Option<usize>,
    pub steps: Option<usize>,
    #[cfg_attr(test, schema(value_type = Option<BTreeMap<Id, Vec<String>>>))]
    pub unadopted: Option<Unadopted>,
    /// Only a dry run has `assignments` and `report`, since no stored version holds its result.
    pub assignments: Option<BTreeMap<Id, Assignment>>,
    pub report: Option<Report>,
}

/// The part of [`Written`] that decides what a command does next.
#[derive(Deserialize)]
#[cfg_attr(test, derive(utoipa::ToSchema))]
pub struct Receipt {
    pub version: u64,
    pub changed: bool,
    pub warnings: Vec<Warning>,
}

/// One producer's list.
#[derive(Deserialize)]
#[cfg_attr(test, derive(utoipa::ToSchema))]
pub struct Assignment {
    pub consumers: Vec<String>,
    pub addresses: Vec<String>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(utoipa::ToSchema))]
pub struct Assignments {
    pub assignments: BTreeMap<Id, Assignment>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(utoipa::ToSchema))]
pub struct Difference {
    pub from: u64,
    pub to: u64,
    pub changes: Changes,
    #[serde(flatten)]
    pub amendments: Amendments,
}

/// One page of a pool's history, newest first.
#[derive(Deserialize)]
#[cfg_attr(test, derive(utoipa::ToSchema))]
pub struct Generations {
    pub generations: Vec<Generation>,
    pub next_before: Option<u64>,
}

/// What a producer said when it last checked in.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(utoipa::ToSchema))]
pub struct ProducerStatus {
    pub state: ProducerState,
    pub version: Option<u64>,
    pub time: Option<String>,
    pub error: Option<String>,
}

/// The answer to a check-in.
#[derive(Deserialize)]
#[cfg_attr(test, derive(utoipa::ToSchema))]
pub struct CheckInReceipt {
    pub repeat_seconds: f64,
    pub clash: Option<String>,
}

/// A pool's canonical document without its producers, of which there may be a million.
#[derive(Deserialize)]
#[cfg_attr(test, derive(utoipa::ToSchema))]
pub struct Consumers {
    #[cfg_attr(test, schema(value_type = BTreeMap<Id, Member>))]
    pub consumers: Members,
}

/// The answer to a report.
#[derive(Deserialize)]
#[cfg_attr(test, derive(utoipa::ToSchema))]
pub struct ReportReceipt {
    pub outdated: bool,
    pub cut_off: bool,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(utoipa::ToSchema))]
pub struct ConsumerDetail {
    pub address: String,
    #[serde(flatten)]
    pub report: ConsumerReport,
    pub producers: Vec<Id>,
}

/// One of a consumer's producers, in the format `prometheus`.
#[derive(Deserialize)]
#[cfg_attr(test, derive(utoipa::ToSchema))]
pub struct Target {
    #[cfg_attr(test, schema(value_type = Vec<String>))]
    pub targets: [Address; 1],
    pub labels: TargetLabels,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(utoipa::ToSchema))]
pub struct TargetLabels {
    #[serde(rename = "__meta_allot_producer")]
    pub producer: Id,
    #[serde(rename = "__meta_allot_rank")]
    pub rank: String,
}
