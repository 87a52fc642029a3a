//! Each consumer's fair part of the places and of the primaries.

use std::ops::Index;

use super::{Active, ConsumerClasses, Measure, PerActive, Topology};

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

    /// Returns the share minus `count`, in a unit that is only good for comparing.
    pub fn gap(self, count: u32) -> i64 {
        self.0 - (i64::from(count) << Self::POINT)
    }

    pub fn thousandths(self) -> i64 {
        ((i128::from(self.0) * 1000 + (1 << (Self::POINT - 1))) >> Self::POINT) as i64
    }

    /// Rounds the share to three decimals, for people to read.
    pub fn rounded(self) -> f64 {
        self.thousandths() as f64 / 1000.0
    }
}

pub struct Shares {
    pub load: PerActive<Share>,
    pub primaries: PerActive<Share>,
    /// This is true if a cap keeps some share below what its weight asks for.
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
    /// Keeps the shares of some consumers, which are numbered anew.
    pub fn among(&self, chosen: &[Active]) -> Self {
        Self { load: self.load.among(chosen), primaries: self.primaries.among(chosen), ..*self }
    }
}

/// The shares that the consumers would have of a single producer. The shares of any number of
/// producers are in proportion.
#[derive(Debug)]
pub struct Rates {
    /// The places that a unit of weight gets in each zone, as numerator and denominator.
    levels: Vec<(u128, u128)>,
    total_weight: u128,
    /// The zones that fill their limit in every list, and whose weight asks for more.
    pub capped_zones: Vec<usize>,
    pub is_capped: bool,
}

impl Rates {
    pub fn of(topology: &Topology, classes: &ConsumerClasses) -> Self {
        let (firsts, zones) = (topology.among(&classes.firsts), topology.zone_members.len());
        let weights = firsts.weight.values().zip(classes.sizes.values());
        let mut rates = Self {
            levels: vec![(0, 1); zones],
            total_weight: weights.map(|(&it, &size)| u128::from(it) * u128::from(size)).sum(),
            capped_zones: Vec::new(),
            is_capped: false,
        };
        rates.water_fill(&firsts, &classes.sizes, (0..zones).collect(), topology.fanout as u128);
        rates.capped_zones.sort_unstable();
        rates
    }

    pub fn load(&self, topology: &Topology, consumer: Active, producers: usize) -> Share {
        let (asked, most) = self.places(topology, consumer);
        Share::new(asked.min(most) * producers as u128, most)
    }

    /// Tells whether a consumer is in every list, and its weight asks for more.
    pub fn caps(&self, topology: &Topology, consumer: Active) -> bool {
        let (asked, most) = self.places(topology, consumer);
        asked > most
    }

    /// Returns the places that a consumer asks for in one list, as numerator and denominator.
    fn places(&self, topology: &Topology, consumer: Active) -> (u128, u128) {
        let (numerator, denominator) = self.levels[topology.zone_of(consumer)];
        (u128::from(topology.weight[consumer]) * numerator, denominator)
    }

    /// Returns a consumer's part of `total`, by its weight alone.
    pub fn part(&self, topology: &Topology, consumer: Active, total: usize) -> Share {
        Share::new(total as u128 * u128::from(topology.weight[consumer]), self.total_weight)
    }

    /// Does what [`Self::part`] does for an amount that may be too large for a [`Share`], and rounds.
    pub fn part_of_amount(&self, topology: &Topology, consumer: Active, total: i64) -> i64 {
        let scaled = total as u128 * u128::from(topology.weight[consumer]);
        ((scaled + self.total_weight / 2) / self.total_weight) as i64
    }

    /// Works out the shares of some consumers, which are numbered anew.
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
        firsts: &Topology,
        sizes: &PerActive<u32>,
        mut zones: Vec<usize>,
        mut places: u128,
    ) {
        let zone_cap = firsts.zone_limit as u128;
        // Each weight comes with the number of consumers that have it.
        let weights = |zone: usize| {
            let members = firsts.zone_members[zone].iter();
            members.map(|&class| (u128::from(firsts.weight[class]), u128::from(sizes[class])))
        };
        // This fraction is the level: the places that a unit of weight gets.
        let (mut numerator, mut denominator) = (0, 1);
        loop {
            let cap = denominator;
            for zone in zones.extract_if(.., |&mut zone| {
                weights(zone)
                    .map(|(weight, size)| (weight * numerator).min(cap) * size)
                    .sum::<u128>()
                    > zone_cap * denominator
            }) {
                self.water_fill(firsts, sizes, vec![zone], zone_cap);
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
