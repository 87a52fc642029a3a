//! The parser accepts these field names, and the lints warn of a member that is named like one.
//!
//! An error message lists the names in the order in which they stand here.

pub const DOCUMENT: &[&str] = &[
    "fanout",
    "strategy",
    "rebalance",
    "spread",
    "unlisted",
    "overload",
    "tolerance",
    "rollout",
    "lease",
    "health",
    "consumers",
    "producers",
    "adopt",
];

/// Consumers and producers have the same fields.
pub const MEMBER: &[&str] = &["id", "address", "weight", "zone"];

pub const ROLLOUT: &[&str] = &["batch", "interval"];

pub const HEALTH: &[&str] = &["after", "back", "reporters", "max_down"];

/// An enrolment has no `id`, because the request's path names the producer.
pub const ENROLMENT: &[&str] = &["address", "weight", "zone"];
