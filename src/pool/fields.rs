//! The parser accepts these field names, and the lints warn of a member that is named like one.
//!
//! An error message lists the names in the order in which they stand here.

pub const DOCUMENT: &[&str] = &[
    "fanout",
    "strategy",
    "rebalance",
    "spread",
    "unlisted",
    "self",
    "overload",
    "tolerance",
    "rollout",
    "lease",
    "health",
    "consumers",
    "producers",
    "adopt",
];

pub const CONSUMER: &[&str] = &["id", "address", "weight", "zone", "labels", "leaving"];

pub const PRODUCER: &[&str] = &["id", "address", "weight", "zone", "labels", "pin"];

pub const ROLLOUT: &[&str] = &["batch", "interval"];

pub const HEALTH: &[&str] = &["after", "back", "reporters", "max_down"];

/// An enrolment has no `id`, because the request's path names the producer. It has no `pin`,
/// because a host must not choose its own primary.
pub const ENROLMENT: &[&str] = &["address", "weight", "zone", "labels"];
