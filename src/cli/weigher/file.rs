//! Takes the figures from a file: a map in JSON or YAML, or a table with a name and a figure in
//! each row.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use csv::StringRecord;
use itertools::Itertools;

use super::Figure;
use super::names::Names;
use crate::cli::shared::pool_file::read_document;
use crate::cli::shared::spreadsheet::{
    Sheet, has_content, line_of, starts_with_hash, starts_with_tag, with_decimal_point,
};
use crate::pool::{Measurement, decode, quoted};

/// A comma comes late, because it may be a decimal sign where another separator is in use.
const SEPARATORS: [u8; 5] = [b'\t', b';', b'|', b',', b' '];

pub fn read(path: &Path, names: &Names) -> Result<Vec<Figure>> {
    let bytes = read_document(path)?;
    let is_map = path.extension().is_some_and(|it| it == "json" || it == "yaml" || it == "yml");
    let figures = if is_map || decode(&bytes)?.trim_start().starts_with(['{', '[']) {
        let measurement = Measurement::read(&bytes)?;
        measurement.figures().map(|(name, figure)| (name.to_owned(), figure)).collect()
    } else {
        Table::find(&Sheet::new(&bytes)?, names)?.figures()?
    };
    ensure!(!figures.is_empty(), "it has no figure, which is never taken as the truth");
    Ok(figures)
}

struct Table {
    rows: Vec<StringRecord>,
    separator: u8,
    name_column: usize,
    figure_column: usize,
}

impl Table {
    /// The first cell that has a producer's name shows the separator and the column of the names. A
    /// header and a title may stand above it.
    fn find(sheet: &Sheet, names: &Names) -> Result<Self> {
        for separator in SEPARATORS {
            let mut rows = Vec::new();
            for row in sheet.rows(separator) {
                let mut row = row?;
                if separator == b' ' {
                    row = without_padding(&row);
                }
                let is_about_a_producer = || row.iter().any(|cell| names.knows(cell));
                if has_content(&row).with_context(|| format!("line {}", line_of(&row)))?
                    && (!starts_with_hash(&row) || starts_with_tag(&row) && is_about_a_producer())
                {
                    rows.push(row);
                }
            }
            let start =
                rows.iter().enumerate().filter(|(_, row)| row.len() > 1).find_map(|(at, row)| {
                    Some((at, row.iter().position(|cell| names.knows(cell))?))
                });
            let Some((first, name_column)) = start else { continue };
            let (above, below) = rows.split_at(first);
            let figure_column = figure_column(above, below, name_column)?;
            // The rows of strangers may come first, and the server is to warn of those too.
            let has_figure = |row: &&StringRecord| {
                row.get(figure_column).is_some_and(|it| it.parse::<f64>().is_ok())
            };
            let first = first - above.iter().rev().take_while(has_figure).count();
            return Ok(Self { rows: rows.split_off(first), separator, name_column, figure_column });
        }
        bail!("no row has the id or the address of a producer, and a figure beside it")
    }

    fn figures(&self) -> Result<Vec<Figure>> {
        let mut figures = BTreeMap::new();
        for row in &self.rows {
            self.add(row, &mut figures).with_context(|| format!("line {}", line_of(row)))?;
        }
        Ok(figures.into_iter().collect())
    }

    fn add(&self, row: &StringRecord, figures: &mut BTreeMap<String, f64>) -> Result<()> {
        let [name, text] =
            [self.name_column, self.figure_column].map(|it| row.get(it).unwrap_or_default());
        if text.is_empty() {
            return Ok(());
        }
        let figure = with_decimal_point("figure", text, self.separator)?.parse().ok();
        let figure = figure.filter(|figure: &f64| figure.is_finite() && *figure >= 0.0);
        let figure = figure
            .with_context(|| format!("expected a number from 0 up, found {}", quoted(text)))?;
        let first = figures.insert(name.to_owned(), figure);
        ensure!(
            first.is_none_or(|first| first == figure),
            "{} has two figures; keep one",
            quoted(name)
        );
        Ok(())
    }
}

/// Columns that are lined up with spaces have empty cells between them.
fn without_padding(row: &StringRecord) -> StringRecord {
    let mut cells = StringRecord::from_iter(row.iter().filter(|cell| !cell.is_empty()));
    cells.set_position(row.position().cloned());
    cells
}

/// Returns the column that a row `above` calls `traffic`, or else the only one beside the names.
fn figure_column(
    above: &[StringRecord],
    rows: &[StringRecord],
    name_column: usize,
) -> Result<usize> {
    let filled = rows.iter().flat_map(|row| row.iter().positions(|cell| !cell.is_empty()));
    let columns = BTreeSet::from_iter(filled.filter(|&column| column != name_column));
    let &last = columns.last().context("it has names, but no figure")?;
    // A row that is wider than its header has a separator inside a cell.
    let mut headers = above.iter().rev().filter(|header| last < header.len());
    let named =
        headers.find_map(|row| row.iter().position(|it| it.eq_ignore_ascii_case("traffic")));
    named.or((columns.len() == 1).then_some(last)).context(
        "its rows have several cells beside the name; call the column of the figures `traffic`, \
         and quote a figure that holds the separator",
    )
}
