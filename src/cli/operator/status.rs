//! `allot status`.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use itertools::Itertools;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::member::CheckIn;
use crate::cli::shared::client::{Client, Connection, understood};
use crate::cli::shared::comparison::Display;
use crate::cli::shared::exit_code::ATTENTION;
use crate::cli::shared::terminal::{self, GREEN, RED, one_line, print};
use crate::http::encoded;
use crate::pool::{Id, PoolName, counted};
use crate::service::{self, ProducerState};

#[derive(Args)]
pub struct Status {
    /// The pool's name
    pool: PoolName,
    #[command(flatten)]
    display: Display,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Deserialize)]
struct Roster {
    producers: BTreeMap<Id, IgnoredAny>,
}

impl Status {
    pub fn run(self) -> Result<ExitCode> {
        let client = self.connection.to(&self.pool)?;
        let answer = client.get("/status").bytes()?;
        let status: service::Status = understood(&answer)?;
        match self.display.json {
            true => print(&answer)?,
            false => terminal::styled(&self.in_words(&client, &status)?)?,
        }
        Ok(if status.verdict.healthy { ExitCode::SUCCESS } else { ATTENTION.into() })
    }

    fn in_words(&self, client: &Client, status: &service::Status) -> Result<String> {
        let service::Status { pool, version, verdict, producers, overdue, rollout } = status;
        let mut text = match verdict.problems.len() {
            0 => format!("{pool} is {GREEN}healthy{GREEN:#} at version {version}.\n"),
            count => format!(
                "{pool} has {RED}{}{RED:#} at version {version}.\n",
                counted(count, "problem")
            ),
        };
        for problem in &verdict.problems {
            let (detail, cure) = (one_line(&problem.detail), one_line(&problem.cure));
            writeln!(text, "  {RED}{}{RED:#}: {detail}\n    cure: {cure}", problem.code)?;
        }
        if let Some(rollout) = rollout {
            let left = counted(rollout.remaining, "list");
            writeln!(text, "The rollout is {}, with {left} to go.", rollout.state)?;
            if !rollout.waiting_for.is_empty() {
                writeln!(text, "  waiting for: {}", self.display.names(&rollout.waiting_for))?;
            }
        }
        if *overdue > 0 {
            writeln!(text, "Silent for longer than the lease: {}.", counted(*overdue, "producer"))?;
        }
        if producers.is_silent() {
            return Ok(text);
        }
        let states = producers.by_state().map(|(state, count)| format!("{count} {state}"));
        writeln!(text, "Producers: {}.", states.iter().join(", "))?;
        let those = |state: ProducerState| {
            let Roster { producers } =
                client.get("/producers").with("state", Some(state)).json()?;
            anyhow::Ok(Vec::from_iter(producers.into_keys()))
        };
        if producers.behind > 0 {
            writeln!(text, "  behind: {}", self.display.names(&those(ProducerState::Behind)?))?;
        }
        if producers.failed > 0 {
            let failed = those(ProducerState::Failed)?;
            writeln!(text, "  failed: {}", self.display.names(&failed))?;
            for id in failed.iter().take(self.display.rows()) {
                let request = client.get(&format!("/producers/{}/status", encoded(id.as_str())));
                let said = request.json_unless::<CheckIn>("producer_not_found")?;
                if let Some(error) = said.and_then(|said| said.error) {
                    writeln!(text, "    {id}: {}", one_line(&error))?;
                }
            }
        }
        Ok(text)
    }
}
