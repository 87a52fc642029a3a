//! Repeats a command's work under `--watch`.

use std::process::ExitCode;
use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use tokio::runtime::Builder;

use super::runtime::block_on;
use super::signals::{self, Hangups};

/// Makes one round after another, with a pause between them, until a signal ends the process.
///
/// A write is stored whole or not at all, so that may happen at any moment.
pub fn repeat_until_stopped(
    pause: Duration,
    mut round: impl FnMut() + Send + 'static,
) -> Result<ExitCode> {
    let repeat = move || {
        loop {
            round();
            sleep(pause.max(Duration::from_millis(10)));
        }
    };
    block_on(Builder::new_current_thread(), async {
        let _ignored = Hangups::new()?;
        tokio::select! {
            () = signals::stop()? => Ok(()),
            ended = tokio::task::spawn_blocking(repeat) => Ok(ended?),
        }
    })?;
    Ok(ExitCode::SUCCESS)
}
