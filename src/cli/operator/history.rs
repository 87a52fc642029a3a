//! `allot history` lists a pool's generations, or those that touched one member.

use anyhow::{Result, ensure};
use clap::Args;
use itertools::Itertools;
use jiff::Timestamp;

use crate::cli::shared::client::Connection;
use crate::cli::shared::client::mirrors::Generations;
use crate::cli::shared::terminal::{self, print};
use crate::cli::shared::time::{format_local, parse_time, parse_typed_time};
use crate::http::TypedTime;
use crate::pool::{Id, PoolName};
use crate::service::{Generation, ListShift};
use crate::store::PastList;

#[derive(Args)]
pub struct History {
    /// The pool's name
    pool: PoolName,
    /// Only what added, changed or removed this producer's list, which is shown
    #[arg(long, value_name = "ID")]
    producer: Option<Id>,
    /// Only what added, changed or removed this consumer
    #[arg(long, value_name = "ID")]
    consumer: Option<Id>,
    /// Only this action, or several that are separated by commas, such as put,patch
    #[arg(long)]
    action: Option<String>,
    /// Only from this time on, such as 14:00 or "2h ago"
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Timestamp>,
    /// Only up to the end of this day, minute or second
    #[arg(long, alias = "at", value_name = "TIME", value_parser = parse_typed_time)]
    until: Option<TypedTime>,
    /// Only the write of this version, and the steps that carry it on
    #[arg(long, value_name = "N")]
    rollout_of: Option<u64>,
    /// At most this many lines, newest first
    #[arg(long, default_value_t = 20, value_name = "N")]
    limit: u64,
    /// Only versions below this one
    #[arg(long, value_name = "N")]
    before: Option<u64>,
    /// Give each enrolment, expiry and step a line of its own
    #[arg(long)]
    all: bool,
    /// Print the server's answer, for scripts
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

impl History {
    pub fn run(self) -> Result<()> {
        let is_backwards =
            self.since.zip(self.until).is_some_and(|(since, until)| until.end < since);
        ensure!(!is_backwards, "--since is later than --until");
        let client = self.connection.pool_client(&self.pool)?;
        let request = client
            .get("/generations")
            .with("producer", self.producer.as_ref())
            .with("consumer", self.consumer)
            .with("action", self.action)
            .with("since", self.since)
            .with("until", self.until.map(|until| format!("{:.3}", until.end)))
            .with("rollout_of", self.rollout_of)
            .with("limit", Some(self.limit))
            .with("before", self.before)
            .with("fold", (!self.all && !self.json).then_some(true));
        if self.json {
            return print(&request.bytes()?);
        }
        let Generations { generations, next_before } = request.json()?;
        if generations.is_empty() {
            let hint = self.producer.map(|id| {
                format!("; changes are tracked only while `{id}`, spelt so, is in the roster, and not for a hashed list")
            });
            terminal::note(format_args!("no generation matches{}", hint.unwrap_or_default()));
            return Ok(());
        }
        let changes_title = if self.producer.is_some() { "ITS LIST" } else { "CHANGES" };
        let header = ["VERSION", "WHEN", "WHO", "ACTION", changes_title, "REASON"];
        print(terminal::table(&header, generations.iter().map(row)).as_bytes())?;
        if let Some(next) = next_before {
            terminal::note(format_args!("for older ones, add --before {next}"));
        }
        Ok(())
    }
}

fn row(generation: &Generation) -> Vec<String> {
    let Generation { version, created_at, run, list, .. } = generation;
    let changes = generation.changes_in_words();
    let versions = match run {
        Some(run) => format!("{}-{version}", run.first),
        None => version.to_string(),
    };
    vec![
        versions,
        format_local(created_at),
        generation.actors_in_words(),
        generation.action_in_words(),
        list.as_ref()
            .map_or(changes.clone(), |list| format!("{} ({changes})", shift_in_words(list))),
        terminal::one_line(&generation.why().unwrap_or_default()),
    ]
}

/// Shows a list before and after a change, as in `a,b -> a,c`.
pub fn shift_in_words(ListShift { before, after }: &ListShift) -> String {
    // If the consumers are the same, then it is an address that differs.
    let by_address = before
        .as_ref()
        .zip(after.as_ref())
        .is_some_and(|(old, new)| old.consumers == new.consumers);
    let names = |list: &Option<PastList>| match list {
        Some(list) if by_address => list.addresses.join(","),
        Some(list) => list.consumers.iter().join(","),
        None => "(none)".to_owned(),
    };
    format!("{} -> {}", names(before), names(after))
}
