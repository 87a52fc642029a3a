//! An [`Invalid`] says why a document is refused. The functions here help to word such a message.

use std::fmt::{self, Display};

use super::limits::ID_BYTES;

/// A flaw is the kind of fault in a document. It decides the error code that the API answers with.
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
    /// Makes an error of this kind. Its `detail` should give the cause and then the cure.
    pub fn because(self, detail: impl Display) -> Invalid {
        Invalid { flaw: self, field: String::new(), detail: detail.to_string() }
    }
}

/// This error refuses a document or a name. Its message gives the field, the cause and the cure.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invalid {
    pub(crate) flaw: Flaw,
    field: String,
    detail: String,
}

impl Invalid {
    /// Returns the path of the field at fault, such as `consumers.tsdb-1.weight`.
    pub fn field(&self) -> Option<&str> {
        (!self.field.is_empty()).then_some(&self.field)
    }

    /// Puts `parent` in front of the path, as the error travels up from a value to the root.
    pub(crate) fn at(mut self, parent: impl Display) -> Self {
        let is_index = self.field.starts_with('[');
        let separator = if self.field.is_empty() || is_index { "" } else { "." };
        // The parent may be a key that nobody has checked, so it is cut to the length of an id.
        self.field = format!("{parent:.ID_BYTES$}{separator}{}", self.field);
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

/// Shortens and escapes unchecked text, and puts it in backticks, so that a message can show it.
pub fn quoted(text: &str) -> String {
    const SHOWN_BYTES: usize = 80;
    let start = &text[..text.floor_char_boundary(SHOWN_BYTES)];
    let rest = if start.len() < text.len() { "…" } else { "" };
    format!("`{}{rest}`", start.escape_debug())
}

/// Returns the known word that was most likely meant by `typed`, if any is close to it.
pub fn nearest<'a>(typed: &str, known: &[&'a str]) -> Option<&'a str> {
    const MIN_SIMILARITY: f64 = 0.7;
    let typed = format!("{typed:.32}").to_lowercase();
    let similarity = |word: &str| strsim::jaro_winkler(word, &typed);
    known
        .iter()
        .copied()
        .max_by(|a, b| similarity(a).total_cmp(&similarity(b)))
        .filter(|word| similarity(word) > MIN_SIMILARITY)
}
