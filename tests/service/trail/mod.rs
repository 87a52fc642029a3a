//! The audit trail: what it stores, and what can be asked of it.

mod audit;
mod formats;
mod history;
mod prune;
mod restores;
mod searches;
mod summaries;
