//! Runs the hook, which is the command that `--exec` names.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio::process::Command;

use super::list::{Content, List};
use crate::cli::shared::shell;

pub struct Hook {
    pub command: String,
    pub timeout: Duration,
}

impl Hook {
    pub async fn run(&self, list: &List) -> Result<()> {
        let status = shell::run(self.command_for(list), self.timeout).await;
        shell::reap_orphans();
        let Some(status) = status.context("cannot start the --exec command")? else {
            bail!(
                "the --exec command was ended after {:?}, its --exec-timeout; it is still owed",
                self.timeout
            );
        };
        ensure!(status.success(), "the --exec command failed with {status}; it is still owed");
        Ok(())
    }

    fn command_for(&self, list: &List) -> Command {
        let mut command = shell::command(&self.command);
        if let Some(Content::Addresses(addresses)) = &list.content {
            command.env("ALLOT_CONSUMERS", list.to_string());
            if let Some(primary) = addresses.first() {
                command.env("ALLOT_PRIMARY", primary.as_str());
            }
        }
        command
    }
}
