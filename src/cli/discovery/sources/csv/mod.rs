//! Reads a table with a header, as a spreadsheet saves it or an inventory exports it.
//!
//! `table` finds the header and the rows, `columns` chooses what each column is for, and `doubts`
//! refuses a choice that may be wrong.

mod columns;
mod doubts;
mod table;

use std::net::IpAddr;

use anyhow::{Context, Result, ensure};
use columns::Columns;
use csv::StringRecord;
use hashbrown::HashMap;
use table::Table;

use super::labels::LabelUpdate;
use super::member::{Discovered, Field, unless_empty};
use super::reading::Reading;
use super::source_options::SourceOptions;
use crate::cli::shared::spreadsheet::{Sheet, is_error_value, line_of, with_decimal_point};
use crate::pool::{Id, Pattern, limits, quoted};

pub const OPTIONS: &[&str] = &["id", "address", "weight", "zone", "label"];

const WORDS_FOR_A_SUM: [&str; 12] = [
    "total",
    "totals",
    "totale",
    "totaal",
    "sum",
    "summe",
    "suma",
    "gesamt",
    "gesamtergebnis",
    "итого",
    "合計",
    "总计",
];

pub fn read(bytes: &[u8], options: &SourceOptions) -> Result<Reading> {
    let mut reading = Reading::default();
    let table = Table::find(&Sheet::new(bytes)?, options.get("id").unwrap_or("id"), &mut reading)?;
    let columns = Columns::choose(&table, options)?;
    doubts::check(&table, &columns, options)?;
    reading.notes.extend(columns.note_on_unused(&table));
    RowReader { table: &table, columns: &columns }.read_into(&mut reading);
    reading.may_hide_members = !reading.unnameable.is_empty();
    Ok(reading)
}

struct RowReader<'a> {
    table: &'a Table,
    columns: &'a Columns,
}

/// What a row's id stands for.
enum Hosts {
    One(Id),
    Range(Vec<Id>),
}

impl RowReader<'_> {
    /// A host's own row overrides a range that holds it, cell by cell.
    fn read_into(&self, reading: &mut Reading) {
        let (mut own_rows, mut in_ranges) = (Vec::new(), Vec::new());
        for row in &self.table.rows {
            match self.hosts(row, limits::PRODUCERS - in_ranges.len()) {
                Ok(Hosts::One(id)) => own_rows.push((id, row)),
                Ok(Hosts::Range(ids)) => in_ranges.extend(ids.into_iter().map(|id| (id, row))),
                Err(error) => reading.add(Err(error.context(format!("line {}", line_of(row))))),
            }
        }
        let mut ranges_over: HashMap<_, _> = own_rows.iter().map(|(id, _)| (id, vec![])).collect();
        let members = &mut reading.members;
        for (id, range) in &in_ranges {
            match ranges_over.get_mut(id) {
                Some(ranges) => ranges.push(*range),
                None => members.push(self.member(id, range, None)),
            }
        }
        for (id, row) in &own_rows {
            match ranges_over[id].as_slice() {
                [] => members.push(self.member(id, row, None)),
                ranges => members.extend(ranges.iter().map(|it| self.member(id, row, Some(it)))),
            }
        }
    }

    /// Reads a row's id, which as a range may name `room` hosts.
    fn hosts(&self, row: &StringRecord, room: usize) -> Result<Hosts> {
        let id = without_prefix_length(self.cell(row, self.table.id_column)?);
        ensure!(
            !WORDS_FOR_A_SUM.contains(&&*id.to_lowercase()),
            "`{id}` seems to be a sum; remove that row"
        );
        let Some(range) = Pattern::parse(id)? else { return Ok(Hosts::One(id.parse()?)) };
        ensure!(range.count() <= room as u64, "the ranges name over {} hosts", limits::PRODUCERS);
        let mut ids = Vec::new();
        range.expand(&mut |id| {
            ids.push(id);
            Ok(())
        })?;
        Ok(Hosts::Range(ids))
    }

    /// Describes a host by its `row`. Where a cell of that is empty, the `range`'s counts.
    fn member(&self, id: &Id, row: &StringRecord, range: Option<&StringRecord>) -> Discovered {
        let cell = |column| match (self.cell(row, column)?, range) {
            ("", Some(range)) => self.cell(range, column),
            (text, _) => Ok(text),
        };
        let describe = |member: &mut Discovered| {
            for &(field, column) in &self.columns.fields {
                let text = cell(column)?;
                match field {
                    Field::Address => member.set(field, without_prefix_length(text))?,
                    Field::Weight => {
                        let number = with_decimal_point("weight", text, self.table.separator)?;
                        member.set(field, &number)?;
                    }
                    Field::Zone => member.set(field, text)?,
                }
            }
            let labels = self.columns.labels.iter();
            let labels = labels.map(|(name, at)| Ok((name.clone(), unless_empty(cell(*at)?)?)));
            member.labels = LabelUpdate::Some(labels.collect::<Result<_>>()?);
            anyhow::Ok(())
        };
        Discovered::described(id.clone(), |member| {
            describe(member).with_context(|| format!("line {}", line_of(row)))
        })
    }

    fn cell<'r>(&self, row: &'r StringRecord, column: usize) -> Result<&'r str> {
        let cell = row.get(column).unwrap_or_default();
        ensure!(
            !is_error_value(cell),
            "the column {} has {}, which is what a spreadsheet shows for a failed formula; mend that cell",
            self.table.title(column),
            quoted(cell)
        );
        Ok(cell)
    }
}

/// Turns `192.0.2.1/24`, as an inventory records an interface, into the address to connect to.
fn without_prefix_length(text: &str) -> &str {
    match text.split_once('/') {
        Some((ip, length)) if ip.parse::<IpAddr>().is_ok() && length.parse::<u8>().is_ok() => ip,
        _ => text,
    }
}
