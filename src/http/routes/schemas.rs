//! Schemas for the bodies that are parsed or written by hand, for the API's description.

#![expect(dead_code, reason = "these types are described, never built")]

use std::collections::BTreeMap;

use utoipa::ToSchema;

use crate::plan::{Report, Warning};
use crate::pool::{Consumer, Rebalance, Spread, Strategy, Unlisted};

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
    consumers: Consumers,
    producers: Option<Producers>,
    /// Starting lists, by consumer id or address, for producers that the pool does not have yet.
    adopt: Option<BTreeMap<String, Names>>,
}

/// A map by id, a list of ids or of objects with an `id`, or one string of ids.
#[derive(ToSchema)]
#[serde(untagged)]
enum Consumers {
    ById(BTreeMap<String, Consumer>),
    Named(Names),
}

/// A map by id, a list of ids or of objects with an `id`, or one string of ids.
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
    consumers: Option<BTreeMap<String, Removable<Consumer>>>,
    producers: Option<BTreeMap<String, Removable<Producer>>>,
}

/// A member's fields, or `null` to remove it.
#[derive(ToSchema)]
struct Removable<T: ToSchema>(Option<T>);

/// A producer has no fields.
#[derive(ToSchema)]
struct Producer {}

/// The producers to look up.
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
