//! Settings that live in files, and that are reloaded when those change.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use arc_swap::ArcSwap;

use crate::service::VitalTasks;

const INTERVAL: Duration = Duration::from_millis(500);

/// Parses the files now, and again whenever they change. A change that does not parse is logged,
/// and the last good value stays.
///
/// The files are polled and their contents compared. That also notices a swapped symlink, which is
/// how Kubernetes updates a secret.
pub fn follow<T: Send + Sync + 'static, const N: usize>(
    paths: [PathBuf; N],
    parse: fn(&[Vec<u8>]) -> Result<T>,
    tasks: &mut VitalTasks,
) -> Result<Arc<ArcSwap<T>>> {
    let names = paths.each_ref().map(|path| path.display().to_string()).join(" and ");
    let read = move || -> Result<Vec<_>> {
        paths
            .iter()
            .map(|path| {
                std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
            })
            .collect()
    };
    let contents = read()?;
    let value = Arc::new(ArcSwap::from_pointee(
        parse(&contents).with_context(|| format!("cannot use {names}"))?,
    ));
    let (current, mut seen) = (value.clone(), Some(contents));
    tasks.spawn_blocking(move || {
        loop {
            std::thread::sleep(INTERVAL);
            let contents = read();
            if contents.as_ref().ok() == seen.as_ref() {
                continue;
            }
            seen = contents.as_ref().ok().cloned();
            match contents.and_then(|contents| parse(&contents)) {
                Ok(parsed) => {
                    current.store(parsed.into());
                    tracing::info!(files = names, "reloaded");
                }
                Err(error) => tracing::error!(
                    files = names,
                    error = format!("{error:#}"),
                    "keeping what was loaded before"
                ),
            }
        }
    });
    Ok(value)
}
