//! Output for people. Colour is dropped unless it goes to a terminal.

use std::collections::BTreeSet;
use std::fmt;
use std::io::Write;

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use clap::Args;
use comfy_table::{Table, presets::NOTHING};

use super::history::{Assignment, Assignments};
use crate::plan::{Changes, ConsumerReport, Plan, Report, Warning};
use crate::pool::Id;

const GREEN: Style = AnsiColor::Green.on_default();
const RED: Style = AnsiColor::Red.on_default();
const YELLOW: Style = AnsiColor::Yellow.on_default();

pub fn styled(text: &str) -> Result<()> {
    Ok(anstream::stdout().write_all(text.as_bytes())?)
}

pub fn error(message: impl fmt::Display) {
    tell(RED, "error", message);
}

pub fn warning(message: impl fmt::Display) {
    tell(YELLOW, "warning", message);
}

pub fn note(message: impl fmt::Display) {
    tell(Style::new(), "note", message);
}

pub fn warnings(warnings: &[Warning]) {
    warnings.iter().for_each(|Warning { code, detail }| warning(format_args!("{detail} ({code})")));
}

fn tell(style: Style, label: &str, message: impl fmt::Display) {
    // With standard error closed there is nobody left to tell.
    let _ =
        writeln!(anstream::stderr(), "{style}{label}:{style:#} {}", one_line(&message.to_string()));
}

/// Text from elsewhere, without anything that would steer a terminal.
pub fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn table(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_preset(NOTHING).set_header(header).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt() + "\n"
}

/// Each consumer's load against its share.
pub fn report(plan: &Plan, report: &Report) -> String {
    let has_zones = report.consumers.values().any(|row| row.zone.is_some());
    let header =
        ["CONSUMER", "WEIGHT", "LOAD", "SHARE", "PRIMARIES", if has_zones { "ZONE" } else { "" }];
    let rows = report.consumers.iter().map(|(id, row)| {
        let cells: [&dyn fmt::Display; 6] = [
            id,
            &row.weight,
            &row.load,
            &row.share,
            &row.primaries,
            &row.zone.as_ref().map_or("", |zone| zone.as_str()),
        ];
        cells.iter().map(ToString::to_string).collect()
    });
    let settings = plan.document().settings;
    format!(
        "{}\n{}, {}, fanout {}, strategy {}, pile-up {}.\n",
        table(&header, rows),
        counted(plan.roster().len(), "producer"),
        counted(report.consumers.len(), "consumer"),
        settings.fanout,
        settings.strategy,
        report.pileup,
    )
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

    pub fn lists(&self, changes: &Changes, before: &Assignments, after: &Assignments) -> String {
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
                let names = if by_address { &list.addresses } else { &list.consumers };
                names.iter().map(Id::as_str).collect::<Vec<_>>().join(",")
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

    pub fn loads(
        &self,
        changes: &Changes,
        before: Option<&Report>,
        after: Option<&Report>,
    ) -> String {
        let ids: BTreeSet<_> =
            before.into_iter().chain(after).flat_map(|report| report.consumers.keys()).collect();
        let rows = ids.into_iter().filter_map(|id| {
            let [old, new] = [before, after].map(|report| report?.consumers.get(id));
            let counts = |row: Option<&ConsumerReport>| row.map(|row| (row.load, row.primaries));
            let sign = match (old, new) {
                (None, _) => '+',
                (_, None) => '-',
                _ if changes.consumers_changed.binary_search(id).is_ok() => '~',
                _ if counts(old) != counts(new) => ' ',
                _ => return None,
            };
            let step = |count: fn(&ConsumerReport) -> u32| {
                format!("{} -> {}", old.map_or(0, count), new.map_or(0, count))
            };
            let share = new.map_or(0.0, |row| row.share).to_string();
            Some(vec![
                format!("{sign} {id}"),
                step(|row| row.load),
                share,
                step(|row| row.primaries),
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
