//! A first plan for equal consumers, built directly with the least pile-up possible.
//!
//! Producers come in rounds of one per consumer. The i-th of a round gets consumer i + o for each
//! of the round's offsets o, so a whole round loads every consumer alike.

use crate::plan::model::{Active, scramble};

/// This many free offsets are compared for each place.
const CANDIDATES: usize = 8;

pub fn construct(producers: usize, consumers: usize, fanout: usize) -> Vec<Active> {
    let (rounds, rest) = (producers / consumers, producers % consumers);
    let mut lists = Vec::with_capacity(producers * fanout);
    let mut add_round = |size: usize, offsets: &[usize]| {
        for i in 0..size {
            lists.extend(offsets.iter().map(|offset| Active::new((i + offset) % consumers)));
        }
    };
    let mut distances = Distances(vec![0; consumers]);
    let last_offsets = tiling_offsets(rest, consumers, fanout);
    distances.count(&last_offsets);

    let mut offsets: Vec<usize> = (0..consumers).collect();
    for round in 0..rounds {
        for place in 1..fanout {
            let (chosen, free) = offsets.split_at(place);
            let index = if place == 1 {
                // The second offsets cycle through all values, starting after the last round's.
                let second = 1 + (rest + round) % (consumers - 1);
                free.iter().position(|&offset| offset == second)
            } else {
                let start =
                    (scramble((round * fanout + place) as u64) % free.len() as u64) as usize;
                let candidates = (start..start + CANDIDATES).map(|index| index % free.len());
                candidates.min_by_key(|&index| distances.uses(chosen, free[index]))
            };
            offsets.swap(place, place + index.unwrap_or(0));
        }
        distances.count(&offsets[..fanout]);
        add_round(consumers, &offsets[..fanout]);
    }
    add_round(rest, &last_offsets);
    lists
}

/// Returns offsets that lay runs of `size` consumers end to end, so that a short round loads evenly
/// too.
fn tiling_offsets(size: usize, consumers: usize, fanout: usize) -> Vec<usize> {
    let mut shift = 0;
    let offset = |place: usize| {
        let offset = place * size % consumers;
        shift += usize::from(place > 0 && offset == 0);
        offset + shift
    };
    if size == 0 { Vec::new() } else { (0..fanout).map(offset).collect() }
}

/// Counts, for each distance around the ring, the rounds that put consumers so far apart in one
/// list.
struct Distances(Vec<u32>);

impl Distances {
    fn between(&self, a: usize, b: usize) -> usize {
        a.abs_diff(b).min(self.0.len() - a.abs_diff(b))
    }

    fn count(&mut self, offsets: &[usize]) {
        for (place, &a) in offsets.iter().enumerate() {
            for &b in &offsets[..place] {
                let distance = self.between(a, b);
                self.0[distance] += 1;
            }
        }
    }

    fn uses(&self, chosen: &[usize], offset: usize) -> u64 {
        chosen.iter().map(|&other| u64::from(self.0[self.between(other, offset)])).sum()
    }
}
