//! The real binary, over HTTP and on the command line.
//!
//! Tests that need PostgreSQL, or a release build for their size, are ignored unless asked for.

/// Makes a test for each database out of functions that take one.
macro_rules! on_both_databases {
    ($($test:ident),+ $(,)?) => {
        mod sqlite {
            $(#[test]
            fn $test() {
                super::$test(crate::support::Database::sqlite())
            })+
        }

        mod postgres {
            $(#[test]
            #[ignore = "needs PostgreSQL"]
            fn $test() {
                super::$test(crate::support::Database::postgres())
            })+
        }
    };
}

mod access;
mod audit;
mod check_ins;
mod command_line;
mod connections;
mod documents;
mod enrolment;
mod fairness;
mod faults;
mod fetch;
mod fleets;
mod history;
mod host_lists;
mod large_answers;
mod largest;
mod leases;
mod limits;
mod live_fleet;
mod on_call;
mod operations;
mod outages;
mod pages;
mod postgres;
mod reads;
mod replicas;
mod rollouts;
mod searches;
mod stale;
#[path = "../support/mod.rs"]
mod support;
mod sync;
mod verdicts;
mod waking;
mod writes;

const TSDB: &str = "/v1/pools/tsdb";
const TABLE: &str = "/v1/pools/tsdb/assignments";
const BODY_LIMIT: usize = 64 << 20;
