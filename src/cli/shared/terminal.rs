//! Output for people. Colour is dropped unless it goes to a terminal.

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

pub fn table(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_preset(NOTHING).set_header(header).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt() + "\n"
}

/// Says each kind of trouble once, for as long as it lasts.
#[derive(Default)]
pub struct Complaints(Vec<String>);

impl Complaints {
    pub fn say(&mut self, kind: &str, message: impl fmt::Display) {
        if !self.0.iter().any(|said| said == kind) {
            self.0.push(kind.to_owned());
            warning(message);
        }
    }

    pub fn end(&mut self, message: &str) {
        if !std::mem::take(&mut self.0).is_empty() {
            note(message);
        }
    }
}
