//! `allot status` says whether a pool is healthy, which consumers are out, how far its rollout is,
//! and who is behind.

use std::fmt::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use itertools::Itertools;

use super::out;
use crate::cli::shared::client::mirrors::{ProducerStatus, Roster};
use crate::cli::shared::client::{Client, Connection, parse_answer};
use crate::cli::shared::display::DisplayOptions;
use crate::cli::shared::exit_code::ATTENTION;
use crate::cli::shared::terminal::{self, GREEN, RED, YELLOW, one_line, print};
use crate::cli::shared::time::format_local;
use crate::http::encoded;
use crate::plan::Measure;
use crate::pool::{Id, OutState, PoolName, counted};
use crate::service::{self, ProducerState, RolloutStatus};

#[derive(Args)]
pub struct Status {
    /// The pool's name
    pool: PoolName,
    #[command(flatten)]
    display: DisplayOptions,
    #[command(flatten)]
    connection: Connection,
}

impl Status {
    pub fn run(self) -> Result<ExitCode> {
        let client = self.connection.pool_client(&self.pool)?;
        let answer = client.get("/status").bytes()?;
        let status: service::Status = parse_answer(&answer)?;
        if self.display.json {
            print(&answer)?;
        } else {
            terminal::print_styled(&self.in_words(&client, &status)?)?;
        }
        Ok(if status.verdict.healthy { ExitCode::SUCCESS } else { ATTENTION.into() })
    }

    fn in_words(&self, client: &Client, status: &service::Status) -> Result<String> {
        let service::Status { pool, version, verdict, producers, restored, .. } = status;
        let mut text = match verdict.problems.len() {
            0 => format!("{pool} is {GREEN}healthy{GREEN:#} at version {version}.\n"),
            count => format!(
                "{pool} has {RED}{}{RED:#} at version {version}.\n",
                counted(count, "problem")
            ),
        };
        for (kind, colour, troubles) in
            [("", RED, &verdict.problems), ("note ", YELLOW, &verdict.notes)]
        {
            for trouble in troubles {
                let (code, detail, cure) =
                    (&trouble.code, one_line(&trouble.detail), one_line(&trouble.cure));
                writeln!(text, "  {kind}{colour}{code}{colour:#}: {detail}\n    cure: {cure}")?;
            }
        }
        if let Some(rollout) = &status.rollout {
            self.write_rollout(&mut text, rollout)?;
        }
        self.write_down_consumers(&mut text, status)?;
        let mut out = status.out.iter().filter(|group| group.state != OutState::Down).peekable();
        if out.peek().is_some() {
            write!(text, "Out:\n{}", out::lines("  ", out, &self.display))?;
        }
        if let Some(restored) = restored {
            let [time, to_time] = [&restored.time, &restored.to_time].map(|it| format_local(it));
            writeln!(
                text,
                "At {time} it was restored to version {}, of {to_time}.",
                restored.to_version
            )?;
        }
        if let Some(cure) = &status.overdue_cure {
            let overdue = counted(status.overdue, "producer");
            writeln!(text, "Silent for longer than the lease: {overdue}.\n  cure: {cure}")?;
        }
        if let Some(busiest) = &status.busiest {
            writeln!(text, "Busiest:")?;
            for (measure, it) in
                [(Measure::Load, &busiest.by_load), (Measure::Primaries, &busiest.by_primaries)]
            {
                writeln!(text, "  {measure}: {} has {}", it.consumer, it.report.in_words(measure))?;
            }
        }
        if producers.is_silent() {
            return Ok(text);
        }
        let states = producers.by_state().map(|(state, count)| format!("{count} {state}"));
        writeln!(text, "Producers: {}.", states.iter().join(", "))?;
        if producers.behind > 0 {
            let behind = producers_in(client, ProducerState::Behind)?;
            writeln!(text, "  behind: {}", self.display.names(&behind))?;
        }
        if producers.failed > 0 {
            let failed = producers_in(client, ProducerState::Failed)?;
            writeln!(text, "  failed: {}", self.display.names(&failed))?;
            for id in failed.iter().take(self.display.rows()) {
                if let Some(error) = reported_error(client, id)? {
                    writeln!(text, "    {id}: {}", one_line(&error))?;
                }
            }
        }
        Ok(text)
    }

    fn write_rollout(&self, text: &mut String, rollout: &RolloutStatus) -> Result<()> {
        let RolloutStatus { state, remaining, changed, writes, failed, late, .. } = rollout;
        writeln!(
            text,
            "The rollout is {state}, with {} to go{}.",
            counted(*remaining, "list"),
            changed.map(|changed| format!("; {changed} changed so far")).unwrap_or_default()
        )?;
        for write in writes.iter().take(self.display.rows()) {
            writeln!(text, "  for {}", one_line(&write.to_string()))?;
        }
        let groups = [
            ("failed", Vec::from_iter(failed.keys())),
            ("late, without an error", Vec::from_iter(late)),
            ("waiting for", Vec::from_iter(rollout.in_time())),
        ];
        for (label, producers) in groups.iter().filter(|(_, producers)| !producers.is_empty()) {
            writeln!(text, "  {label}: {}", self.display.names(producers))?;
        }
        Ok(())
    }

    fn write_down_consumers(&self, text: &mut String, status: &service::Status) -> Result<()> {
        let service::Status { down, reporters, .. } = status;
        for down in down.iter().take(self.display.rows()) {
            writeln!(text, "{} is {}.", down.consumer, down.in_words(format_local))?;
            for (reporter, symptom) in &down.reports {
                writeln!(text, "  {reporter}: {}", one_line(symptom))?;
            }
        }
        if let Some(hidden @ 1..) = down.len().checked_sub(self.display.rows()) {
            writeln!(text, "{hidden} more are down; --all shows them.")?;
        }
        if !reporters.is_empty() {
            writeln!(text, "Reporters: {}.", self.display.names(reporters))?;
        }
        Ok(())
    }
}

fn producers_in(client: &Client, state: ProducerState) -> Result<Vec<Id>> {
    let Roster { producers } = client.get("/producers").with("state", Some(state)).json()?;
    Ok(producers.into_keys().collect())
}

/// Returns the error in a producer's last check-in, unless it has recovered or left meanwhile.
fn reported_error(client: &Client, producer: &Id) -> Result<Option<String>> {
    let request = client.get(&format!("/producers/{}/status", encoded(producer.as_str())));
    let status = request.json_unless::<ProducerStatus>("producer_not_found")?;
    Ok(status.and_then(|status| status.error))
}
