//! What is fair to producers with zones and weights, found by bisection and by trying every plan.

use std::collections::HashMap;

use itertools::Itertools;

use crate::oracle::zone_limit;
use crate::pool::{Lists, Pool};

/// One number for each active consumer.
pub struct Fairness {
    pub bound: Vec<f64>,
    pub primaries: Vec<f64>,
    pub load: Vec<f64>,
    /// The weight of the producers that can have a local primary.
    pub local: f64,
}

/// Amounts that rise together by weight until they come to `total`, each between its own limits.
fn fill(weights: &[f64], least: &[f64], most: &[f64], members: &[usize], total: f64) -> Vec<f64> {
    let at =
        |level: f64| members.iter().map(move |&c| (level * weights[c]).min(most[c]).max(least[c]));
    let (mut low, mut high) = (0.0, 1e15);
    for _ in 0..140 {
        let middle = (low + high) / 2.0;
        if at(middle).sum::<f64>() < total { low = middle } else { high = middle }
    }
    at(high).collect()
}

pub fn fairness(pool: &Pool, overload: u64) -> Fairness {
    let active = pool.active();
    let weights: Vec<_> = active.iter().map(|consumer| consumer.thousandths as f64).collect();
    let sent = || pool.producers.iter().map(|id| (pool.weight_of(id) * 1000.0).round() as u128);
    let (total, lightest) = (sent().sum::<u128>(), sent().min().unwrap_or(1));
    let all: u128 = active.iter().map(|consumer| u128::from(consumer.thousandths)).sum();
    let bound = |weight: u64| {
        let part = total * u128::from(weight) * u128::from(100 + overload);
        (part.div_ceil(100 * all * lightest) * lightest).min(total) as f64 / 1000.0
    };
    let bound: Vec<_> = active.iter().map(|consumer| bound(consumer.thousandths)).collect();
    let (total, everyone) = (total as f64 / 1000.0, Vec::from_iter(0..active.len()));
    let zones = everyone.iter().copied().into_group_map_by(|&c| &active[c].zone);

    let (mut least, mut local) = (vec![0.0; active.len()], 0.0);
    for members in zones.values() {
        let own = pool.producers.iter().filter(|id| pool.is_local(id, active[members[0]]));
        let room: f64 = members.iter().map(|&c| bound[c]).sum();
        let led = room.min(own.map(|id| pool.weight_of(id)).sum());
        let amounts = fill(&weights, &least, &bound, members, led);
        members.iter().zip(amounts).for_each(|(&c, amount)| least[c] = amount);
        local += led;
    }
    let primaries = fill(&weights, &least, &bound, &everyone, total);

    let mut most = vec![total; active.len()];
    for members in zones.values() {
        let amounts = fill(&weights, &primaries, &most, members, total * zone_limit(pool) as f64);
        members.iter().zip(amounts).for_each(|(&c, amount)| most[c] = amount);
    }
    let load = fill(&weights, &primaries, &most, &everyone, total * pool.fanout as f64);
    Fairness { bound, primaries, load, local }
}

pub fn floor_to_ceiling(share: f64) -> std::ops::RangeInclusive<usize> {
    (share + 1e-7).floor() as usize..=(share - 1e-7).ceil() as usize
}

/// The fewest moves of any plan that keeps every promise, for up to seven consumers.
///
/// It goes from producer to producer, and keeps the cheapest way to each tally of the counts.
pub fn fewest_moves(pool: &Pool, before: &Lists, fair: &Fairness) -> usize {
    /// Loads, then primaries, then the number of local primaries.
    type Tally = [u8; 15];
    let active = pool.active();
    let mut ranges = [(); 15].map(|()| 0..=0);
    for c in 0..active.len() {
        (ranges[c], ranges[7 + c]) =
            (floor_to_ceiling(fair.load[c]), floor_to_ceiling(fair.primaries[c]));
    }
    ranges[14] = floor_to_ceiling(fair.local);
    let is_spread = |list: &Vec<usize>| {
        list.iter().counts_by(|&c| &active[c].zone).into_values().max() <= Some(zone_limit(pool))
    };
    let lists: Vec<_> = (0..active.len()).combinations(pool.fanout).filter(is_spread).collect();

    let mut cheapest = HashMap::from([(Tally::default(), 0)]);
    for (id, left) in pool.producers.iter().zip((0..pool.producers.len()).rev()) {
        let mut next = HashMap::new();
        for (list, &primary) in lists.iter().flat_map(|list| list.iter().map(move |c| (list, c))) {
            let is_move =
                |&&c: &&usize| before.0.get(id).is_some_and(|old| !old.contains(&active[c].id));
            let (moves, is_local) =
                (list.iter().filter(is_move).count(), pool.is_local(id, active[primary]));
            for (&tally, &cost) in &cheapest {
                let mut tally = tally;
                list.iter().for_each(|&c| tally[c] += 1);
                tally[7 + primary] += 1;
                tally[14] += u8::from(is_local);
                let mut counts = tally.iter().map(|&n| usize::from(n)).zip(&ranges);
                if counts.all(|(n, range)| n <= *range.end() && n + left >= *range.start()) {
                    let known = next.entry(tally).or_insert(usize::MAX);
                    *known = (cost + moves).min(*known);
                }
            }
        }
        cheapest = next;
    }
    cheapest.into_values().min().expect("some plan keeps every promise")
}
