//! A body is decoded, and then read as JSON or, failing that, as YAML.

use std::borrow::Cow;

use super::node::Node;
use super::yaml;
use crate::pool::error::{Flaw, Invalid};

/// Decodes UTF-8, or UTF-16 with a byte-order mark.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Invalid> {
    let (text, _encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        return Err(Flaw::Unreadable.because("the text is not UTF-8; save it as UTF-8"));
    }
    Ok(text)
}

/// Converts a JSON or YAML document to JSON.
pub fn to_json(bytes: &[u8]) -> Result<String, Invalid> {
    with_root(bytes, |root| Ok(root.as_json().to_owned()))
}

/// Calls `read` with the root of a JSON or YAML document.
///
/// The root cannot be returned, because it may borrow from a converted copy of the text.
pub fn with_root<T>(
    bytes: &[u8],
    read: impl FnOnce(Node) -> Result<T, Invalid>,
) -> Result<T, Invalid> {
    with_root_of_text(&decode(bytes)?, read)
}

/// Does what [`with_root`] does, for text that is already decoded.
pub fn with_root_of_text<T>(
    text: &str,
    read: impl FnOnce(Node) -> Result<T, Invalid>,
) -> Result<T, Invalid> {
    let json_error = match Node::from_json(text) {
        Ok(root) => return read(root),
        Err(error) => error,
    };
    match yaml::to_json(text) {
        Ok(json) => read(Node::from_json(&json)?),
        // Someone who meant to write JSON is better served by the JSON parser's error.
        Err(error) if error.flaw == Flaw::Unreadable && looks_like_json(text) => Err(json_error),
        Err(error) => Err(error),
    }
}

fn looks_like_json(text: &str) -> bool {
    text.trim_start().strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"'))
}
