//! Reads a table with a header, as a spreadsheet saves it.

use std::cmp::Reverse;

use anyhow::{Context, Result, bail, ensure};
use csv::StringRecord;

use super::member::Discovered;
use crate::cli::shared::spreadsheet::{Sheet, has_content, line_of, with_decimal_point};

const FIELDS: [&str; 4] = ["id", "address", "weight", "zone"];

pub fn read(bytes: &[u8]) -> Result<Vec<Discovered>> {
    let sheet = Sheet::new(bytes)?;
    let is_header = |row: &StringRecord| row.iter().any(|cell| cell.eq_ignore_ascii_case("id"));
    // The separator is the one that gives the earliest header, and among those the widest.
    // Whatever stands above the header is a title.
    let tables = [b',', b';', b'\t', b'|'].into_iter().filter_map(|separator| {
        let mut rows = sheet.rows(separator);
        let header = rows.by_ref().flatten().find(is_header)?;
        Some((header, rows, separator))
    });
    let table = tables.min_by_key(|(header, ..)| (line_of(header), Reverse(header.len())));
    let (header, rows, separator) = table
        .context("no row names a column `id`; the others may be `address`, `weight` and `zone`")?;
    let layout = Layout::new(header, separator)?;
    let mut found = Vec::new();
    for row in rows {
        let row = row?;
        found.extend(layout.member(&row).with_context(|| format!("line {}", line_of(&row)))?);
    }
    Ok(found)
}

struct Layout {
    header: StringRecord,
    /// Each of [`FIELDS`] is in this column, if the table has it.
    columns: [Option<usize>; 4],
    separator: u8,
}

impl Layout {
    fn new(header: StringRecord, separator: u8) -> Result<Self> {
        let mut columns = [None; 4];
        for (column, title) in header.iter().map(str::to_lowercase).enumerate() {
            let is_misspelt =
                |field: &&str| title.len() > 3 && strsim::osa_distance(field, &title) == 1;
            if let Some(field) = FIELDS.iter().position(|&field| field == title) {
                ensure!(
                    columns[field].replace(column).is_none(),
                    "two columns are called `{title}`"
                );
            } else if let Some(field) = FIELDS.into_iter().find(is_misspelt)
                && !header.iter().any(|other| other.eq_ignore_ascii_case(field))
            {
                bail!("a column is called `{title}`; call it `{field}`, or something less like it");
            }
        }
        Ok(Self { header, columns, separator })
    }

    /// Returns the member in a row, or `None` for an empty row, a comment, or a repeat of the
    /// header.
    fn member(&self, row: &StringRecord) -> Result<Option<Discovered>> {
        if !has_content(row)? || *row == self.header {
            return Ok(None);
        }
        ensure!(
            row.iter().skip(self.header.len()).all(str::is_empty),
            "it has more cells than the header; quote a cell that holds the separator"
        );
        let [id, address, weight, zone] =
            self.columns.map(|column| column.map(|column| row.get(column).unwrap_or_default()));
        let id = id.unwrap_or_default();
        ensure!(
            !["total", "sum"].contains(&&*id.to_lowercase()),
            "`{id}` seems to be a sum; remove that row"
        );
        let mut member = Discovered::new(id.parse()?);
        let weight = weight
            .map(|weight| with_decimal_point("weight", weight, self.separator))
            .transpose()?;
        for (field, text) in FIELDS[1..].iter().zip([address, weight.as_deref(), zone]) {
            if let Some(text) = text {
                member.set(field, text)?;
            }
        }
        Ok(Some(member))
    }
}
