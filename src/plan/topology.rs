//! The active consumers as the strategies see them: numbers, weights and zones.

use hashbrown::HashMap;

use super::groups::Groups;
use crate::pool::{Document, Spread};

/// A place in a list that no consumer holds.
pub const VACANT: u32 = u32::MAX;

/// Consumers are numbered from 0 among the active ones, in order of id.
pub struct Topology {
    pub fanout: usize,
    /// The most consumers of one zone that a list may hold.
    pub zone_limit: usize,
    /// Each consumer's position in the document.
    pub position: Vec<u32>,
    pub weight: Vec<u64>,
    /// A pool without zones is one zone, whose limit is the fanout.
    pub zone: Vec<u32>,
    pub zone_members: Groups,
}

impl Topology {
    pub fn of(document: &Document) -> Self {
        let fanout = document.settings.fanout;
        let (mut position, mut weight, mut zone) = (Vec::new(), Vec::new(), Vec::new());
        let mut zones = HashMap::new();
        for (index, (_, consumer)) in (0..).zip(&document.consumers) {
            if consumer.is_active() {
                let name =
                    consumer.zone.as_ref().filter(|_| document.settings.spread == Spread::Zone);
                let next = zones.len() as u32;
                zone.push(*zones.entry(name).or_insert(next));
                position.push(index);
                weight.push(consumer.weight.thousandths());
            }
        }
        let zone_members = Groups::collect(zones.len(), zone.iter().copied().zip(0..));
        let room = |limit: usize| {
            zone_members.iter().map(|members| members.len().min(limit)).sum::<usize>()
        };
        let zone_limit = (1..fanout).find(|&limit| room(limit) >= fanout).unwrap_or(fanout);
        Self { fanout, zone_limit, position, weight, zone, zone_members }
    }

    pub fn len(&self) -> usize {
        self.position.len()
    }

    pub fn consumers(&self) -> std::ops::Range<u32> {
        0..self.len() as u32
    }

    pub fn zone_of(&self, consumer: u32) -> usize {
        self.zone[consumer as usize] as usize
    }

    /// Whether all weights are equal, and any `fanout` consumers make a valid list.
    pub fn is_uniform(&self) -> bool {
        let never_full = |members: &[u32]| members.len().min(self.fanout) <= self.zone_limit;
        self.weight.array_windows().all(|[a, b]| a == b) && self.zone_members.iter().all(never_full)
    }

    /// The number of the consumer at a position in the document, if it is active.
    pub fn number_of(&self, position: usize) -> Option<u32> {
        self.position.binary_search(&(position as u32)).ok().map(|number| number as u32)
    }
}

/// Who is in the one list under study, so that asking whether a consumer fits takes constant time.
pub struct Occupancy<'a> {
    topology: &'a Topology,
    members: Vec<u32>,
    held: Vec<bool>,
    per_zone: Vec<u16>,
}

impl<'a> Occupancy<'a> {
    pub fn new(topology: &'a Topology) -> Self {
        let (held, per_zone) = (vec![false; topology.len()], vec![0; topology.zone_members.len()]);
        Self { topology, members: Vec::new(), held, per_zone }
    }

    /// Turns to `list`, as it would be without `leaving`.
    pub fn study(&mut self, list: &[u32], leaving: u32) {
        for member in self.members.drain(..) {
            self.held[member as usize] = false;
            self.per_zone[self.topology.zone_of(member)] = 0;
        }
        list.iter()
            .filter(|&&member| member != VACANT && member != leaving)
            .for_each(|&member| self.add(member));
    }

    pub fn add(&mut self, consumer: u32) {
        self.members.push(consumer);
        self.held[consumer as usize] = true;
        self.per_zone[self.topology.zone_of(consumer)] += 1;
    }

    pub fn holds(&self, consumer: u32) -> bool {
        self.held[consumer as usize]
    }

    pub fn has_room_in(&self, zone: usize) -> bool {
        usize::from(self.per_zone[zone]) < self.topology.zone_limit
    }

    pub fn admits(&self, consumer: u32) -> bool {
        !self.holds(consumer) && self.has_room_in(self.topology.zone_of(consumer))
    }
}
