//! YAML, rewritten as JSON so that one reader serves both.
//!
//! Every scalar but null becomes a string. That keeps `no` and `010` as they were typed.

use std::ops::Range;

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, Span};
use hashbrown::HashMap;

use super::node::TOO_DEEP;
use crate::pool::ranges::Pattern;
use crate::pool::{Flaw, Invalid, limits, quoted};

/// Aliases may copy this many times the size of the file.
const ALIAS_GROWTH: usize = 16;
const SMALL_FILE_BYTES: usize = 64 << 10;
const ANCHORS: usize = limits::PRODUCERS + limits::CONSUMERS;

pub fn to_json(yaml: &str) -> Result<String, Invalid> {
    let mut writer = Writer {
        json: String::with_capacity(yaml.len()),
        open: Vec::new(),
        anchors: HashMap::new(),
        alias_allowance: (yaml.len().max(SMALL_FILE_BYTES) * ALIAS_GROWTH)
            .min(limits::DOCUMENT_BYTES),
    };
    for event in Parser::new_from_str(yaml) {
        let (mut event, span) = event.map_err(|error| {
            if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) {
                return Flaw::LimitExceeded.because(TOO_DEEP);
            }
            let (line, column) = (error.marker().line(), error.marker().col() + 1);
            let has_range = yaml
                .lines()
                .nth(line.saturating_sub(1))
                .is_some_and(|line| line.split_inclusive(']').any(Pattern::is_in));
            let cure = match has_range {
                true => "between brackets or braces, a range needs quotes",
                false => "check the quotes and the indentation there, and use plain spaces only",
            };
            Flaw::Unreadable.because(format_args!(
                "not valid YAML at line {line}, column {column}: {:.200}; {cure}",
                error.info()
            ))
        })?;
        check_tag(&event, span)?;
        unfold_comments(&mut event, span, yaml);
        writer.write(event).map_err(|(flaw, detail)| {
            flaw.because(format_args!("line {}: {detail}", span.start.line()))
        })?;
    }
    Ok(if writer.json.is_empty() { "null".to_owned() } else { writer.json })
}

/// A tag of another tool's, such as `!Ref` or `!vault`, says that the value is not what it seems.
fn check_tag(event: &Event, span: Span) -> Result<(), Invalid> {
    let (Event::Scalar { tag: Some(tag), .. }
    | Event::SequenceStart { tag: Some(tag), .. }
    | Event::MappingStart { tag: Some(tag), .. }) = event
    else {
        return Ok(());
    };
    let name = format!("{}{}", tag.handle(), tag.suffix());
    let is_plain = match name.strip_prefix("tag:yaml.org,2002:") {
        Some(standard) => ["str", "int", "float", "bool", "null", "map", "seq", "set", "merge"]
            .contains(&standard),
        // Ansible's mark for text that is no template.
        None => ["!", "!unsafe"].contains(&&*name),
    };
    if is_plain {
        return Ok(());
    }
    Err(Flaw::InvalidValue.because(format_args!(
        "line {}: allot cannot evaluate the tag {}; write the value itself",
        span.start.line(),
        quoted(&name)
    )))
}

/// Folding joins lines, after which a `#` comment among hosts would swallow all that follow it.
fn unfold_comments<'a>(event: &mut Event<'a>, span: Span, yaml: &'a str) {
    if let Event::Scalar { value, style, .. } = event
        && !matches!(style, ScalarStyle::Literal { .. })
        && span.start.line() < span.end.line()
        && value.split_whitespace().any(|word| word.starts_with('#'))
        && let Some(lines) = span.slice(yaml)
    {
        *value = lines.trim_matches(['"', '\'']).into();
    }
}

type Refusal = (Flaw, &'static str);

struct Writer {
    json: String,
    open: Vec<Collection>,
    /// Where each anchored value stands in `json`.
    anchors: HashMap<usize, Range<usize>>,
    alias_allowance: usize,
}

struct Collection {
    is_map: bool,
    children: usize,
    start: usize,
    anchor: usize,
}

impl Writer {
    fn write(&mut self, event: Event) -> Result<(), Refusal> {
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let is_null = matches!(style, ScalarStyle::Plain { .. })
                    && tag.is_none_or(|tag| tag.suffix() == "null")
                    && !self.expects_key()
                    && matches!(&*value, "" | "~" | "null" | "Null" | "NULL");
                // A stray `---` makes an empty document, which holds nothing to lose.
                if is_null && self.open.is_empty() {
                    return Ok(());
                }
                let start = self.begin_value()?;
                let value = if is_null { serde_json::Value::Null } else { value.into() };
                self.json.push_str(&value.to_string());
                self.remember(anchor_id, start)
            }
            Event::Alias { anchor_id, .. } => self.copy(anchor_id),
            Event::SequenceStart { anchor_id, .. } => self.open(false, anchor_id),
            Event::MappingStart { anchor_id, .. } => self.open(true, anchor_id),
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.close(),
            _ => Ok(()),
        }
    }

    fn expects_key(&self) -> bool {
        self.open.last().is_some_and(|parent| parent.is_map && parent.children % 2 == 0)
    }

    /// Writes the separator that the next value needs, and gives where that value starts.
    fn begin_value(&mut self) -> Result<usize, Refusal> {
        match self.open.last_mut() {
            Some(parent) => {
                if parent.children > 0 {
                    self.json.push(if parent.is_map && parent.children % 2 == 1 {
                        ':'
                    } else {
                        ','
                    });
                }
                parent.children += 1;
            }
            None if self.json.is_empty() => {}
            None => {
                return Err((
                    Flaw::Unreadable,
                    "a second YAML document starts; keep one pool to a file",
                ));
            }
        }
        Ok(self.json.len())
    }

    fn open(&mut self, is_map: bool, anchor: usize) -> Result<(), Refusal> {
        if self.expects_key() {
            return Err(KEY_IS_NOT_TEXT);
        }
        if self.open.len() == limits::NESTING {
            return Err((Flaw::LimitExceeded, TOO_DEEP));
        }
        let start = self.begin_value()?;
        self.json.push(if is_map { '{' } else { '[' });
        self.open.push(Collection { is_map, children: 0, start, anchor });
        Ok(())
    }

    fn close(&mut self) -> Result<(), Refusal> {
        let Some(collection) = self.open.pop() else { return Ok(()) };
        self.json.push(if collection.is_map { '}' } else { ']' });
        self.remember(collection.anchor, collection.start)
    }

    fn remember(&mut self, anchor: usize, start: usize) -> Result<(), Refusal> {
        if anchor != 0 {
            self.anchors.insert(anchor, start..self.json.len());
        }
        if self.anchors.len() > ANCHORS {
            return Err((Flaw::LimitExceeded, "more anchors than a pool can have members"));
        }
        Ok(())
    }

    fn copy(&mut self, anchor: usize) -> Result<(), Refusal> {
        let value = (self.anchors.get(&anchor).cloned()).ok_or((
            Flaw::Unreadable,
            "an alias stands inside its own anchor; write the value out",
        ))?;
        if self.expects_key() && !self.json[value.clone()].starts_with('"') {
            return Err(KEY_IS_NOT_TEXT);
        }
        self.alias_allowance = (self.alias_allowance.checked_sub(value.len())).ok_or((
            Flaw::LimitExceeded,
            "aliases expand past 16 times the file's size, or past 64 MiB; write the values out",
        ))?;
        self.begin_value()?;
        self.json.extend_from_within(value);
        Ok(())
    }
}

const KEY_IS_NOT_TEXT: Refusal = (
    Flaw::Unreadable,
    "a key is a list or a map; quote an id that starts with `[`, and render any `{{ template }}` first",
);
