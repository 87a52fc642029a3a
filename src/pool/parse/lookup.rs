//! The body of a bulk look-up names the producers whose lists are wanted.

use super::members::read_literal_ids;
use super::syntax;
use crate::pool::error::Invalid;
use crate::pool::value::Id;

/// Returns the producers that a bulk look-up asks for, sorted. As in a URL's path, each id is taken
/// literally, so no range is expanded.
pub fn read_lookup(bytes: &[u8]) -> Result<Vec<Id>, Invalid> {
    let mut producers = Vec::new();
    syntax::with_root(bytes, |root| {
        root.fields(&["producers"], |_, value| {
            producers = read_literal_ids(value)?;
            Ok(())
        })
    })?;
    Ok(producers)
}
