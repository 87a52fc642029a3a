//! What a producer says about the list that it runs.

use super::node;
use crate::pool::{Flaw, Invalid, limits};

/// The version, and the error if applying its list failed. An error is cut to size and never refused:
/// it is often a command's output.
pub fn read_check_in(bytes: &[u8]) -> Result<(i64, Option<String>), Invalid> {
    let (mut version, mut error) = (None, None);
    node::with_root(bytes, |root| {
        root.fields(&["version", "error"], |field, value| {
            match field {
                _ if value.is_empty() => {}
                "version" => {
                    let text = value.text()?;
                    let number = text.strip_suffix(".0").unwrap_or(&text).parse();
                    version = Some(number.map_err(|_| value.expected("a version number"))?);
                }
                _ => {
                    let text = value.text()?;
                    let kept = &text[..text.floor_char_boundary(limits::REASON_BYTES)];
                    error = Some(kept.replace(char::is_control, " "));
                }
            }
            Ok(())
        })
    })?;
    let cure = "a check-in needs the version whose list it is about, from the header Allot-Version";
    Ok((version.ok_or_else(|| Flaw::InvalidValue.because(cure).at("version"))?, error))
}
