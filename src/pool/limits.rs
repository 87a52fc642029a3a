//! Every bound on the size of a pool.

pub const POOL_NAME_BYTES: usize = 63;
pub const ID_BYTES: usize = 253;
pub const ZONE_BYTES: usize = 128;
pub const REASON_BYTES: usize = 1024;
pub const WEIGHT: u32 = 1_000_000;
pub const FANOUT: usize = 256;
pub const CONSUMERS: usize = 200_000;
pub const PRODUCERS: usize = 1_000_000;
/// Producers × fanout.
pub const PLACES: usize = 10_000_000;
/// Producers × active consumers that one request may hash: each pair costs about a nanosecond.
pub const HASHED_PAIRS: u64 = 20_000_000_000;
/// A request body, and the canonical form of a document.
pub const DOCUMENT_BYTES: usize = 64 << 20;
/// A document is three levels deep; YAML merge keys add a level each.
pub const NESTING: usize = 32;
