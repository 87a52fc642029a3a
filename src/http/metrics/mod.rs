//! Prometheus metrics. Labels are route patterns, statuses and pool names, never members' ids.

pub mod exposition;
pub mod requests;
