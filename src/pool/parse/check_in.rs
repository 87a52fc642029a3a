//! In a check-in, a producer says which version's list it runs, or why it could not apply it.

use super::syntax::{self, Node};
use crate::pool::error::{Flaw, Invalid};
use crate::pool::limits;

/// Returns the version that a check-in is about, and the error if applying its list failed.
pub fn read_check_in(bytes: &[u8]) -> Result<(i64, Option<String>), Invalid> {
    let (mut version, mut error) = (None, None);
    syntax::with_root(bytes, |root| {
        root.fields(&["version", "error"], |field, value| {
            match field {
                _ if value.is_empty() => {}
                "version" => version = Some(read_version(value)?),
                _ => error = Some(read_error(value)?),
            }
            Ok(())
        })
    })?;
    let Some(version) = version else {
        let detail =
            "a check-in needs the version whose list it is about, from the header Allot-Version";
        return Err(Flaw::InvalidValue.because(detail).at("version"));
    };
    Ok((version, error))
}

fn read_version(value: Node) -> Result<i64, Invalid> {
    let text = value.text()?;
    let digits = text.strip_suffix(".0").unwrap_or(&text);
    digits.parse().map_err(|_| value.expected("a version number"))
}

/// An error is often a command's raw output, so it is shortened and cleaned rather than refused.
fn read_error(value: Node) -> Result<String, Invalid> {
    let text = value.text()?;
    let kept = &text[..text.floor_char_boundary(limits::REASON_BYTES)];
    Ok(kept.replace(char::is_control, " "))
}
