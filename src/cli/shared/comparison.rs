//! Two versions of a pool side by side: who moves, and the loads before and after.

use std::collections::{BTreeMap, BTreeSet};

use anstyle::Style;
use anyhow::Result;
use clap::Args;
use itertools::Itertools;
use serde::Deserialize;
use ureq::http::Method;

use super::client::Client;
use super::terminal::{GREEN, RED, YELLOW, one_line, table};
use crate::plan::{Amendment, Amendments, Changes, ConsumerReport, Report, Unadopted};
use crate::pool::Id;

pub type Assignments = BTreeMap<Id, Assignment>;

#[derive(Deserialize, PartialEq)]
pub struct Assignment {
    pub consumers: Vec<String>,
    pub addresses: Vec<String>,
}

/// One side of a comparison.
pub enum Side {
    Stored(u64),
    /// What a dry run gave.
    Planned(Assignments, Report),
}

impl Side {
    /// The lists of `producers` and the loads; none for a pool that is not yet made, or is retired.
    fn load(self, client: &Client, producers: Vec<&Id>) -> Result<(Assignments, Option<Report>)> {
        #[derive(Deserialize)]
        struct Found {
            assignments: Assignments,
        }
        let version = match self {
            Self::Planned(assignments, report) => return Ok((assignments, Some(report))),
            Self::Stored(0) => return Ok(Default::default()),
            Self::Stored(version) => Some(version),
        };
        let report =
            client.get("/report").with("version", version).json_unless("pool_not_found")?;
        let Some(report) = report else { return Ok(Default::default()) };
        let wanted = serde_json::to_vec(&BTreeMap::from([("producers", producers)]))?;
        let Found { assignments } = client
            .request(Method::POST, "/lookup")
            .with("version", version)
            .body(&wanted)
            .json()?;
        Ok((assignments, Some(report)))
    }
}

/// Who moves, and the loads before and after.
pub fn compare(
    client: &Client,
    changes: &Changes,
    unadopted: &Unadopted,
    before: Side,
    after: Side,
    display: &Display,
) -> Result<String> {
    let mut changes = changes.clone();
    changes.producers_added.retain(|id| !unadopted.0.contains_key(id));
    let changes = &changes;
    let shown = |ids| <[Id]>::iter(ids).take(display.rows());
    let changed = shown(&changes.producers_changed);
    let known = changed.clone().filter(|&id| !unadopted.0.contains_key(id));
    let (mut old_lists, old_loads) =
        before.load(client, known.chain(shown(&changes.producers_removed)).collect())?;
    old_lists.extend(unadopted.0.iter().map(|(id, names)| {
        let consumers = names.iter().map(|name| one_line(name)).collect();
        (id.clone(), Assignment { consumers, addresses: Vec::new() })
    }));
    let (new_lists, new_loads) =
        after.load(client, changed.chain(shown(&changes.producers_added)).collect())?;
    Ok(display.lists(changes, &old_lists, &new_lists)
        + &display.loads(changes, old_loads.as_ref(), new_loads.as_ref())
        + &cross_zone([old_loads, new_loads].map(|report| report?.cross_zone)))
}

fn cross_zone(counts: [Option<usize>; 2]) -> String {
    match counts {
        [Some(before), Some(after)] => format!("Primaries in another zone: {before} -> {after}.\n"),
        [None, Some(after)] => format!("Primaries in another zone: {after}.\n"),
        [_, None] => String::new(),
    }
}

/// How a comparison is shown.
#[derive(Args)]
pub struct Display {
    /// Print the server's answer, for scripts
    #[arg(long)]
    pub json: bool,
    /// Show every row, not only the first 25 of each kind
    #[arg(long)]
    all: bool,
}

impl Display {
    pub fn rows(&self) -> usize {
        if self.all { usize::MAX } else { 25 }
    }

    /// The parameter `lists`. A script gets the server's usual answer.
    pub fn lists_wanted(&self) -> Option<String> {
        (!self.json).then(|| if self.all { "changed".to_owned() } else { self.rows().to_string() })
    }

    pub fn names(&self, names: &[impl std::fmt::Display]) -> String {
        let shown = names.iter().take(self.rows()).join(", ");
        match names.len().saturating_sub(self.rows()) {
            0 => shown,
            hidden => format!("{shown} and {hidden} more; --all shows them"),
        }
    }

    pub fn amendments(&self, amendments: &Amendments) -> String {
        let row = |Amendment { member, field, shift }| {
            let of = member.map_or("setting".to_owned(), |(role, id)| format!("{role} {id}"));
            [format!("~ {of}"), String::from(field)].into_iter().chain(shift.in_words()).collect()
        };
        let rows = amendments.iter().take(self.rows()).map(row).collect();
        section(&["  OF", "FIELD", "BEFORE", "AFTER"], rows, amendments.iter().count())
    }

    fn lists(&self, changes: &Changes, before: &Assignments, after: &Assignments) -> String {
        let kinds = [
            ('+', &changes.producers_added),
            ('~', &changes.producers_changed),
            ('-', &changes.producers_removed),
        ];
        let rows = kinds
            .iter()
            .flat_map(|&(sign, ids)| ids.iter().take(self.rows()).map(move |id| (sign, id)));
        let rows = rows.map(|(sign, id)| {
            let [old, new] = [before, after].map(|lists| lists.get(id));
            // If the consumers are the same, then it is an address that differs.
            let by_address = old.zip(new).is_some_and(|(old, new)| old.consumers == new.consumers);
            let names = |list: &Assignment| {
                if by_address { &list.addresses } else { &list.consumers }.join(",")
            };
            vec![
                format!("{sign} {id}"),
                old.map(names).unwrap_or_default(),
                new.map(names).unwrap_or_default(),
            ]
        });
        section(
            &["  PRODUCER", "BEFORE", "AFTER"],
            rows.collect(),
            kinds.iter().map(|(_, ids)| ids.len()).sum(),
        )
    }

    fn loads(&self, changes: &Changes, before: Option<&Report>, after: Option<&Report>) -> String {
        let ids: BTreeSet<_> =
            before.into_iter().chain(after).flat_map(|report| report.consumers.keys()).collect();
        let rows = ids.into_iter().filter_map(|id| {
            let [old, new] = [before, after].map(|report| report?.consumers.get(id));
            let counts = |row: Option<&ConsumerReport>| row.map(|row| (row.carries(), row.leads()));
            let sign = match (old, new) {
                (None, _) => '+',
                (_, None) => '-',
                _ if changes.consumers_changed.binary_search(id).is_ok() => '~',
                _ if counts(old) != counts(new) => ' ',
                _ => return None,
            };
            let step = |count: fn(&ConsumerReport) -> f64| {
                format!("{} -> {}", old.map_or(0.0, count), new.map_or(0.0, count))
            };
            let share = new.map_or(0.0, |row| row.share).to_string();
            Some(vec![
                format!("{sign} {id}"),
                step(ConsumerReport::carries),
                share,
                step(ConsumerReport::leads),
            ])
        });
        let mut rows: Vec<_> = rows.collect();
        let total = rows.len();
        rows.sort_by_key(|row| row[0].starts_with(' '));
        rows.truncate(self.rows());
        section(&["  CONSUMER", "LOAD", "SHARE", "PRIMARIES"], rows, total)
    }
}

/// A table whose rows are coloured by the sign that they start with.
fn section(header: &[&str], rows: Vec<Vec<String>>, total: usize) -> String {
    let rest = match (rows.len(), total - rows.len()) {
        (0, _) => return String::new(),
        (_, 0) => String::new(),
        (_, hidden) => format!("  and {hidden} more; --all shows them\n"),
    };
    let paint = |line: &str| {
        let style = match line.chars().next() {
            Some('+') => GREEN,
            Some('-') => RED,
            Some('~') => YELLOW,
            _ => Style::new(),
        };
        format!("{style}{line}{style:#}\n")
    };
    table(header, rows.into_iter()).lines().map(paint).collect::<String>() + &rest + "\n"
}
