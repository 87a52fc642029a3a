//! A node is a value in a document, which is parsed only when it is asked for.
//!
//! No tree is built, so a body costs little more memory than its own text, numbers stay as they
//! were typed, and repeated keys can be seen.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use serde::de::{self, Deserializer, MapAccess, SeqAccess};
use serde_json::value::RawValue;
use smol_str::SmolStr;

use super::merge_keys::{self, MERGE_KEY};
use crate::pool::error::{Flaw, Invalid, nearest, quoted};
use crate::pool::limits::{self, TOO_DEEP};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Null,
    Scalar,
    List,
    Map,
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    /// This text is always well-formed JSON, with no space around it.
    json: &'a str,
    depth: usize,
}

type Visit<'v, 'a> = &'v mut dyn FnMut(&str, Node<'a>) -> Result<(), Invalid>;

impl<'a> Node<'a> {
    pub fn from_json(text: &'a str) -> Result<Self, Invalid> {
        let root: &RawValue = serde_json::from_str(text).map_err(malformed)?;
        Ok(Self { json: root.get(), depth: 0 })
    }

    pub fn as_json(self) -> &'a str {
        self.json
    }

    pub fn shape(self) -> Shape {
        match self.json.as_bytes().first() {
            Some(b'{') => Shape::Map,
            Some(b'[') => Shape::List,
            Some(b'n') | None => Shape::Null,
            Some(_) => Shape::Scalar,
        }
    }

    /// Returns whether the node is `null`, `""`, `[]` or `{}`, which all mean that nothing was
    /// said.
    pub fn is_empty(self) -> bool {
        match self.shape() {
            Shape::Null => true,
            Shape::Scalar => self.text().is_ok_and(|text| text.is_empty()),
            Shape::List | Shape::Map => matches!(self.json[1..].trim_start(), "]" | "}"),
        }
    }

    /// Returns a string, a number or a boolean as it was typed, without space around it.
    pub fn text(self) -> Result<Cow<'a, str>, Invalid> {
        if self.shape() != Shape::Scalar {
            return Err(self.expected("a single value"));
        }
        if self.json.contains('\\') {
            let text: String = serde_json::from_str(self.json).map_err(malformed)?;
            return Ok(text.trim().to_owned().into());
        }
        Ok(self.unquoted().trim().into())
    }

    /// Returns the JSON without a string's quotes, so that `3` and `"3"` are alike.
    fn unquoted(self) -> &'a str {
        self.json.trim_matches('"')
    }

    /// Parses the node's text, or returns `None` if the node is empty.
    pub fn parse<T: FromStr<Err = Invalid>>(self) -> Result<Option<T>, Invalid> {
        if self.is_empty() { Ok(None) } else { self.text()?.parse().map(Some) }
    }

    /// Reads a boolean in any of YAML's spellings. The error says what is `wanted` instead.
    pub fn boolean(self, wanted: &str) -> Result<bool, Invalid> {
        match self.text()?.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => Ok(true),
            "false" | "no" | "off" => Ok(false),
            _ => Err(self.expected(wanted)),
        }
    }

    /// Returns the error for finding this node where `wanted` belongs.
    pub fn expected(self, wanted: &str) -> Invalid {
        let found = match self.shape() {
            Shape::Null => "null".to_owned(),
            Shape::Scalar => quoted(self.unquoted()),
            Shape::List => "a list".to_owned(),
            Shape::Map => "a map".to_owned(),
        };
        Flaw::InvalidValue.because(format_args!("expected {wanted}, found {found}"))
    }

    /// Visits the items of a list. An error gets the item's index in its path.
    pub fn items(self, mut visit: impl FnMut(Self) -> Result<(), Invalid>) -> Result<(), Invalid> {
        let mut index = 0;
        self.children(&mut |_, item| {
            visit(item).map_err(|error| error.at(format_args!("[{index}]")))?;
            index += 1;
            Ok(())
        })
    }

    /// Visits the entries of a map. An error gets the entry's key in its path.
    pub fn entries(
        self,
        mut visit: impl FnMut(&str, Self) -> Result<(), Invalid>,
    ) -> Result<(), Invalid> {
        self.merged_entries(&mut |key, value| visit(key, value).map_err(|error| error.at(key)))
    }

    /// Visits the entries of a map whose keys must be `known` fields, in any letter case.
    ///
    /// `visit` gets each field once, spelt as in `known`. A field may be repeated only with the
    /// same value. An empty node of any shape counts as a map without entries.
    pub fn fields(
        self,
        known: &[&'static str],
        mut visit: impl FnMut(&'static str, Self) -> Result<(), Invalid>,
    ) -> Result<(), Invalid> {
        if self.is_empty() {
            return Ok(());
        }
        if self.shape() != Shape::Map {
            return Err(self.expected(&format!("a map with the fields {}", known.join(", "))));
        }
        let mut seen: Vec<(&str, Self)> = Vec::new();
        self.entries(|key, value| {
            let name = known.iter().find(|name| name.eq_ignore_ascii_case(key));
            let name = *name.ok_or_else(|| unknown_field(key, known))?;
            let Some((_, first)) = seen.iter().find(|(earlier, _)| *earlier == name) else {
                seen.push((name, value));
                return visit(name, value);
            };
            if first.unquoted() != value.unquoted() {
                let detail = "given twice with different values; keep one";
                return Err(Flaw::InvalidValue.because(detail));
            }
            Ok(())
        })
    }

    /// Visits a map's own entries, and then those that YAML's `<<` adds to it.
    fn merged_entries(self, visit: Visit<'_, 'a>) -> Result<(), Invalid> {
        let mut has_merge_key = false;
        self.children(&mut |key, value| {
            if key == MERGE_KEY {
                has_merge_key = true;
                return Ok(());
            }
            visit(key, value)
        })?;
        if has_merge_key {
            for (key, value) in merge_keys::inherited_entries(self.json, self.depth)? {
                visit(&key, self.child(value))?;
            }
        }
        Ok(())
    }

    /// Visits the children of a list or a map as they are written, with no `<<` resolved. A list's
    /// items come with an empty key.
    pub fn children(self, visit: Visit<'_, 'a>) -> Result<(), Invalid> {
        if self.depth == limits::NESTING {
            return Err(Flaw::LimitExceeded.because(TOO_DEEP));
        }
        // An `Invalid` cannot travel through serde, so it is kept here. It wins over the error that
        // serde reports for a walk that stops early.
        let mut refusal = None;
        let visitor = ChildVisitor(|key: &str, value: &'a RawValue| {
            refusal = visit(key.trim(), self.child(value)).err();
            refusal.is_none()
        });
        let walked = serde_json::Deserializer::from_str(self.json).deserialize_any(visitor);
        match refusal {
            Some(refusal) => Err(refusal),
            None => walked.map_err(malformed),
        }
    }

    fn child(self, value: &'a RawValue) -> Self {
        Self { json: value.get(), depth: self.depth + 1 }
    }
}

fn malformed(error: serde_json::Error) -> Invalid {
    Flaw::Unreadable.because(format_args!("not valid JSON: {error}; correct it there"))
}

fn unknown_field(key: &str, known: &[&str]) -> Invalid {
    let hint = match nearest(key, known) {
        Some(name) => format!("did you mean `{name}`?"),
        None if known.is_empty() => "nothing can be set here".to_owned(),
        None => format!("the fields here are: {}", known.join(", ")),
    };
    Flaw::UnknownField.because(format_args!("unknown field; {hint}"))
}

/// This visitor hands each child of a list or a map to a function, until that returns false.
struct ChildVisitor<F>(F);

impl<'de, F: FnMut(&str, &'de RawValue) -> bool> de::Visitor<'de> for ChildVisitor<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list or a map")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<(), A::Error> {
        while list.next_element()?.is_some_and(|item| self.0("", item)) {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        while map.next_entry::<SmolStr, _>()?.is_some_and(|(key, value)| self.0(&key, value)) {}
        Ok(())
    }
}
