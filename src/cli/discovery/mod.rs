//! Discovery, `allot sync`, makes a pool's members those of another system, such as an inventory,
//! DNS, Consul or Kubernetes.
//!
//! It runs apart from the server, and writes through the API as any other client does. It makes one
//! round and exits, or with `--watch` repeats rounds until a signal stops it. It stores nothing.
//!
//! `sources` reads the members, and `merge` combines them with those that the pool has. `grace`
//! keeps a member that has only just gone missing, and `syncer` makes a round out of these steps.

mod grace;
mod merge;
mod options;
mod sources;
mod syncer;

use std::process::ExitCode;

use anyhow::{Result, ensure};
pub use options::Sync;
use sources::Source;
use syncer::Syncer;

use crate::cli::shared::rounds::repeat_until_stopped;
use crate::cli::shared::terminal::WarnOnce;

/// Runs `allot sync`.
pub fn run(options: Sync) -> Result<ExitCode> {
    if !options.watch {
        return Syncer::new(options)?.once();
    }
    let mut sources = options.consumers.iter().chain(&options.producers);
    ensure!(!sources.any(Source::is_standard_input), "--watch cannot follow standard input");
    let pause = options.interval;
    let (mut syncer, mut warnings) = (Syncer::new(options)?, WarnOnce::default());
    repeat_until_stopped(pause, move || {
        let errors = syncer.catch_up();
        if errors.is_empty() {
            warnings.recover("the pool follows its sources again");
        }
        for error in errors {
            let error = format!("{error:#}");
            warnings.warn(&error, format_args!("{error}; keeping the members, and trying again"));
        }
    })
}
