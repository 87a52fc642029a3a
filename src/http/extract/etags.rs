//! The entity tags in `If-None-Match` and `If-Match`.

use axum::http::header::{IF_MATCH, IF_NONE_MATCH};
use axum::http::{HeaderMap, HeaderName, HeaderValue};
use headers::{ETag, Header, IfNoneMatch};

use crate::http::respond::representation::{Checksum, GZIP_SUFFIX, checksum_of};
use crate::service::DocumentCheck;

/// The tags of the answers that a client says it has.
pub struct EntityTags(IfNoneMatch);

impl EntityTags {
    /// Reads `If-None-Match`.
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        Self::decode(headers, IF_NONE_MATCH)
    }

    pub fn is_any(&self) -> bool {
        self.0 == IfNoneMatch::any()
    }

    /// Returns whether one of the tags is for this checksum. The answer is the same whether it was
    /// compressed or not, by this server or by a proxy that made the tag weak.
    pub fn contains(&self, checksum: &Checksum) -> bool {
        let tag =
            |suffix| format!("\"{}{suffix}\"", str::from_utf8(checksum).ok()?).parse::<ETag>().ok();
        ["", GZIP_SUFFIX].into_iter().filter_map(tag).any(|tag| !self.0.precondition_passes(&tag))
    }

    /// Reads the tags in the header `name`. A tag may come without its quotes, which a shell easily
    /// eats.
    fn decode(headers: &HeaderMap, name: HeaderName) -> Option<Self> {
        let quoted = |value: &HeaderValue| match value.as_bytes() {
            bare if bare != b"*" && !bare.contains(&b'"') => {
                let bare = bare.strip_prefix(b"W/").unwrap_or(bare);
                HeaderValue::from_bytes(&[b"\"", bare, b"\""].concat()).ok()
            }
            // The value is copied. A clone would keep the connection's read buffer alive while the
            // request waits.
            tags => HeaderValue::from_bytes(tags).ok(),
        };
        let values: Vec<_> = headers.get_all(name).iter().filter_map(quoted).collect();
        if values.is_empty() {
            None
        } else {
            IfNoneMatch::decode(&mut values.iter()).ok().map(Self)
        }
    }
}

/// Turns `If-Match` into a condition on the document that a write finds. RFC 9110 lets no weak tag
/// match, but this tag is the document's SHA-256 even if a proxy has marked it as weak.
pub fn document_check(headers: &HeaderMap) -> Option<DocumentCheck> {
    let expected = EntityTags::decode(headers, IF_MATCH)?;
    Some(Box::new(move |document| {
        let document = document.ok_or("If-Match was sent, but the pool has no document")?;
        match checksum_of(document).is_some_and(|present| expected.contains(&present)) {
            true => Ok(()),
            false => Err("If-Match does not hold the document's present ETag".into()),
        }
    }))
}
