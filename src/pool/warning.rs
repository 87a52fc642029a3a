//! What a user should know about a document or a plan that was accepted.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

/// Something that did not stop a plan, but that its author may not have meant.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Warning {
    /// A stable word for the kind of warning, such as `zone_capped`.
    pub code: String,
    /// What happened, and what to do about it.
    pub detail: String,
}

impl Warning {
    pub(crate) fn new(code: &str, detail: impl Display) -> Self {
        Self { code: code.to_owned(), detail: detail.to_string() }
    }
}

/// Counts cases and keeps the first few, so that a million of them make one short warning.
#[derive(Default)]
pub struct Cases {
    count: usize,
    first: Vec<String>,
}

impl Cases {
    const KEPT: usize = 5;

    pub fn add(&mut self, case: impl Display) {
        self.count += 1;
        if self.first.len() < Self::KEPT {
            self.first.push(case.to_string());
        }
    }

    /// Such as `a, b, c, d, e and 7 more`; `None` if there is no case.
    pub fn in_words(&self) -> Option<String> {
        let rest = match self.count - self.first.len() {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        (self.count > 0).then(|| self.first.join(", ") + &rest)
    }

    pub fn warning(self, code: &str, what: &str) -> Option<Warning> {
        Some(Warning::new(code, format_args!("{what}: {}", self.in_words()?)))
    }

    /// Each in backticks.
    pub fn of_names(names: impl IntoIterator<Item: Display>) -> Self {
        let mut cases = Self::default();
        names.into_iter().for_each(|name| cases.add(format_args!("`{name}`")));
        cases
    }
}

/// Such as `1 list` or `2 lists`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
