//! Writes results to standard output, and messages to standard error.

use std::collections::HashSet;
use std::fmt;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use comfy_table::{Table, presets::NOTHING};

use crate::pool::Warning;

pub const GREEN: Style = AnsiColor::Green.on_default();
pub const RED: Style = AnsiColor::Red.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();

/// Writes bytes to standard output exactly as they are.
pub fn print(bytes: &[u8]) -> Result<()> {
    let mut output = io::stdout().lock();
    output.write_all(bytes)?;
    Ok(output.flush()?)
}

/// Returns true if printing failed because the reader of standard output has left.
pub fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Writes text to standard output, and drops its colours unless that is a terminal.
pub fn print_styled(text: &str) -> Result<()> {
    Ok(anstream::stdout().write_all(text.as_bytes())?)
}

pub fn error(message: impl fmt::Display) {
    log(RED, "error", message);
}

pub fn warning(message: impl fmt::Display) {
    log(YELLOW, "warning", message);
}

pub fn note(message: impl fmt::Display) {
    log(Style::new(), "note", message);
}

pub fn warnings(warnings: &[Warning]) {
    for Warning { code, detail } in warnings {
        warning(format_args!("{detail} ({code})"));
    }
}

fn log(style: Style, label: &str, message: impl fmt::Display) {
    // With standard error closed there is nobody left to tell.
    let _ =
        writeln!(anstream::stderr(), "{style}{label}:{style:#} {}", one_line(&message.to_string()));
}

/// Replaces control characters with spaces, so that text from elsewhere cannot steer a terminal.
pub fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

pub fn table(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_preset(NOTHING).set_header(header).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt() + "\n"
}

/// Keeps a loop that retries from repeating its warnings for as long as the trouble lasts.
#[derive(Default)]
pub struct WarnOnce {
    reported_kinds: HashSet<String>,
}

impl WarnOnce {
    /// Prints a warning, unless one of this `kind` has been printed since the last recovery.
    pub fn warn(&mut self, kind: &str, message: impl fmt::Display) {
        if self.reported_kinds.insert(kind.to_owned()) {
            warning(message);
        }
    }

    /// Notes that the trouble is over, if there was any.
    pub fn recover(&mut self, message: &str) {
        if !self.reported_kinds.is_empty() {
            self.reported_kinds.clear();
            note(message);
        }
    }
}
