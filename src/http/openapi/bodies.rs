//! Schemas for the bodies that are parsed or written by hand, and so have no type to derive one
//! from. The tests beside this file hold those of requests to what the parser accepts.

#![expect(dead_code, reason = "these types are described, never built")]

use std::collections::BTreeMap;

use utoipa::ToSchema;

use crate::plan::Report;
use crate::pool::{
    Consumer, Producer, Rebalance, SelfInList, Settings, Spread, Strategy, Unlisted, Warning,
};

/// A pool's document, in JSON or YAML, whatever `Content-Type` says. Numbers may be given as
/// strings, and fixed words in any letter case. `null`, `""`, `[]` and `{}` all mean the default.
#[derive(ToSchema)]
#[schema(example = json!({
    "fanout": 2,
    "consumers": {"tsdb-1": {"address": "192.0.2.1:4242", "weight": 2}, "tsdb-2": {}, "tsdb-3": {}},
    "producers": ["web-01", "web-02", "web-19"]
}))]
pub struct Submission {
    /// The number of consumers in each producer's list.
    #[schema(minimum = 1, maximum = 256, default = 3)]
    fanout: Option<u16>,
    strategy: Option<Strategy>,
    rebalance: Option<Rebalance>,
    spread: Option<Spread>,
    unlisted: Option<Unlisted>,
    #[schema(rename = "self")]
    self_in_list: Option<SelfInList>,
    #[schema(example = "20%")]
    overload: Option<String>,
    #[schema(example = "25%")]
    tolerance: Option<String>,
    rollout: Option<Rollout>,
    #[schema(example = "15m")]
    lease: Option<String>,
    health: Option<Health>,
    /// They are required, unless the write keeps the pool's own.
    consumers: Option<Consumers>,
    producers: Option<Producers>,
    /// The lists that new producers start from, by producer. A list names consumers by id or by
    /// address.
    adopt: Option<BTreeMap<String, Names>>,
}

/// Members are given as a map by id, as a list of ids or of objects with an `id`, or as one string
/// of ids. Ranges such as `web[01:20]` and `n[1-3,7]` are expanded, except in the keys of a map.
#[derive(ToSchema)]
#[serde(untagged)]
enum Consumers {
    ById(BTreeMap<String, Consumer>),
    Named(Names),
}

/// Members are given as a map by id, as a list of ids or of objects with an `id`, or as one string
/// of ids. Ranges such as `web[01:20]` and `n[1-3,7]` are expanded, except in the keys of a map.
#[derive(ToSchema)]
#[serde(untagged)]
enum Producers {
    ById(BTreeMap<String, Producer>),
    Named(Names),
}

/// Names are given as a list, or as one string in which commas or white space separate them.
#[derive(ToSchema)]
#[serde(untagged)]
enum Names {
    List(Vec<String>),
    Joined(String),
}

/// A JSON Merge Patch (RFC 7396) on the canonical document, in which `null` removes a member and
/// `{}` adds one. A patch is refused if it gives members as a list, has `""` as a value, or adds a
/// consumer that is leaving or of weight 0.
#[derive(ToSchema)]
#[schema(example = json!({"consumers": {"tsdb-03": null, "tsdb-11": {}}}))]
pub struct Patch {
    fanout: Option<u16>,
    strategy: Option<Strategy>,
    rebalance: Option<Rebalance>,
    spread: Option<Spread>,
    unlisted: Option<Unlisted>,
    #[schema(rename = "self")]
    self_in_list: Option<SelfInList>,
    #[schema(example = "20%")]
    overload: Option<String>,
    #[schema(example = "25%")]
    tolerance: Option<String>,
    rollout: Option<Rollout>,
    #[schema(example = "15m")]
    lease: Option<String>,
    health: Option<Health>,
    consumers: Option<BTreeMap<String, Removable<Consumer>>>,
    producers: Option<BTreeMap<String, Removable<Producer>>>,
    /// The lists that new producers start from, by producer. A list names consumers by id or by
    /// address.
    adopt: Option<BTreeMap<String, Names>>,
}

/// A rollout changes at most `batch` lists at a time, in steps that are at least `interval` apart.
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

/// With this setting, a consumer that reporters see down is taken out, and comes back by itself.
/// `true` gives the defaults.
#[derive(ToSchema)]
#[serde(untagged)]
enum Health {
    Switch(bool),
    Rules(HealthRules),
}

#[derive(ToSchema)]
struct HealthRules {
    /// A consumer is taken out once it has been down for this long.
    #[schema(default = "10s")]
    after: Option<String>,
    /// It comes back once it has been up for this long.
    #[schema(default = "1m")]
    back: Option<String>,
    /// At least this many reporters must see it down.
    #[schema(minimum = 1, maximum = 256, default = 1)]
    reporters: Option<u16>,
    /// At most this part of the pool's weight may be out.
    #[schema(default = "35%")]
    max_down: Option<String>,
}

/// A reporter says that, of one version's consumers, these are down and the others are up.
#[derive(ToSchema)]
#[schema(example = json!({"version": 1, "down": {"tsdb-3": "connection refused"}}))]
pub struct ProbeReport {
    #[schema(minimum = 1)]
    version: i64,
    /// What was seen of each consumer that is down. The first 200 bytes are kept.
    down: Option<BTreeMap<String, String>>,
    /// The reporter cannot tell whether these are up.
    unchecked: Option<Vec<String>>,
}

/// A producer reports that it runs the list that `version` gives it. With an `error`, it reports
/// that it could not apply that list.
#[derive(ToSchema)]
#[schema(example = json!({"version": 1}))]
pub struct CheckIn {
    /// It is required, except from a watcher that gives its `uptime_ms` and has nothing to report
    /// yet.
    #[schema(minimum = 1)]
    version: Option<i64>,
    /// Why the list could not be applied. The first 1,024 bytes are kept, and `""` means no error.
    error: Option<String>,
    /// Any text that tells this machine from another that might use the same id.
    machine: Option<String>,
    /// How long the watcher has run. Two machines clash only if they run at once.
    uptime_ms: Option<i64>,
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

/// What a producer says about itself when it enrols. A field that is left out or `""` keeps its
/// value, and `null` resets it.
#[derive(ToSchema)]
#[schema(example = json!({"zone": "a", "weight": 2}))]
pub struct Enrolment {
    address: Option<String>,
    #[schema(minimum = 0.001, maximum = 1_000_000)]
    weight: Option<f64>,
    zone: Option<String>,
    /// Labels that are left out keep their values, and `null` removes one.
    labels: Option<BTreeMap<String, Option<String>>>,
}

/// How much each producer sends, in any unit. At least 80% of the roster must have a figure.
#[derive(ToSchema)]
#[schema(example = json!({"web-01": 1200, "web-02": 310.5, "web-19": 0}))]
pub struct Measurement(BTreeMap<String, f64>);

/// The weight of each producer that has been measured, where 1 is a typical one.
#[derive(ToSchema)]
#[schema(example = json!({"web-01": 3.865, "web-02": 1, "web-19": 0.01}))]
pub struct Traffic(BTreeMap<String, f64>);

/// The producers whose lists are wanted. Ranges are not expanded here.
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
    /// The consumers' ids. The first is the primary, and the others follow in failover order.
    consumers: Vec<String>,
    /// The consumers' addresses, in the same order.
    addresses: Vec<String>,
}

/// The result of planning a document on its own, without a pool.
#[derive(ToSchema)]
pub struct Plan {
    assignments: BTreeMap<String, Assignment>,
    report: Report,
    warnings: Vec<Warning>,
}
