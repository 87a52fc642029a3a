//! Each consumer's fair part of the places and of the primaries.

use super::topology::Topology;

/// A fraction in fixed point. Its floor and ceiling are exact; the bits between only rank consumers.
#[derive(Clone, Copy, Default)]
pub struct Share(i64);

impl Share {
    const POINT: u32 = 36;

    fn new(numerator: u128, denominator: u128) -> Self {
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

    /// To three decimals, for people.
    pub fn rounded(self) -> f64 {
        ((i128::from(self.0) * 1000 + (1 << (Self::POINT - 1))) >> Self::POINT) as f64 / 1000.0
    }
}

pub struct Shares {
    pub load: Vec<Share>,
    pub primaries: Vec<Share>,
    /// Consumers that are in every list, and whose weight asks for more.
    pub capped_consumers: Vec<u32>,
    /// Zones that fill their limit in every list, and whose weight asks for more.
    pub capped_zones: Vec<usize>,
}

impl Shares {
    pub fn of(topology: &Topology, producers: usize) -> Self {
        let mut shares = Self {
            load: vec![Share::default(); topology.len()],
            primaries: in_proportion(topology, producers),
            capped_consumers: Vec::new(),
            capped_zones: Vec::new(),
        };
        let all_zones = (0..topology.zone_members.len()).collect();
        shares.raise(topology, producers as u128, all_zones, (producers * topology.fanout) as u128);
        shares.capped_consumers.sort_unstable();
        shares.capped_zones.sort_unstable();
        shares
    }

    pub fn is_capped(&self) -> bool {
        !self.capped_consumers.is_empty() || !self.capped_zones.is_empty()
    }

    /// Shares out `places` among the consumers of `zones`.
    ///
    /// Each pass sets aside whoever the present level takes past a cap, which raises the level for
    /// the rest. At most `fanout` consumers or zones can be capped, so the passes are few.
    fn raise(
        &mut self,
        topology: &Topology,
        producers: u128,
        mut zones: Vec<usize>,
        mut places: u128,
    ) {
        let zone_cap = topology.zone_limit as u128 * producers;
        let weights = |zone: usize| {
            topology.zone_members[zone]
                .iter()
                .map(|&consumer| u128::from(topology.weight[consumer as usize]))
        };
        // Places per unit of weight.
        let (mut numerator, mut denominator) = (0, 1);
        loop {
            let cap = producers * denominator;
            for zone in zones.extract_if(.., |&mut zone| {
                weights(zone).map(|weight| (weight * numerator).min(cap)).sum::<u128>()
                    > zone_cap * denominator
            }) {
                self.raise(topology, producers, vec![zone], zone_cap);
                self.capped_zones.push(zone);
                places -= zone_cap;
            }
            let (mut free_places, mut free_weight) = (places, 0);
            for weight in zones.iter().flat_map(|&zone| weights(zone)) {
                if weight * numerator > cap {
                    free_places -= producers
                } else {
                    free_weight += weight
                }
            }
            if free_places * denominator == numerator * free_weight {
                break;
            }
            (numerator, denominator) = (free_places, free_weight);
        }
        for &consumer in zones.iter().flat_map(|&zone| &topology.zone_members[zone]) {
            let wanted = u128::from(topology.weight[consumer as usize]) * numerator;
            if wanted > producers * denominator {
                self.capped_consumers.push(consumer);
            }
            self.load[consumer as usize] =
                Share::new(wanted.min(producers * denominator), denominator);
        }
    }
}

/// `total`, divided by weight alone.
pub fn in_proportion(topology: &Topology, total: usize) -> Vec<Share> {
    let all: u64 = topology.weight.iter().sum();
    let share = |&weight: &u64| Share::new(total as u128 * u128::from(weight), all.into());
    topology.weight.iter().map(share).collect()
}
