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
mod command_line;
mod documents;
mod enrolment;
mod faults;
mod fetch;
mod history;
mod limits;
mod operations;
mod outages;
mod reads;
mod replicas;
#[path = "../support/mod.rs"]
mod support;
mod writes;

const TSDB: &str = "/v1/pools/tsdb";
const TABLE: &str = "/v1/pools/tsdb/assignments";
