//! YAML is rewritten as JSON, so that one reader serves both.
//!
//! Every scalar but null becomes a string. That keeps `no` and `010` as they were typed.

use std::ops::Range;

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, Span};
use hashbrown::HashMap;

use crate::pool::error::{Flaw, Invalid, quoted};
use crate::pool::limits::{self, TOO_DEEP};
use crate::pool::value::Pattern;

/// Aliases may copy this many times the size of the file.
const ALIAS_GROWTH: usize = 16;
/// A smaller file may copy as much as one of this size.
const SMALL_FILE_BYTES: usize = 64 << 10;
const MAX_ANCHORS: usize = limits::PRODUCERS + limits::CONSUMERS;
/// The parser gives this anchor id to a value that has no anchor.
const NO_ANCHOR: usize = 0;

pub fn to_json(yaml: &str) -> Result<String, Invalid> {
    let mut writer = Writer::for_input_of(yaml.len());
    for event in Parser::new_from_str(yaml) {
        let (mut event, span) = event.map_err(|error| syntax_error(&error, yaml))?;
        check_tag(&event, span)?;
        unfold_comments(&mut event, span, yaml);
        writer.write(event).map_err(|(flaw, detail)| {
            flaw.because(format_args!("line {}: {detail}", span.start.line()))
        })?;
    }
    Ok(if writer.json.is_empty() { "null".to_owned() } else { writer.json })
}

fn syntax_error(error: &ScanError, yaml: &str) -> Invalid {
    if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) {
        return Flaw::LimitExceeded.because(TOO_DEEP);
    }
    let (line, column) = (error.marker().line(), error.marker().col() + 1);
    let faulty_line = yaml.lines().nth(line.saturating_sub(1)).unwrap_or_default();
    let hint = if faulty_line.split_inclusive(']').any(Pattern::is_in) {
        "between brackets or braces, a range needs quotes"
    } else {
        "check the quotes and the indentation there, and use plain spaces only"
    };
    Flaw::Unreadable.because(format_args!(
        "not valid YAML at line {line}, column {column}: {:.200}; {hint}",
        error.info()
    ))
}

/// Refuses another tool's tag, such as `!Ref` or `!vault`, because the value under it is not what
/// it seems.
fn check_tag(event: &Event, span: Span) -> Result<(), Invalid> {
    let (Event::Scalar { tag: Some(tag), .. }
    | Event::SequenceStart { tag: Some(tag), .. }
    | Event::MappingStart { tag: Some(tag), .. }) = event
    else {
        return Ok(());
    };
    let name = format!("{}{}", tag.handle(), tag.suffix());
    let is_harmless = match name.strip_prefix("tag:yaml.org,2002:") {
        Some(standard) => ["str", "int", "float", "bool", "null", "map", "seq", "set", "merge"]
            .contains(&standard),
        // Ansible's `!unsafe` only says that the text is no template.
        None => ["!", "!unsafe"].contains(&&*name),
    };
    if is_harmless {
        return Ok(());
    }
    Err(Flaw::InvalidValue.because(format_args!(
        "line {}: allot cannot evaluate the tag {}; write the value itself",
        span.start.line(),
        quoted(&name)
    )))
}

/// Restores the line breaks of a folded scalar that has a `#` comment in it. YAML has joined its
/// lines, so the comment would otherwise swallow every host that follows it.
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

/// A refusal becomes an [`Invalid`] once its line number is added.
type Refusal = (Flaw, &'static str);

const KEY_IS_NOT_TEXT: Refusal = (
    Flaw::Unreadable,
    "a key is a list or a map; quote an id that starts with `[`, and render any `{{ template }}` first",
);
const SECOND_DOCUMENT: Refusal =
    (Flaw::Unreadable, "a second YAML document starts; keep one pool to a file");
const RECURSIVE_ALIAS: Refusal =
    (Flaw::Unreadable, "an alias stands inside its own anchor; write the value out");
const ALIASES_TOO_LARGE: Refusal = (
    Flaw::LimitExceeded,
    "aliases expand past 16 times the file's size, or past 64 MiB; write the values out",
);
const TOO_MANY_ANCHORS: Refusal =
    (Flaw::LimitExceeded, "more anchors than a pool can have members");

/// A writer turns the parser's events into JSON text.
struct Writer {
    json: String,
    /// These lists and maps have begun but not ended. The innermost is last.
    open: Vec<Collection>,
    /// This map says where in `json` the value of each anchor stands.
    anchors: HashMap<usize, Range<usize>>,
    /// Aliases may still copy this many bytes.
    alias_allowance: usize,
}

struct Collection {
    is_map: bool,
    /// A map's keys and values each count as a child.
    children: usize,
    /// The collection starts at this offset in the JSON.
    start: usize,
    anchor: usize,
}

impl Writer {
    fn for_input_of(yaml_bytes: usize) -> Self {
        let alias_allowance = yaml_bytes.max(SMALL_FILE_BYTES) * ALIAS_GROWTH;
        Self {
            json: String::with_capacity(yaml_bytes),
            open: Vec::new(),
            anchors: HashMap::new(),
            alias_allowance: alias_allowance.min(limits::DOCUMENT_BYTES),
        }
    }

    fn write(&mut self, event: Event) -> Result<(), Refusal> {
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let is_null = matches!(style, ScalarStyle::Plain { .. })
                    && tag.is_none_or(|tag| tag.suffix() == "null")
                    && !self.expects_key()
                    && matches!(&*value, "" | "~" | "null" | "Null" | "NULL");
                // A stray `---` makes an empty document, which can be skipped without loss.
                if is_null && self.open.is_empty() {
                    return Ok(());
                }
                let start = self.begin_value()?;
                let value = if is_null { serde_json::Value::Null } else { value.into() };
                self.json.push_str(&value.to_string());
                self.record_anchor(anchor_id, start)
            }
            Event::Alias { anchor_id, .. } => self.expand_alias(anchor_id),
            Event::SequenceStart { anchor_id, .. } => self.open(false, anchor_id),
            Event::MappingStart { anchor_id, .. } => self.open(true, anchor_id),
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.close(),
            _ => Ok(()),
        }
    }

    fn expects_key(&self) -> bool {
        self.open.last().is_some_and(|parent| parent.is_map && parent.children % 2 == 0)
    }

    /// Writes the separator that the next value needs, and returns the offset of that value.
    fn begin_value(&mut self) -> Result<usize, Refusal> {
        match self.open.last_mut() {
            Some(parent) => {
                let follows_key = parent.is_map && parent.children % 2 == 1;
                if follows_key {
                    self.json.push(':');
                } else if parent.children > 0 {
                    self.json.push(',');
                }
                parent.children += 1;
            }
            None if self.json.is_empty() => {}
            None => return Err(SECOND_DOCUMENT),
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
        self.record_anchor(collection.anchor, collection.start)
    }

    fn record_anchor(&mut self, anchor: usize, start: usize) -> Result<(), Refusal> {
        if anchor != NO_ANCHOR {
            self.anchors.insert(anchor, start..self.json.len());
        }
        if self.anchors.len() > MAX_ANCHORS {
            return Err(TOO_MANY_ANCHORS);
        }
        Ok(())
    }

    fn expand_alias(&mut self, anchor: usize) -> Result<(), Refusal> {
        // An anchor is recorded when its value ends, so one that is missing is still open.
        let value = self.anchors.get(&anchor).cloned().ok_or(RECURSIVE_ALIAS)?;
        if self.expects_key() && !self.json[value.clone()].starts_with('"') {
            return Err(KEY_IS_NOT_TEXT);
        }
        self.alias_allowance =
            self.alias_allowance.checked_sub(value.len()).ok_or(ALIASES_TOO_LARGE)?;
        self.begin_value()?;
        self.json.extend_from_within(value);
        Ok(())
    }
}
