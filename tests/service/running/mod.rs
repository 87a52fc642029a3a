//! Servers as an operator meets them: several at once, under load, and when things fail.

mod connections;
mod fairness;
mod faults;
mod largest;
mod operations;
mod outages;
mod postgres;
mod replicas;
mod stale;
