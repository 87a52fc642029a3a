//! Strategy `hash`: weighted rendezvous hashing. `docs/formulas.md` specifies it, and it never
//! changes.

use std::cmp::Reverse;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::plan::model::{Active, Position, Topology};
use crate::pool::Document;

const PRODUCER_SEED: u64 = 1;
const CONSUMER_SEED: u64 = 2;

#[derive(Clone, Debug)]
pub struct Rendezvous {
    fanout: usize,
    zone_limit: usize,
    heaviest: u32,
    /// The consumers of each zone, heaviest first.
    zones: Vec<Vec<Candidate>>,
}

#[derive(Clone, Debug)]
struct Candidate {
    hash: u64,
    weight: u32,
    position: Position,
}

/// A consumer's held with one producer. The lowest `cost / weight` comes first.
#[derive(Clone, Copy)]
struct Score {
    cost: u64,
    weight: u32,
    draw: u64,
    position: Position,
    zone: usize,
}

impl Score {
    fn precedes(&self, other: &Self) -> bool {
        let key = |a: &Self, b: &Self| {
            (u128::from(a.cost) * u128::from(b.weight), Reverse(a.draw), a.position)
        };
        key(self, other) < key(other, self)
    }

    /// No consumer of `weight` or less can precede this score with a lower draw, because
    /// −log₂(u) ≥ 1 − u. This spares nearly every consumer the logarithm.
    fn lowest_rival_draw(&self, weight: u32) -> u64 {
        let cost = u128::from(self.cost) * u128::from(weight) / u128::from(self.weight);
        u64::try_from((cost + 1) << 32).map_or(0, |distance| !distance)
    }
}

impl Rendezvous {
    pub fn new(document: &Document, topology: &Topology) -> Self {
        let candidate = |&consumer: &Active| {
            let position = topology.position[consumer];
            let id = document.consumers[position.index()].0.as_str();
            let weight = topology.weight[consumer] as u32;
            Candidate { hash: xxh3_64_with_seed(id.as_bytes(), CONSUMER_SEED), weight, position }
        };
        let zone = |members: &[Active]| {
            let mut candidates: Vec<_> = members.iter().map(candidate).collect();
            candidates.sort_by_key(|candidate| Reverse(candidate.weight));
            candidates
        };
        let zones = topology.zone_members.iter().map(zone).collect();
        let heaviest = topology.weight.values().max().map_or(0, |&weight| weight as u32);
        Self { fanout: topology.fanout, zone_limit: topology.zone_limit, heaviest, zones }
    }

    pub fn list(&self, producer: &str) -> Vec<Position> {
        let producer = xxh3_64_with_seed(producer.as_bytes(), PRODUCER_SEED);
        let mut best: Vec<Score> = Vec::with_capacity(self.fanout + 1);
        // With a draw below this floor, no consumer of any zone or weight gets in.
        let mut floor = 0;
        for (zone, candidates) in self.zones.iter().enumerate() {
            let mut evictable = (best.len() == self.fanout).then(|| best.len() - 1);
            let mut lowest_draw = floor;
            for &Candidate { hash, weight, position } in candidates {
                let draw = mix(producer ^ hash);
                if draw < lowest_draw {
                    continue;
                }
                lowest_draw = evictable.map_or(0, |rival| best[rival].lowest_rival_draw(weight));
                if draw < lowest_draw {
                    continue;
                }
                let score = Score { cost: negative_log2(draw), weight, draw, position, zone };
                match evictable {
                    Some(rival) if best[rival].precedes(&score) => continue,
                    Some(rival) => drop(best.remove(rival)),
                    None => {}
                }
                best.insert(best.partition_point(|other| other.precedes(&score)), score);
                evictable = self.evictable(&best, zone);
                floor = best
                    .get(self.fanout - 1)
                    .map_or(0, |last| last.lowest_rival_draw(self.heaviest));
            }
        }
        best.iter().map(|score| score.position).collect()
    }

    /// Returns the place in `best` whose member must leave if another consumer of `zone` is to
    /// enter.
    fn evictable(&self, best: &[Score], zone: usize) -> Option<usize> {
        // A zone that may fill the whole list needs no counting.
        let places = if self.zone_limit < self.fanout { 0..best.len() } else { 0..0 };
        let mut of_zone = places.filter(|&place| best[place].zone == zone);
        of_zone.nth(self.zone_limit - 1).or((best.len() == self.fanout).then(|| best.len() - 1))
    }
}

/// Mixes the bits of a number with the finalizer of SplitMix64.
fn mix(mut x: u64) -> u64 {
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

/// Returns −log₂(draw / 2⁶⁴) with 32 bits after the point, which are found one at a time by
/// squaring.
fn negative_log2(draw: u64) -> u64 {
    let zeros = (draw | 1).leading_zeros();
    let mut mantissa = (draw | 1) << zeros;
    let mut fraction = 0;
    for _ in 0..32 {
        let square = u128::from(mantissa) * u128::from(mantissa);
        let bit = (square >> 127) as u32;
        fraction = fraction << 1 | u64::from(bit);
        mantissa = (square >> (63 + bit)) as u64;
    }
    (u64::from(zeros + 1) << 32) - fraction
}
