//! Gives each producer in a fleet a short, ordered list of consumers: evenly loaded, with the
//! fewest moves on every change, and the same on every machine.
//!
//! With `default-features = false` this crate is the planner alone, with no I/O or async.
//!
//! ```
//! use allot::{Plan, Submission};
//!
//! let pool = "{fanout: 2, consumers: [a, b, c], producers: [web-1, web-2, web-3]}";
//! let (first, _warnings) = Plan::new(Submission::read(pool.as_bytes())?)?;
//! assert_eq!(first.consumers_of("web-1").unwrap(), ["a", "b"]);
//!
//! // `d` takes the exact places of `b`.
//! let pool = pool.replace("a, b, c", "a, d, c");
//! let (second, _warnings) = first.revise(Submission::read(pool.as_bytes())?)?;
//! assert_eq!(second.consumers_of("web-1").unwrap(), ["a", "d"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// The core also holds what only the service calls, such as patches and reports.
#![cfg_attr(not(feature = "server"), allow(dead_code, unused_imports))]

#[cfg(feature = "server")]
mod cli;
#[cfg(feature = "server")]
mod http;
mod plan;
mod pool;
#[cfg(feature = "server")]
mod service;
#[cfg(feature = "server")]
mod store;

/// Only the binary uses this. It is no part of the library's API.
#[cfg(feature = "server")]
#[doc(hidden)]
pub use cli::main as run_command_line;
pub use plan::{Plan, PlanError};
pub use pool::{Invalid, Submission, Warning};
