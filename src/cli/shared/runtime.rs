//! The async runtime, for the commands that need one.

use anyhow::Result;
use tokio::runtime::Builder;

/// Builds a runtime, and runs `work` on it to its end.
pub fn block_on(mut builder: Builder, work: impl Future<Output = Result<()>>) -> Result<()> {
    let runtime = builder.enable_all().build()?;
    let result = runtime.block_on(async {
        // While SIGXFSZ is caught, a write past `ulimit -f` fails as it would on a full disk,
        // instead of killing the process.
        #[cfg(unix)]
        let _caught = tokio::signal::unix::signal(rustix::process::Signal::XFSZ.as_raw().into())?;
        work.await
    });
    // A plan or a request that nobody waits for any more must not hold up the exit.
    runtime.shutdown_background();
    result
}
