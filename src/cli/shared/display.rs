//! The flags that say how much of an answer to show, and in which form.

use std::fmt;

use clap::Args;
use itertools::Itertools;

#[derive(Args)]
pub struct DisplayOptions {
    /// Print the server's answer, for scripts
    #[arg(long)]
    pub json: bool,
    /// Show every row, not only the first 25 of each kind
    #[arg(long)]
    all: bool,
}

impl DisplayOptions {
    /// Returns the most rows of one kind to show.
    pub fn rows(&self) -> usize {
        if self.all { usize::MAX } else { 25 }
    }

    /// Returns the value of the parameter `lists` that asks for just the lists that will be shown.
    /// With `--json` there is none, so that a script gets the server's usual answer.
    pub fn lists_parameter(&self) -> Option<String> {
        if self.json {
            return None;
        }
        Some(if self.all { "changed".to_owned() } else { self.rows().to_string() })
    }

    /// Joins as many names as may be shown, and counts the rest.
    pub fn names(&self, names: &[impl fmt::Display]) -> String {
        let shown = names.iter().take(self.rows()).join(", ");
        match names.len().saturating_sub(self.rows()) {
            0 => shown,
            hidden => format!("{shown} and {hidden} more; --all shows them"),
        }
    }
}
