//! Schemas for the bodies that are parsed or written by hand, for the API's description.

#![expect(dead_code, reason = "these types are described, never built")]

use std::collections::BTreeMap;

use utoipa::ToSchema;

use crate::plan::Report;
use crate::pool::{Consumer, Producer, Rebalance, Settings, Spread, Strategy, Unlisted, Warning};

/// A pool, as JSON or YAML, whatever `Content-Type` says. Numbers may be strings, fixed words may
/// have any letter case, and `null`, `""`, `[]` and `{}` all mean the default.
#[derive(ToSchema)]
#[schema(example = json!({
    "fanout": 2,
    "consumers": {"tsdb-1": {"address": "192.0.2.1:4242", "weight": 2}, "tsdb-2": {}, "tsdb-3": {}},
    "producers": ["web-01", "web-02", "web-19"]
}))]
pub struct Submission {
    /// Consumers per producer.
    #[schema(minimum = 1, maximum = 256, default = 3)]
    fanout: Option<u16>,
    strategy: Option<Strategy>,
    rebalance: Option<Rebalance>,
    spread: Option<Spread>,
    unlisted: Option<Unlisted>,
    #[schema(example = "20%")]
    overload: Option<String>,
    #[schema(example = "25%")]
    tolerance: Option<String>,
    rollout: Option<Rollout>,
    #[schema(example = "15m")]
    lease: Option<String>,
    consumers: Consumers,
    producers: Option<Producers>,
    /// Starting lists, by consumer id or address, for producers that the pool does not have yet.
    adopt: Option<BTreeMap<String, Names>>,
}

/// A map by id, a list of ids or of objects with an `id`, or one string of ids. Outside a
/// map's keys, ranges such as `web[01:20]` and `n[1-3,7]` expand.
#[derive(ToSchema)]
#[serde(untagged)]
enum Consumers {
    ById(BTreeMap<String, Consumer>),
    Named(Names),
}

/// A map by id, a list of ids or of objects with an `id`, or one string of ids. Outside a
/// map's keys, ranges such as `web[01:20]` and `n[1-3,7]` expand.
#[derive(ToSchema)]
#[serde(untagged)]
enum Producers {
    ById(BTreeMap<String, Producer>),
    Named(Names),
}

/// A list, or one string separated by commas or white space.
#[derive(ToSchema)]
#[serde(untagged)]
enum Names {
    List(Vec<String>),
    Joined(String),
}

/// A JSON Merge Patch (RFC 7396) on the canonical document: `null` removes and `{}` adds.
/// Members given as a list, any `""`, and a new consumer of weight 0 are refused.
#[derive(ToSchema)]
#[schema(example = json!({"consumers": {"tsdb-03": null, "tsdb-11": {}}}))]
pub struct Patch {
    fanout: Option<u16>,
    strategy: Option<Strategy>,
    rebalance: Option<Rebalance>,
    spread: Option<Spread>,
    unlisted: Option<Unlisted>,
    #[schema(example = "20%")]
    overload: Option<String>,
    #[schema(example = "25%")]
    tolerance: Option<String>,
    rollout: Option<Rollout>,
    #[schema(example = "15m")]
    lease: Option<String>,
    consumers: Option<BTreeMap<String, Removable<Consumer>>>,
    producers: Option<BTreeMap<String, Removable<Producer>>>,
}

/// How many lists may change at a time, and how often.
#[derive(ToSchema)]
struct Rollout {
    batch: Option<Batch>,
    #[schema(default = "30s")]
    interval: Option<String>,
}

/// A number of lists, or a part of the roster such as `"5%"`.
#[derive(ToSchema)]
#[serde(untagged)]
enum Batch {
    Lists(u32),
    OfRoster(String),
}

/// "I run the list that this version gives me", or with an `error`, "I could not apply it".
#[derive(ToSchema)]
#[schema(example = json!({"version": 1}))]
pub struct CheckIn {
    #[schema(minimum = 1)]
    version: i64,
    /// Its first 1,024 bytes are kept. `""` is no error.
    error: Option<String>,
}

/// A member's fields, or `null` to remove it.
#[derive(ToSchema)]
struct Removable<T: ToSchema>(Option<T>);

/// A pool's document in canonical form.
#[derive(ToSchema)]
pub struct Document {
    #[serde(flatten)]
    settings: Settings,
    consumers: BTreeMap<String, Consumer>,
    producers: BTreeMap<String, Producer>,
}

/// What a producer says about itself. A field that is left out or `""` stays; `null` resets it.
#[derive(ToSchema)]
#[schema(example = json!({"zone": "a", "weight": 2}))]
pub struct Enrolment {
    address: Option<String>,
    #[schema(minimum = 0.001, maximum = 1_000_000)]
    weight: Option<f64>,
    zone: Option<String>,
}

/// The producers to look up. Ranges do not expand here.
#[derive(ToSchema)]
#[schema(example = json!({"producers": ["web-01", "web-19"]}))]
pub struct Lookup {
    producers: Producers,
}

/// One producer's list. It holds no version and no time, so it changes only when the list does.
#[derive(ToSchema)]
#[schema(example = json!({
    "producer": "web-01", "consumers": ["tsdb-2", "tsdb-1"], "addresses": ["tsdb-2", "192.0.2.1:4242"]
}))]
pub struct Assignment {
    producer: String,
    /// The primary, then the failover order.
    consumers: Vec<String>,
    /// The address of each, in the same order.
    addresses: Vec<String>,
}

/// A document planned on its own.
#[derive(ToSchema)]
pub struct Plan {
    assignments: BTreeMap<String, Assignment>,
    report: Report,
    warnings: Vec<Warning>,
}
