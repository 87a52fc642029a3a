//! Each consumer's fair part of the places and of the primaries.

use std::ops::Index;

use super::{Active, Measure, Peers, PerActive, Topology};

/// A fraction in fixed point. Its floor and ceiling are exact; the bits between only rank consumers.
#[derive(Clone, Copy, Default)]
pub struct Share(i64);

impl Share {
    const POINT: u32 = 36;

    pub(super) fn new(numerator: u128, denominator: u128) -> Self {
        let scaled = numerator << Self::POINT;
        // The lowest bit keeps a tiny remainder from passing for a whole number.
        Self((scaled / denominator) as i64 | i64::from(!scaled.is_multiple_of(denominator)))
    }

    pub fn floor(self) -> u32 {
        (self.0 >> Self::POINT) as u32
    }

    pub fn ceiling(self) -> u32 {
        self.floor() + u32::from(self.gap(self.floor()) > 0)
    }

    pub fn allows(self, count: u32) -> bool {
        (self.floor()..=self.ceiling()).contains(&count)
    }

    /// The share minus `count`, for comparing.
    pub fn gap(self, count: u32) -> i64 {
        self.0 - (i64::from(count) << Self::POINT)
    }

    pub fn thousandths(self) -> i64 {
        ((i128::from(self.0) * 1000 + (1 << (Self::POINT - 1))) >> Self::POINT) as i64
    }

    /// To three decimals, for people.
    pub fn rounded(self) -> f64 {
        self.thousandths() as f64 / 1000.0
    }
}

pub struct Shares {
    pub load: PerActive<Share>,
    pub primaries: PerActive<Share>,
    /// Whether a cap takes some share away from its weight.
    pub is_capped: bool,
}

impl Index<Measure> for Shares {
    type Output = PerActive<Share>;

    fn index(&self, measure: Measure) -> &PerActive<Share> {
        match measure {
            Measure::Load => &self.load,
            Measure::Primaries => &self.primaries,
        }
    }
}

impl Shares {
    /// Those of these consumers, which are numbered anew.
    pub fn among(&self, chosen: &[Active]) -> Self {
        Self { load: self.load.among(chosen), primaries: self.primaries.among(chosen), ..*self }
    }
}

/// The shares of one producer. Those of any number are in proportion.
#[derive(Debug)]
pub struct Rates {
    /// For each zone, the places for a unit of weight, as a fraction.
    levels: Vec<(u128, u128)>,
    total_weight: u128,
    /// Zones that fill their limit in every list, and whose weight asks for more.
    pub capped_zones: Vec<usize>,
    pub is_capped: bool,
}

impl Rates {
    pub fn of(topology: &Topology, peers: &Peers) -> Self {
        let (groups, zones) = (topology.among(&peers.firsts), topology.zone_members.len());
        let weights = groups.weight.values().zip(peers.sizes.values());
        let mut rates = Self {
            levels: vec![(0, 1); zones],
            total_weight: weights.map(|(&it, &size)| u128::from(it) * u128::from(size)).sum(),
            capped_zones: Vec::new(),
            is_capped: false,
        };
        rates.water_fill(&groups, &peers.sizes, (0..zones).collect(), topology.fanout as u128);
        rates.capped_zones.sort_unstable();
        rates
    }

    pub fn load(&self, topology: &Topology, consumer: Active, producers: usize) -> Share {
        let (asked, most) = self.places(topology, consumer);
        Share::new(asked.min(most) * producers as u128, most)
    }

    /// Whether a consumer is in every list, and its weight asks for more.
    pub fn caps(&self, topology: &Topology, consumer: Active) -> bool {
        let (asked, most) = self.places(topology, consumer);
        asked > most
    }

    /// The places that a consumer asks for in one list, as a fraction.
    fn places(&self, topology: &Topology, consumer: Active) -> (u128, u128) {
        let (numerator, denominator) = self.levels[topology.zone_of(consumer)];
        (u128::from(topology.weight[consumer]) * numerator, denominator)
    }

    /// A consumer's part of `total`, by weight alone.
    pub fn part(&self, topology: &Topology, consumer: Active, total: usize) -> Share {
        Share::new(total as u128 * u128::from(topology.weight[consumer]), self.total_weight)
    }

    /// Those of these consumers, which are numbered anew.
    pub fn shares(&self, topology: &Topology, consumers: &[Active], producers: usize) -> Shares {
        let both =
            |&it: &Active| (self.load(topology, it, producers), self.part(topology, it, producers));
        let (load, primaries) = consumers.iter().map(both).unzip();
        // With no producers, nobody is denied anything.
        Shares { load, primaries, is_capped: self.is_capped && producers > 0 }
    }

    /// Shares out `places` among the consumers of `zones`, by water-filling.
    ///
    /// Each pass sets aside whoever the present level takes past a cap, which raises the level for
    /// the rest. At most `fanout` consumers or zones can be capped, so the passes are few.
    fn water_fill(
        &mut self,
        groups: &Topology,
        sizes: &PerActive<u32>,
        mut zones: Vec<usize>,
        mut places: u128,
    ) {
        let zone_cap = groups.zone_limit as u128;
        // Each with the number of consumers that have it.
        let weights = |zone: usize| {
            let members = groups.zone_members[zone].iter();
            members.map(|&group| (u128::from(groups.weight[group]), u128::from(sizes[group])))
        };
        // Places per unit of weight.
        let (mut numerator, mut denominator) = (0, 1);
        loop {
            let cap = denominator;
            for zone in zones.extract_if(.., |&mut zone| {
                weights(zone)
                    .map(|(weight, size)| (weight * numerator).min(cap) * size)
                    .sum::<u128>()
                    > zone_cap * denominator
            }) {
                self.water_fill(groups, sizes, vec![zone], zone_cap);
                self.capped_zones.push(zone);
                self.is_capped = true;
                places -= zone_cap;
            }
            let (mut free_places, mut free_weight) = (places, 0);
            for (weight, size) in zones.iter().flat_map(|&zone| weights(zone)) {
                if weight * numerator > cap {
                    free_places -= size
                } else {
                    free_weight += weight * size
                }
            }
            if free_places * denominator == numerator * free_weight {
                break;
            }
            (numerator, denominator) = (free_places, free_weight);
        }
        for zone in zones {
            self.levels[zone] = (numerator, denominator);
            self.is_capped |= weights(zone).any(|(weight, _)| weight * numerator > denominator);
        }
    }
}
