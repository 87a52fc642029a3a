//! Plans a small pool with several sets of tie-breaks, and keeps the best result.

use super::draft::Draft;

/// A small pool leaves few good choices, and is cheap to plan. So it is tried several ways, until
/// about this many places have been planned.
const PLACES_FOR_ATTEMPTS: usize = 100_000;
const MOST_ATTEMPTS: usize = 48;
const ATTEMPTS_AT_A_PART: usize = 3;

/// Returns the attempt with the lowest score, or the first that `is_ideal`.
pub fn best_of<'a, S: Ord>(
    attempt: impl Fn(u64) -> (S, Draft<'a>),
    is_ideal: impl Fn(&S) -> bool,
) -> Draft<'a> {
    let mut best = attempt(0);
    let size = best.1.places().len() + best.1.topology.len();
    let most = if best.1.is_partial() { ATTEMPTS_AT_A_PART } else { MOST_ATTEMPTS };
    for seed in 1..(PLACES_FOR_ATTEMPTS / size).min(most) {
        if is_ideal(&best.0) {
            break;
        }
        best = std::cmp::min_by(best, attempt(seed as u64), |a, b| a.0.cmp(&b.0));
    }
    best.1
}
