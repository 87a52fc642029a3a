//! A value in a document, read only when it is asked for.
//!
//! No tree is built, so a body costs little more memory than its own text, numbers stay as they
//! were typed, and repeated keys can be seen.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use serde::de::{self, Deserializer, MapAccess, SeqAccess};
use serde_json::value::RawValue;
use smol_str::SmolStr;

use super::{merge_keys, yaml};
use crate::pool::{Flaw, Invalid, limits, nearest, quoted};

pub const TOO_DEEP: &str = "nested too deeply; a pool document has three levels";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Null,
    Scalar,
    List,
    Map,
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    /// Well-formed JSON without space around it.
    json: &'a str,
    depth: usize,
}

type Visit<'v, 'a> = &'v mut dyn FnMut(&str, Node<'a>) -> Result<(), Invalid>;

/// Decodes UTF-8, or UTF-16 with a byte-order mark.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Invalid> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text),
        (.., true) => Err(Flaw::Unreadable.because("the text is not UTF-8; save it as UTF-8")),
    }
}

/// Gives `read` the root of a JSON or YAML document.
pub fn with_root<T>(
    bytes: &[u8],
    read: impl FnOnce(Node) -> Result<T, Invalid>,
) -> Result<T, Invalid> {
    with_text(&decode(bytes)?, read)
}

/// A JSON or YAML document, as JSON.
pub fn to_json(bytes: &[u8]) -> Result<String, Invalid> {
    with_root(bytes, |root| Ok(root.json.to_owned()))
}

pub fn with_text<T>(
    text: &str,
    read: impl FnOnce(Node) -> Result<T, Invalid>,
) -> Result<T, Invalid> {
    let json_error = match Node::from_json(text) {
        Ok(root) => return read(root),
        Err(error) => error,
    };
    match yaml::to_json(text) {
        Ok(json) => read(Node::from_json(&json)?),
        Err(error) if error.flaw == Flaw::Unreadable && looks_like_json(text) => Err(json_error),
        Err(error) => Err(error),
    }
}

fn looks_like_json(text: &str) -> bool {
    text.trim_start().strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"'))
}

fn malformed(error: serde_json::Error) -> Invalid {
    Flaw::Unreadable.because(format_args!("not valid JSON: {error}; correct it there"))
}

impl<'a> Node<'a> {
    pub fn from_json(text: &'a str) -> Result<Self, Invalid> {
        let root: &RawValue = serde_json::from_str(text).map_err(malformed)?;
        Ok(Self { json: root.get(), depth: 0 })
    }

    pub fn shape(self) -> Shape {
        match self.json.as_bytes().first() {
            Some(b'{') => Shape::Map,
            Some(b'[') => Shape::List,
            Some(b'n') | None => Shape::Null,
            Some(_) => Shape::Scalar,
        }
    }

    /// `null`, `""`, `[]` and `{}` all mean that nothing was said.
    pub fn is_empty(self) -> bool {
        match self.shape() {
            Shape::Null => true,
            Shape::Scalar => self.text().is_ok_and(|text| text.is_empty()),
            Shape::List | Shape::Map => self.json[1..].trim_start().len() == 1,
        }
    }

    /// A string, number or boolean as it was typed, without space around it.
    pub fn text(self) -> Result<Cow<'a, str>, Invalid> {
        if self.shape() != Shape::Scalar {
            return Err(self.expected("a single value"));
        }
        if self.json.contains('\\') {
            let text: String = serde_json::from_str(self.json).map_err(malformed)?;
            return Ok(text.trim().to_owned().into());
        }
        Ok(self.json.trim_matches('"').trim().into())
    }

    /// The value, or `None` if the node is empty.
    pub fn parse<T: FromStr<Err = Invalid>>(self) -> Result<Option<T>, Invalid> {
        if self.is_empty() { Ok(None) } else { self.text()?.parse().map(Some) }
    }

    pub fn expected(self, wanted: &str) -> Invalid {
        let found = match self.shape() {
            Shape::Null => "null".to_owned(),
            Shape::Scalar => quoted(self.json.trim_matches('"')),
            Shape::List => "a list".to_owned(),
            Shape::Map => "a map".to_owned(),
        };
        Flaw::InvalidValue.because(format_args!("expected {wanted}, found {found}"))
    }

    /// Visits the items of a list.
    pub fn items(self, mut visit: impl FnMut(Self) -> Result<(), Invalid>) -> Result<(), Invalid> {
        let mut index = 0..;
        self.children(&mut |_, item| {
            let index = index.next().unwrap_or_default();
            visit(item).map_err(|error| error.at(format_args!("[{index}]")))
        })
    }

    /// Visits the entries of a map.
    pub fn entries(
        self,
        mut visit: impl FnMut(&str, Self) -> Result<(), Invalid>,
    ) -> Result<(), Invalid> {
        self.merged_entries(&mut |key, value| visit(key, value).map_err(|error| error.at(key)))
    }

    /// Visits the entries of a map whose keys are `known` fields, each once and in lower case.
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
            match seen.iter().find(|(earlier, _)| *earlier == name) {
                Some((_, first))
                    if first.json.trim_matches('"') == value.json.trim_matches('"') =>
                {
                    Ok(())
                }
                Some(_) => {
                    Err(Flaw::InvalidValue.because("given twice with different values; keep one"))
                }
                None => {
                    seen.push((name, value));
                    visit(name, value)
                }
            }
        })
    }

    /// A map's own entries, then those that YAML's `<<` brings in and the map does not have.
    fn merged_entries(self, visit: Visit<'_, 'a>) -> Result<(), Invalid> {
        let mut merges = false;
        self.children(&mut |key, value| {
            merges |= key == "<<";
            if key == "<<" { Ok(()) } else { visit(key, value) }
        })?;
        if !merges {
            return Ok(());
        }
        for (key, value) in merge_keys::merged_into(self.json, self.depth)? {
            visit(&key, Self { json: value.get(), depth: self.depth + 1 })?;
        }
        Ok(())
    }

    pub fn children(self, visit: Visit<'_, 'a>) -> Result<(), Invalid> {
        if self.depth == limits::NESTING {
            return Err(Flaw::LimitExceeded.because(TOO_DEEP));
        }
        let mut refusal = None;
        let mut visit = |key: &str, value: &'a RawValue| {
            refusal = visit(key.trim(), Self { json: value.get(), depth: self.depth + 1 }).err();
            refusal.is_none()
        };
        let walked =
            serde_json::Deserializer::from_str(self.json).deserialize_any(Walk(&mut visit));
        refusal.map_or(walked.map_err(malformed), Err)
    }
}

fn unknown_field(key: &str, known: &[&str]) -> Invalid {
    let cure = match nearest(key, known) {
        Some(name) => format!("did you mean `{name}`?"),
        None if known.is_empty() => "nothing can be set here".to_owned(),
        None => format!("the fields here are: {}", known.join(", ")),
    };
    Flaw::UnknownField.because(format_args!("unknown field; {cure}"))
}

/// Hands each child of a list or map to a function, for as long as that returns true.
struct Walk<F>(F);

impl<'de, F: FnMut(&str, &'de RawValue) -> bool> de::Visitor<'de> for Walk<F> {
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
