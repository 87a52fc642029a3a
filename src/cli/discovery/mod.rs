//! Discovery, `allot sync`, makes a pool's members those of another system, such as an inventory,
//! DNS, Consul or Kubernetes.
//!
//! It runs apart from the server, and writes through the API as any other client does. It makes one
//! round and exits, or with `--watch` repeats rounds until a signal stops it. It stores nothing.
//!
//! `sources` reads the members, and `merge` combines them with those that the pool has. `grace`
//! keeps a member that has only just gone missing, and `odd_members` holds back what the server would
//! refuse. `drafter` makes a `draft` out of these steps, and `syncer` writes it.

mod draft;
mod drafter;
mod grace;
mod merge;
mod notices;
mod odd_members;
mod options;
mod pool_version;
mod sources;
mod syncer;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use notices::Reminders;
pub use options::Sync;
use sources::Source;
use syncer::Syncer;

use crate::cli::shared::rounds::repeat_until_stopped;

/// Runs `allot sync`.
pub fn run(options: Sync) -> Result<ExitCode> {
    if !options.watch {
        return Syncer::new(options)?.once();
    }
    let mut sources = options.consumers.iter().chain(&options.producers);
    ensure!(!sources.any(Source::is_standard_input), "--watch cannot follow standard input");
    let pause = options.interval;
    let (mut syncer, mut reminders) = (Syncer::new(options)?, Reminders::new(pause));
    repeat_until_stopped(pause, move || reminders.update(&syncer.catch_up()))
}
