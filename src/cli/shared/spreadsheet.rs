//! Reads the rows and the numbers of a table, as a spreadsheet saves it.

use anyhow::{Result, ensure};
use csv::{Position, ReaderBuilder, StringRecord};
use itertools::Itertools;

use super::pool_file::decode_lines;

/// This comment is added as the last line. A quote that is never closed swallows it, and so is
/// found.
const SENTINEL: &str = "\n#\0";

pub struct Sheet(String);

impl Sheet {
    pub fn new(bytes: &[u8]) -> Result<Self> {
        // The reader counts lines by LF alone.
        Ok(Self(decode_lines(bytes)? + SENTINEL))
    }

    pub fn rows(&self, separator: u8) -> impl Iterator<Item = csv::Result<StringRecord>> {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(separator).has_headers(false).flexible(true);
        let rows = builder.from_reader(self.0.as_bytes()).into_records();
        rows.map_ok(move |row| {
            let mut cells = StringRecord::from_iter(row.iter().map(|it| trimmed(it, separator)));
            cells.set_position(row.position().map(|position| self.past_empty_lines(position)));
            cells
        })
    }

    /// The reader places a row at the first of the empty lines before it.
    fn past_empty_lines(&self, position: &Position) -> Position {
        let rest = self.0.as_bytes().get(position.byte() as usize..).unwrap_or_default();
        let empty_lines = rest.iter().take_while(|&&byte| byte == b'\n').count();
        position.clone().set_line(position.line() + empty_lines as u64).clone()
    }
}

/// Tells whether a quoted cell may hold what was meant as further rows.
pub fn may_hold_rows(cell: &str, separator: u8) -> bool {
    cell.contains('\n') && cell.contains(char::from(separator))
}

/// A cell that may hold rows keeps the line breaks that show it.
fn trimmed(cell: &str, separator: u8) -> &str {
    if may_hold_rows(cell, separator) { cell } else { cell.trim() }
}

/// Tells whether a row has content. A remark such as `# spare hosts` is none, but a row that only
/// [starts with `#`](starts_with_hash) may be.
pub fn has_content(row: &StringRecord) -> Result<bool> {
    ensure!(!row.iter().any(|cell| cell.ends_with(SENTINEL)), "a quote is never closed");
    let first = row.get(0).unwrap_or_default();
    let is_remark = starts_with_hash(row) && !first[1..].starts_with(char::is_alphanumeric);
    Ok(row.iter().skip(1).any(|cell| !cell.is_empty()) || !(first.is_empty() || is_remark))
}

/// Tells whether a row starts as a comment does. One that starts with an error value does not.
pub fn starts_with_hash(row: &StringRecord) -> bool {
    row.get(0).is_some_and(|first| first.starts_with('#') && !is_error_value(first))
}

/// Tells whether a row's first cell is like `#4711`, and so may be a value as well as a comment.
pub fn starts_with_tag(row: &StringRecord) -> bool {
    starts_with_hash(row) && row[0][1..].starts_with(char::is_alphanumeric)
}

/// Tells whether a cell is what a spreadsheet leaves of a failed formula, in any language.
pub fn is_error_value(cell: &str) -> bool {
    match (cell.strip_prefix('#'), cell.split_once(':')) {
        (Some(name), _) => is_name_of_error(name),
        (None, Some((word, code))) => is_libreoffice_error(word.trim_end(), code),
        (None, None) => false,
    }
}

/// The names are words in capitals, such as `N/A`, `Н/Д` and `REF!`. Only `DIV/0!` has a digit.
fn is_name_of_error(name: &str) -> bool {
    let word = name.trim_end_matches("/0!");
    word.chars().filter(|c| c.is_alphabetic()).count() >= 2
        && !word.contains(|c: char| c.is_lowercase() || c.is_whitespace() || c.is_ascii_digit())
}

/// `Err:502` has the shape of a host and a port, so only the known words count.
fn is_libreoffice_error(word: &str, code: &str) -> bool {
    const WORDS: [&str; 11] = [
        "Err",
        "Error",
        "Erro",
        "Fehler",
        "Fel",
        "Fout",
        "Błąd",
        "Chyba",
        "Hiba",
        "Virhe",
        "Ошибка",
    ];
    WORDS.contains(&word) && code.trim_start().parse().is_ok_and(|code: u16| code / 100 == 5)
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
