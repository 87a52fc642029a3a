//! Reads the rows and the numbers of a table, as a spreadsheet saves it.

use anyhow::{Result, ensure};
use csv::{ReaderBuilder, StringRecord, StringRecordsIntoIter, Trim};

use crate::pool::decode;

/// This comment is added as the last line. A quote that is never closed swallows it, and so is
/// found.
const SENTINEL: &str = "\n#\0";

pub struct Sheet(String);

impl Sheet {
    pub fn new(bytes: &[u8]) -> Result<Self> {
        Ok(Self(format!("{}{SENTINEL}", decode(bytes)?)))
    }

    pub fn rows(&self, separator: u8) -> StringRecordsIntoIter<&[u8]> {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(separator).has_headers(false).flexible(true).trim(Trim::All);
        builder.from_reader(self.0.as_bytes()).into_records()
    }
}

/// Tells whether a row is neither empty nor a comment.
pub fn has_content(row: &StringRecord) -> Result<bool> {
    ensure!(!row.iter().any(|cell| cell.ends_with(SENTINEL)), "a quote is never closed");
    Ok(!row.iter().all(str::is_empty) && !is_comment(&row[0]))
}

/// A cell that starts with `#` is a comment, unless it is what a spreadsheet leaves of a failed
/// formula, such as `#N/A` or `#REF!`. Such a row must not be skipped unnoticed.
fn is_comment(cell: &str) -> bool {
    let is_one_capital_word = !cell.contains(|c: char| c.is_lowercase() || c == ' ');
    let is_formula_error = is_one_capital_word
        && (cell.ends_with(['!', '?']) || cell.starts_with("#N/") || cell == "#NV");
    cell.starts_with('#') && !is_formula_error
}

pub fn line_of(row: &StringRecord) -> u64 {
    row.position().map_or(0, |position| position.line())
}

/// Rewrites a decimal comma as a point, and refuses a sign that might separate thousands. Where
/// cells are separated by semicolons, a point may do that too.
pub fn with_decimal_point(what: &str, text: &str, separator: u8) -> Result<String> {
    let signs: &[char] = if separator == b';' { &[',', '.'] } else { &[','] };
    let may_be_thousands =
        text.split_once(signs).is_some_and(|(whole, rest)| whole != "0" && rest.len() == 3);
    ensure!(
        !may_be_thousands,
        "the {what} `{text}` may have thousands or decimals; write thousands without a separator, or use another number of decimals"
    );
    Ok(text.replace(',', "."))
}
