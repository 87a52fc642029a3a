//! A *heavy* producer weighs more than a consumer's share. The best that a plan can do is to give
//! it a consumer of its own, and to share the rest among the others.
//!
//! So the solver takes it to weigh exactly one share. With its true weight, every other consumer
//! would seem short of its share for ever, and no band around that share would mean anything.

use super::{Measure, Topology, Totals};

/// Returns the weight that fills the largest consumer once no producer weighs more, or `None` if no
/// producer is that heavy.
pub fn filling_weight(measure: Measure, topology: &Topology, totals: &Totals) -> Option<i64> {
    let places = if measure == Measure::Load { topology.fanout } else { 1 };
    // The largest consumer's share is `part / whole` of all the producers' weight.
    let part = i128::from(*topology.weight.values().max()?) * places as i128;
    let whole = topology.weight.values().map(|&weight| i128::from(weight)).sum::<i128>();

    let (mut others, mut left) = (i128::from(totals.weight()), whole);
    let median = totals.median()?;
    for (&weight, &count) in totals.by_weight.range(median + 1..).rev() {
        let is_heavy = i128::from(weight) * left > others * part;
        if !is_heavy {
            break;
        }
        others -= i128::from(weight * count);
        left -= part * i128::from(count);
    }
    // A producer is heavy only while the consumers that are left have a share, so `left` is above 0.
    (left < whole).then(|| ((others * part / left.max(1)) as i64).max(median))
}
