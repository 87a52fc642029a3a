//! A warning tells a user something about a document or a plan that was accepted all the same.
//!
//! The doc comments of [`Warning`] are also its descriptions in the OpenAPI document.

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

/// This collector counts the cases of one problem but keeps only the first few, so that a million
/// of them still make a short warning.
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

    /// Returns a phrase such as `a, b, c, d, e and 7 more`, or `None` if there is no case.
    pub fn in_words(&self) -> Option<String> {
        if self.count == 0 {
            return None;
        }
        let named = self.first.join(", ");
        match self.count - self.first.len() {
            0 => Some(named),
            more => Some(format!("{named} and {more} more")),
        }
    }

    /// Returns a warning that says `what` and then names the cases, or `None` if there is no case.
    pub fn warning(self, code: &str, what: &str) -> Option<Warning> {
        Some(Warning::new(code, format_args!("{what}: {}", self.in_words()?)))
    }

    /// Makes a case of each name, and puts it in backticks.
    pub fn of_names(names: impl IntoIterator<Item: Display>) -> Self {
        let mut cases = Self::default();
        names.into_iter().for_each(|name| cases.add(format_args!("`{name}`")));
        cases
    }
}

/// Returns a count with its noun, such as `1 list` or `2 lists`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
