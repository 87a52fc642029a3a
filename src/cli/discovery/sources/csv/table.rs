//! Finds a sheet's separator, its header and its rows. Whatever it passes over, it names.

use std::cmp::Reverse;

use anyhow::{Context, Error, Result, anyhow, ensure};
use csv::StringRecord;
use itertools::Itertools;

use super::super::reading::Reading;
use super::doubts::likely_options;
use crate::cli::shared::spreadsheet::{
    Sheet, has_content, line_of, may_hold_rows, starts_with_hash, starts_with_tag,
};
use crate::pool::{Cases, Id, quoted};

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];

pub struct Table {
    pub header: StringRecord,
    pub id_column: usize,
    pub separator: u8,
    pub rows: Vec<StringRecord>,
}

/// The lines that were not plainly rows, by what was made of them.
#[derive(Default)]
struct OddLines {
    titles: Cases,
    comments: Cases,
    tagged_rows: Cases,
    rows_in_quotes: Cases,
}

impl Table {
    /// The separator is the one that gives the earliest row with the `id_title`, and among those the
    /// widest.
    pub fn find(sheet: &Sheet, id_title: &str, reading: &mut Reading) -> Result<Self> {
        let candidates = SEPARATORS.into_iter().filter_map(|separator| {
            sheet.rows(separator).flatten().find_map(|header| {
                let id_column = header.iter().position(|title| is_same_title(title, id_title))?;
                Some(Self { header, id_column, separator, rows: Vec::new() })
            })
        });
        let table = candidates.min_by_key(|it| (line_of(&it.header), Reverse(it.header.len())));
        let mut table = table.ok_or_else(|| no_header(sheet, id_title))?;
        let mut odd = OddLines::default();
        for row in sheet.rows(table.separator) {
            let row = row?;
            if table.is_row(&row, &mut odd).with_context(|| format!("line {}", line_of(&row)))? {
                table.rows.push(row);
            }
        }
        reading.note("what stands above the header is taken for a title", odd.titles);
        reading.note("what starts with # is taken for a comment", odd.comments);
        reading.note("what has # only before another column than the id is a row", odd.tagged_rows);
        reading.note("a quoted cell runs on over what may be rows", odd.rows_in_quotes);
        Ok(table)
    }

    fn is_row(&self, row: &StringRecord, odd: &mut OddLines) -> Result<bool> {
        if !has_content(row)? || *row == self.header {
            return Ok(false);
        }
        let line = format!("line {}", line_of(row));
        self.check_quotes(row, &line, odd)?;
        if line_of(row) < line_of(&self.header) {
            ensure!(
                starts_with_hash(row) || !self.is_full_row(row),
                "this is like a row, but stands above the header; move it, or start it with `# `"
            );
            // Excel reads the separator from such a line.
            if !row[0].starts_with("sep=") {
                odd.titles.add(line);
            }
            return Ok(false);
        }
        if starts_with_hash(row) {
            // No id starts with `#`, but another first cell may, such as a ticket's number.
            let has_more_cells = filled_cells(row) > 1;
            if !(starts_with_tag(row) && self.id_column > 0 && has_more_cells) {
                odd.comments.add(line);
                return Ok(false);
            }
            odd.tagged_rows.add(line);
        }
        ensure!(
            row.iter().skip(self.header.len()).all(str::is_empty),
            "it has more cells than the header; quote a cell that holds the separator"
        );
        Ok(true)
    }

    /// A sheet that was sorted together with its header has such rows above that.
    fn is_full_row(&self, row: &StringRecord) -> bool {
        let has_id = row.get(self.id_column).is_some_and(|id| id.parse::<Id>().is_ok());
        has_id && filled_cells(row) > 1 && filled_cells(row) == filled_cells(&self.header)
    }

    /// One stray quote opens a cell, and the next, rows later, closes it. But a note may have several
    /// lines too, so this is refused only if the lines are shaped like rows, or start as a comment.
    fn check_quotes(&self, row: &StringRecord, line: &str, odd: &mut OddLines) -> Result<()> {
        let separator = char::from(self.separator);
        if !row.iter().any(|cell| may_hold_rows(cell, self.separator)) {
            return Ok(());
        }
        let unquoted = row.iter().join(&separator.to_string());
        let widths = unquoted.lines().filter_map(|line| {
            let cells = Vec::from_iter(line.split(separator));
            cells.get(self.id_column)?.trim().parse::<Id>().ok().map(|_| cells.len())
        });
        let has_twin_rows = widths.tuple_windows().any(|(one, next)| one == next && one > 1);
        ensure!(
            !has_twin_rows && !starts_with_hash(row),
            "a quoted cell runs on over other rows; remove the stray quote, or the cell's line break"
        );
        odd.rows_in_quotes.add(line);
        Ok(())
    }

    /// Returns the column with this title, if there is one.
    pub fn column(&self, title: &str) -> Result<Option<usize>> {
        let column = self.header.iter().positions(|it| is_same_title(it, title)).at_most_one();
        column.map_err(|_| anyhow!("two columns are called {}", quoted(title)))
    }

    /// Returns the cells of a column that are not empty.
    pub fn values(&self, column: usize) -> impl Iterator<Item = &str> {
        self.rows.iter().filter_map(move |row| row.get(column)).filter(|cell| !cell.is_empty())
    }

    /// Returns a column's title, as a message shows it.
    pub fn title(&self, column: usize) -> String {
        match &self.header[column] {
            "" => format!("number {}", column + 1),
            title => quoted(title),
        }
    }
}

pub fn titles(header: &StringRecord) -> String {
    header.iter().filter(|title| !title.is_empty()).map(quoted).join(", ")
}

fn is_same_title(one: &str, other: &str) -> bool {
    one.chars().flat_map(char::to_lowercase).eq(other.chars().flat_map(char::to_lowercase))
}

fn filled_cells(row: &StringRecord) -> usize {
    row.iter().filter(|cell| !cell.is_empty()).count()
}

/// Explains a sheet without the id's column, by the widest of its first rows.
fn no_header(sheet: &Sheet, id_title: &str) -> Error {
    const FIRST_ROWS: usize = 20;
    let rows = SEPARATORS.into_iter().flat_map(|it| sheet.rows(it).flatten().take(FIRST_ROWS));
    let rows = rows.filter(|row| has_content(row).unwrap_or(false));
    let Some(header) = rows.min_by_key(|row| Reverse(filled_cells(row))) else {
        return anyhow!("it is empty, which is never taken as the truth");
    };
    anyhow!(
        "no row names a column {}; its columns are {}. Name them after the file, as in `{}`",
        quoted(id_title),
        titles(&header),
        likely_options(&header)
    )
}
