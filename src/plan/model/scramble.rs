//! Stands in for chance, where a tie should not always go the same way.

/// Mixes the bits of a number with the finalizer of SplitMix64. Strategy `hash` has its own copy,
/// because that one may never change.
pub fn scramble(mut x: u64) -> u64 {
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}
