//! The routes that are named in more than one place: by their handler, and by the access policy,
//! the log or the fast path. Every other route is written out at its handler.

pub const LOOKUP_ROUTE: &str = "/v1/pools/{pool}/assignments/{producer}";
pub const ENROLMENT_ROUTE: &str = "/v1/pools/{pool}/producers/{id}";
pub const CHECK_IN_ROUTE: &str = "/v1/pools/{pool}/producers/{id}/status";
pub const PLAN_ROUTE: &str = "/v1/pools/{pool}/plan";
pub const PROBE_ROUTE: &str = "/v1/pools/{pool}/probes/{name}";
