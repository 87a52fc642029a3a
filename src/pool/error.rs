//! Why a document is refused.

use std::fmt::{self, Display};

/// The kind of fault in a document.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    Unreadable,
    UnknownField,
    InvalidValue,
    ConflictingMembers,
    TooFewConsumers,
    LimitExceeded,
}

impl Flaw {
    pub fn because(self, detail: impl Display) -> Invalid {
        Invalid { flaw: self, field: String::new(), detail: detail.to_string() }
    }
}

/// A refused document or name. Its message gives the field, the cause and the cure.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invalid {
    pub(crate) flaw: Flaw,
    field: String,
    detail: String,
}

impl Invalid {
    /// The path of the field at fault, such as `consumers.tsdb-1.weight`.
    pub fn field(&self) -> Option<&str> {
        (!self.field.is_empty()).then_some(&self.field)
    }

    /// Puts `parent` in front of the path, as the error travels up from a value to the root.
    pub(crate) fn at(mut self, parent: impl Display) -> Self {
        let joint = if self.field.is_empty() || self.field.starts_with('[') { "" } else { "." };
        self.field = format!("{parent:.253}{joint}{}", self.field);
        self
    }
}

impl Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.field() {
            Some(field) => write!(f, "{}: {}", field.escape_debug(), self.detail),
            None => f.write_str(&self.detail),
        }
    }
}

impl std::error::Error for Invalid {}

/// Unchecked text, made safe and short enough for a message.
pub fn quoted(text: &str) -> String {
    const SHOWN: usize = 80;
    let start = &text[..text.floor_char_boundary(SHOWN)];
    let rest = if start.len() < text.len() { "…" } else { "" };
    format!("`{}{rest}`", start.escape_debug())
}

/// The known word that was most likely meant, if any is close.
pub fn nearest<'a>(typed: &str, known: &[&'a str]) -> Option<&'a str> {
    let typed = format!("{typed:.32}").to_lowercase();
    let likeness = |word: &str| strsim::jaro_winkler(word, &typed);
    known
        .iter()
        .copied()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
        .filter(|word| likeness(word) > 0.7)
}
