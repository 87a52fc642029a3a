//! SRV weights are proportions, so they are brought to the scale that the pool has.
//!
//! CoreDNS gives each of n pods the weight 100/n. Taken as they are, those would change with every
//! pod that comes or goes, and a pod that is absent for a moment would weigh less than the others.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::super::member::Discovered;
use crate::cli::shared::client::mirrors::{Member, Members};
use crate::pool::Weight;

/// A member's weight in DNS, and in the pool.
type Pair = (Weight, Weight);

pub fn fit_to_pool(found: &mut [Discovered], present: &Members) {
    let pair = |(new, old): (&Discovered, &Member)| {
        Some((new.weight.filter(is_proportion)?, old.weight))
            .filter(|_| old.weight.thousandths() > 0)
    };
    // A host's new instance is known under the id of its first, which must count only once.
    let known = found.iter().filter_map(|member| {
        let old = member.known_in(present)?;
        Some((old.address_or(&member.id), pair((member, old))?))
    });
    let mut pairs = Vec::from_iter(BTreeMap::from_iter(known).into_values());
    if pairs.is_empty() {
        // Every member is new, and those that they replace may stay for their grace.
        pairs.extend(found.iter().zip(present.values()).filter_map(pair));
    }
    let Some(factor) = common_factor(pairs) else { return };
    for weight in found.iter_mut().filter_map(|member| member.weight.as_mut()) {
        if is_proportion(weight) {
            *weight = scaled(*weight, factor);
        }
    }
}

/// A weight below 1 stands for the 0 of DNS, which has no scale.
fn is_proportion(weight: &Weight) -> bool {
    *weight >= Weight::ONE
}

fn scaled(weight: Weight, factor: f64) -> Weight {
    Weight::nearest_to(weight.as_f64() * factor)
}

/// Returns the factor that leaves most members at the weights that they have, if that is more than
/// half of them.
fn common_factor(mut pairs: Vec<Pair>) -> Option<f64> {
    pairs.sort_unstable();
    let tally = Vec::from_iter(pairs.iter().dedup_with_count());
    let kept_by = |factor: f64| -> usize {
        let kept = tally.iter().filter(|(_, (new, old))| scaled(*new, factor) == *old);
        kept.map(|(members, _)| members).sum()
    };
    let factors = tally.iter().map(|(_, (new, old))| old.as_f64() / new.as_f64());
    let (factor, kept) = factors.map(|it| (it, kept_by(it))).max_by_key(|&(_, kept)| kept)?;
    (2 * kept > pairs.len()).then_some(factor)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the pool after a look at DNS, in which member n has the nth weight unless that is 0.
    fn synced(pool: &Members, weights: &[u16]) -> Members {
        let member = |(n, &weight): (usize, &u16)| Discovered {
            weight: Some(Weight::nearest_to(weight.into())),
            ..Discovered::new(format!("m{n}").parse().unwrap())
        };
        let mut found =
            Vec::from_iter(weights.iter().enumerate().filter(|(_, it)| **it > 0).map(member));
        fit_to_pool(&mut found, pool);
        let member =
            |it: Discovered| (it.id, Member { weight: it.weight.unwrap(), ..Member::default() });
        found.into_iter().map(member).collect()
    }

    #[test]
    fn only_another_proportion_changes_a_weight() {
        let pool = synced(&Members::new(), &[25; 4]);
        let weights =
            |dns: &[u16]| Vec::from_iter(synced(&pool, dns).values().map(|it| it.weight.as_f64()));
        assert_eq!(weights(&[33, 33, 0, 33]), [25.0; 3]);
        assert_eq!(weights(&[20; 5]), [25.0; 5]);
        assert_eq!(weights(&[0, 0, 0, 0, 50, 50]), [25.0; 2]);
        assert_eq!(weights(&[2, 2, 2, 4]), [25.0, 25.0, 25.0, 50.0]);
        assert_eq!(weights(&[1, 2, 3, 4]), [1.0, 2.0, 3.0, 4.0]);
    }

    #[test]
    fn a_second_look_changes_nothing() {
        let (mut rng, mut pool) = (fastrand::Rng::with_seed(1), Members::new());
        for _ in 0..5000 {
            let unit = rng.u16(1..300);
            let mut weight = || if rng.u8(..4) > 0 { unit } else { rng.u16(..7) * rng.u16(..900) };
            let weights: [u16; 7] = std::array::from_fn(|_| weight());
            pool = synced(&pool, &weights);
            assert!(synced(&pool, &weights) == pool, "{weights:?}");
        }
    }
}
