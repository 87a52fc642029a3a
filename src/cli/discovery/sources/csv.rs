//! Reads a table with a header, as a spreadsheet saves it.

use std::cmp::Reverse;

use anyhow::{Context, Result, bail, ensure};
use csv::{ReaderBuilder, StringRecord, Trim};

use super::member::Discovered;
use crate::pool::decode;

const FIELDS: [&str; 4] = ["id", "address", "weight", "zone"];
/// This comment is added as the last line. A quote that is never closed swallows it, and so is
/// found.
const SENTINEL: &str = "\n#\0";

pub fn read(bytes: &[u8]) -> Result<Vec<Discovered>> {
    let text = format!("{}{SENTINEL}", decode(bytes)?);
    let is_header = |row: &StringRecord| row.iter().any(|cell| cell.eq_ignore_ascii_case("id"));
    // The separator is the one that gives the earliest header, and among those the widest.
    // Whatever stands above the header is a title.
    let tables = [b',', b';', b'\t', b'|'].into_iter().filter_map(|separator| {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(separator).has_headers(false).flexible(true).trim(Trim::All);
        let mut rows = builder.from_reader(text.as_bytes()).into_records();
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

/// A cell that starts with `#` is a comment, unless it is what a spreadsheet leaves of a failed
/// formula, such as `#N/A` or `#REF!`. Skipping such a row would remove a member.
fn is_comment(cell: &str) -> bool {
    let is_one_capital_word = !cell.contains(|c: char| c.is_lowercase() || c == ' ');
    let is_formula_error = is_one_capital_word
        && (cell.ends_with(['!', '?']) || cell.starts_with("#N/") || cell == "#NV");
    cell.starts_with('#') && !is_formula_error
}

fn line_of(row: &StringRecord) -> u64 {
    row.position().map_or(0, |position| position.line())
}

struct Layout {
    header: StringRecord,
    /// Each of [`FIELDS`] is in this column, if the table has it.
    columns: [Option<usize>; 4],
    /// Where cells are separated by semicolons, a point may separate thousands.
    point_is_decimal: bool,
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
        Ok(Self { header, columns, point_is_decimal: separator != b';' })
    }

    /// Returns the member in a row, or `None` for an empty row, a comment, or a repeat of the
    /// header.
    fn member(&self, row: &StringRecord) -> Result<Option<Discovered>> {
        let is_blank = row.iter().all(str::is_empty);
        ensure!(!row.iter().any(|cell| cell.ends_with(SENTINEL)), "a quote is never closed");
        if is_blank || is_comment(&row[0]) || *row == self.header {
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
        let weight = weight.map(|weight| self.with_decimal_point(weight)).transpose()?;
        for (field, text) in FIELDS[1..].iter().zip([address, weight.as_deref(), zone]) {
            if let Some(text) = text {
                member.set(field, text)?;
            }
        }
        Ok(Some(member))
    }

    /// Rewrites a decimal comma as a point, and refuses a sign that might separate thousands.
    fn with_decimal_point(&self, text: &str) -> Result<String> {
        let signs: &[char] = if self.point_is_decimal { &[','] } else { &[',', '.'] };
        let may_be_thousands =
            text.split_once(signs).is_some_and(|(whole, rest)| whole != "0" && rest.len() == 3);
        ensure!(
            !may_be_thousands,
            "the weight `{text}` may have thousands or decimals; leave the sign out, or use another number of decimals"
        );
        Ok(text.replace(',', "."))
    }
}
