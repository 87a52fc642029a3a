//! In a check-in, a producer says which version's list it runs, or why it could not apply it.

use super::syntax::{self, Node};
use crate::pool::error::{Flaw, Invalid};
use crate::pool::limits;

/// What a producer says in a check-in.
#[derive(Default)]
pub struct CheckInBody {
    /// A watcher has no version until it has applied a list that a server confirmed.
    pub version: Option<i64>,
    /// Applying the list failed for this reason.
    pub error: Option<String>,
    pub machine: Option<String>,
    /// The watcher has run for this many milliseconds.
    pub uptime_ms: Option<i64>,
}

pub fn read_check_in(bytes: &[u8]) -> Result<CheckInBody, Invalid> {
    let mut body = CheckInBody::default();
    syntax::with_root(bytes, |root| {
        root.fields(&["version", "error", "machine", "uptime_ms"], |field, value| {
            match field {
                _ if value.is_empty() => {}
                "version" => body.version = Some(read_number(value, "a version number")?),
                "error" => body.error = Some(read_text(value, limits::REASON_BYTES)?),
                "machine" => body.machine = Some(read_text(value, limits::REASON_BYTES)?),
                _ => body.uptime_ms = Some(read_number(value, "a number of milliseconds")?.max(0)),
            }
            Ok(())
        })
    })?;
    if body.version.is_none() && (body.uptime_ms.is_none() || body.error.is_some()) {
        let detail =
            "a check-in needs the version whose list it is about, from the header Allot-Version";
        return Err(Flaw::InvalidValue.because(detail).at("version"));
    }
    Ok(body)
}

pub(super) fn read_number(value: Node, what: &str) -> Result<i64, Invalid> {
    let text = value.text()?;
    let digits = text.strip_suffix(".0").unwrap_or(&text);
    digits.parse().map_err(|_| value.expected(what))
}

/// An error is often a command's raw output, so it is shortened and cleaned rather than refused.
pub(super) fn read_text(value: Node, most_bytes: usize) -> Result<String, Invalid> {
    let text = value.text()?;
    let kept = &text[..text.floor_char_boundary(most_bytes)];
    Ok(kept.replace(char::is_control, " "))
}
