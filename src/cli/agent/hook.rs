//! The `--exec` command.

use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio::time::{sleep, timeout};

use super::list::{Content, List};

/// Between asking a command to end and killing it.
const GRACE: Duration = Duration::from_secs(2);

pub struct Hook {
    pub command: String,
    pub timeout: Duration,
}

impl Hook {
    pub async fn run(&self, list: &List) -> Result<()> {
        let [shell, flag] = if cfg!(windows) { ["cmd", "/C"] } else { ["sh", "-c"] };
        let mut command = Command::new(shell);
        command.args([flag, &self.command]);
        if let Some(Content::Addresses(addresses)) = &list.content {
            command.env("ALLOT_CONSUMERS", list.to_string());
            command.envs(addresses.first().map(|primary| ("ALLOT_PRIMARY", primary.as_str())));
        }
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let mut family = Family(command.spawn().context("cannot start the --exec command")?);

        let Ok(status) = timeout(self.timeout, family.wait()).await else {
            family.end(Manner::Ask);
            let _ = timeout(GRACE, family.wait()).await;
            family.end(Manner::Kill);
            family.wait().await?;
            bail!(
                "the --exec command was ended after {:?}, its --exec-timeout; it is still owed",
                self.timeout
            );
        };
        let status = status?;
        ensure!(status.success(), "the --exec command failed with {status}; it is still owed");
        Ok(())
    }
}

/// A command and its children. One that still runs when this is dropped is asked to end.
struct Family(Child);

enum Manner {
    Ask,
    Kill,
}

impl Family {
    async fn wait(&mut self) -> std::io::Result<ExitStatus> {
        loop {
            match self.0.try_wait()? {
                Some(status) => return Ok(status),
                None => sleep(Duration::from_millis(10)).await,
            }
        }
    }

    #[cfg(unix)]
    fn end(&mut self, manner: Manner) {
        use rustix::process::{Pid, Signal, kill_process_group};
        let signal = if matches!(manner, Manner::Ask) { Signal::TERM } else { Signal::KILL };
        let _ = kill_process_group(Pid::from_child(&self.0), signal);
    }

    #[cfg(not(unix))]
    fn end(&mut self, _: Manner) {
        let _ = self.0.kill();
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        if matches!(self.0.try_wait(), Ok(None)) {
            self.end(Manner::Ask);
        }
        // As PID 1 we inherit whatever the command left behind.
        #[cfg(unix)]
        while let Ok(Some(_)) = rustix::process::wait(rustix::process::WaitOptions::NOHANG) {}
    }
}
