//! Runs the hook, which is the command that `--exec` names.

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

#[cfg(unix)]
use rustix::process::{Pid, Signal, WaitOptions};
use tokio::process::{Child, Command};
use tokio::time::timeout;

use super::list::{Content, List};

/// A command that is asked to end has this long to do so, before it is killed.
#[cfg(unix)]
const GRACE: Duration = Duration::from_secs(2);

pub struct Hook {
    pub command: String,
    pub timeout: Duration,
}

impl Hook {
    pub async fn run(&self, list: &List) -> Result<()> {
        let mut group = ProcessGroup::spawn(self.command_for(list))
            .context("cannot start the --exec command")?;
        let Ok(status) = timeout(self.timeout, group.leader.wait()).await else {
            group.end().await?;
            bail!(
                "the --exec command was ended after {:?}, its --exec-timeout; it is still owed",
                self.timeout
            );
        };
        let status = status?;
        ensure!(status.success(), "the --exec command failed with {status}; it is still owed");
        Ok(())
    }

    fn command_for(&self, list: &List) -> Command {
        let [shell, flag] = if cfg!(windows) { ["cmd", "/C"] } else { ["sh", "-c"] };
        let mut command = Command::new(shell);
        command.args([flag, &self.command]);
        if let Some(Content::Addresses(addresses)) = &list.content {
            command.env("ALLOT_CONSUMERS", list.to_string());
            if let Some(primary) = addresses.first() {
                command.env("ALLOT_PRIMARY", primary.as_str());
            }
        }
        command
    }
}

/// A command and its children. If the command still runs when this is dropped, all are asked to
/// end.
struct ProcessGroup {
    leader: Child,
    /// `Child` forgets its id once it has exited, and its children may outlive it.
    #[cfg(unix)]
    id: Pid,
}

#[cfg(unix)]
impl ProcessGroup {
    fn spawn(mut command: Command) -> io::Result<Self> {
        let leader = command.process_group(0).spawn()?;
        let id = leader.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        Ok(Self { leader, id: id.expect("a child has an id until it is waited for") })
    }

    /// Asks the group to end, and kills what is left of it once the leader has exited or had
    /// its time.
    async fn end(&mut self) -> io::Result<ExitStatus> {
        self.signal(Signal::TERM);
        let _ = timeout(GRACE, self.leader.wait()).await;
        self.signal(Signal::KILL);
        self.leader.wait().await
    }

    fn signal(&self, signal: Signal) {
        let _ = rustix::process::kill_process_group(self.id, signal);
    }
}

#[cfg(unix)]
impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if matches!(self.leader.try_wait(), Ok(None)) {
            self.signal(Signal::TERM);
        }
        // As process 1, the agent inherits the orphans that the command leaves, and must reap them.
        while let Ok(Some(_)) = rustix::process::wait(WaitOptions::NOHANG) {}
    }
}

/// Without process groups and signals, only the command itself can be ended, and only by force.
#[cfg(not(unix))]
impl ProcessGroup {
    fn spawn(mut command: Command) -> io::Result<Self> {
        Ok(Self { leader: command.kill_on_drop(true).spawn()? })
    }

    async fn end(&mut self) -> io::Result<ExitStatus> {
        self.leader.start_kill()?;
        self.leader.wait().await
    }
}
