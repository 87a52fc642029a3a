//! These limits bound the size of a pool and of everything in it.

pub const POOL_NAME_BYTES: usize = 63;
pub const ID_BYTES: usize = 253;
pub const ZONE_BYTES: usize = 128;
pub const LABEL_NAME_BYTES: usize = 63;
pub const LABEL_VALUE_BYTES: usize = 255;
/// One member may have this many labels.
pub const LABELS: usize = 32;
/// The names and values of one member's labels may take this many bytes in all.
pub const LABELS_BYTES: usize = 2048;
pub const REASON_BYTES: usize = 1024;
/// A reporter's words about one consumer are cut to this length.
pub const SYMPTOM_BYTES: usize = 200;
/// The ranges in one drain may name this many consumers. They are expanded as the query is read.
pub const DRAINED_BY_RANGE: usize = 10_000;
pub const REPORTERS: usize = 256;
pub const WEIGHT: u32 = 1_000_000;
pub const FANOUT: usize = 256;
pub const CONSUMERS: usize = 200_000;
pub const PRODUCERS: usize = 1_000_000;
/// A pool has producers × fanout places.
pub const PLACES: usize = 10_000_000;
/// One request may hash this many pairs of a producer and an active consumer. Each pair costs about
/// a nanosecond.
pub const HASHED_PAIRS: u64 = 20_000_000_000;
/// This limit applies both to a request's body and to the canonical form of a document.
pub const DOCUMENT_BYTES: usize = 64 << 20;
/// A document is only four levels deep, but each YAML merge key adds a level.
pub const NESTING: usize = 32;
/// Every reader refuses text that passes [`NESTING`] with this message.
pub(super) const TOO_DEEP: &str = "nested too deeply; a pool document has four levels";
