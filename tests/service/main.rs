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

mod api;
mod commands;
mod health;
mod live;
mod on_call;
mod running;
#[path = "../support/mod.rs"]
mod support;
mod trail;

const TSDB: &str = "/v1/pools/tsdb";
const TABLE: &str = "/v1/pools/tsdb/assignments";
const BODY_LIMIT: usize = 64 << 20;
