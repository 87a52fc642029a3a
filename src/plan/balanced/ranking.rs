//! Consumers in the order in which they should get places, zone by zone, so that a search can
//! pass over a full zone in one step.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::plan::topology::{Occupancy, Topology};

/// The lowest rank is served first: the greatest need, then the greatest wish, then the lowest lot.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub need: Reverse<i64>,
    pub wish: Reverse<i64>,
    pub lot: u32,
    pub consumer: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ZoneOrder {
    /// The zone of the first consumer comes first.
    ByBestMember,
    /// The zone with the greatest need in all comes first: it has the fewest lists to spare.
    ByTotalNeed,
}

pub struct Ranking<'a> {
    topology: &'a Topology,
    order: ZoneOrder,
    ranks: Vec<Option<Rank>>,
    zones: Vec<Zone>,
    /// The zones that have a ranked consumer.
    queue: BTreeSet<ZoneRank>,
}

type ZoneRank = (Reverse<i64>, Rank);

struct Zone {
    members: BTreeSet<Rank>,
    total_need: i64,
}

impl Zone {
    fn rank(&self, order: ZoneOrder) -> Option<ZoneRank> {
        let need = if order == ZoneOrder::ByTotalNeed { self.total_need } else { 0 };
        Some((Reverse(need), *self.members.first()?))
    }
}

impl<'a> Ranking<'a> {
    /// Consumers without a rank are left out.
    pub fn new(
        topology: &'a Topology,
        order: ZoneOrder,
        rank: impl FnMut(u32) -> Option<Rank>,
    ) -> Self {
        let ranks: Vec<_> = topology.consumers().map(rank).collect();
        let zone = |members: &[u32]| {
            let members: BTreeSet<Rank> =
                members.iter().filter_map(|&member| ranks[member as usize]).collect();
            Zone { total_need: members.iter().map(|rank| rank.need.0).sum(), members }
        };
        let zones: Vec<_> = topology.zone_members.iter().map(zone).collect();
        let queue = zones.iter().filter_map(|zone| zone.rank(order)).collect();
        Self { topology, order, ranks, zones, queue }
    }

    pub fn set(&mut self, consumer: u32, rank: Option<Rank>) {
        let zone = &mut self.zones[self.topology.zone_of(consumer)];
        if let Some(queued) = zone.rank(self.order) {
            self.queue.remove(&queued);
        }
        if let Some(old) = std::mem::replace(&mut self.ranks[consumer as usize], rank) {
            zone.members.remove(&old);
            zone.total_need -= old.need.0;
        }
        if let Some(new) = rank {
            zone.members.insert(new);
            zone.total_need += new.need.0;
        }
        self.queue.extend(zone.rank(self.order));
    }

    pub fn first(&self) -> Option<u32> {
        self.queue.first().map(|(_, rank)| rank.consumer)
    }

    /// The ranked members of each zone that has room in `list`, the first zone first.
    pub fn open_zones(&self, list: &Occupancy) -> impl Iterator<Item = &BTreeSet<Rank>> {
        let zones = self.queue.iter().map(|(_, best)| self.topology.zone_of(best.consumer));
        zones.filter(|&zone| list.has_room_in(zone)).map(|zone| &self.zones[zone].members)
    }

    /// The consumers that fit `list`, zone after zone.
    pub fn fitting(&self, list: &Occupancy) -> impl Iterator<Item = u32> {
        self.open_zones(list)
            .flatten()
            .map(|rank| rank.consumer)
            .filter(|&consumer| !list.holds(consumer))
    }
}
