//! Consumers in the order in which they should get places, zone by zone, so that a search can
//! pass over a full zone in one step.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::plan::model::{Active, Occupancy, PerActive, Topology, scramble};

/// The lowest rank is served first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    /// The consumer is this far below its share of what is being handed out.
    pub gap: Reverse<i64>,
    /// The gap in the consumer's other measure decides among equal gaps.
    pub secondary_gap: Reverse<i64>,
    pub tie_break: TieBreak,
    pub consumer: Active,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct TieBreak {
    /// Consumers that lie close in memory share this number, so that a large pool is worked on from
    /// the processor's cache.
    pub neighbourhood: u16,
    pub own: u16,
}

impl TieBreak {
    pub fn drawn(consumer: Active, salt: u64) -> Self {
        const NEIGHBOURS: usize = 128;
        let draw = |subject: usize| scramble(salt ^ subject as u64);
        Self {
            neighbourhood: draw(consumer.index() / NEIGHBOURS) as u16,
            own: (draw(consumer.index()) >> 48) as u16,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ZoneOrder {
    /// The zone of the first consumer comes first.
    BestMember,
    /// The zone with the greatest gap in all comes first: it has the fewest lists to spare.
    TotalGap,
    /// The zone that has closed the least part of its first gap comes first, so that all keep pace.
    PartLeft,
}

pub struct ConsumerQueue<'a> {
    topology: &'a Topology,
    order: ZoneOrder,
    ranks: PerActive<Option<Rank>>,
    zones: Vec<Zone>,
    /// The zones that have a ranked consumer.
    queue: BTreeSet<ZoneRank>,
}

type ZoneRank = (Reverse<i64>, Rank);

struct Zone {
    members: BTreeSet<Rank>,
    total_gap: i64,
    first_gap: i64,
}

impl Zone {
    fn rank(&self, order: ZoneOrder) -> Option<ZoneRank> {
        let gap = match order {
            ZoneOrder::BestMember => 0,
            ZoneOrder::TotalGap => self.total_gap,
            ZoneOrder::PartLeft => ((i128::from(self.total_gap) << 20)
                / i128::from(self.first_gap.max(1)))
            .clamp(-1 << 62, 1 << 62) as i64,
        };
        Some((Reverse(gap), *self.members.first()?))
    }
}

impl<'a> ConsumerQueue<'a> {
    /// Queues the consumers that have a rank.
    pub fn new(
        topology: &'a Topology,
        order: ZoneOrder,
        rank: impl FnMut(Active) -> Option<Rank>,
    ) -> Self {
        let ranks: PerActive<_> = topology.consumers().map(rank).collect();
        let zone = |members: &[Active]| {
            let members: BTreeSet<Rank> =
                members.iter().filter_map(|&member| ranks[member]).collect();
            let total_gap = members.iter().map(|rank| rank.gap.0).sum();
            Zone { total_gap, first_gap: total_gap, members }
        };
        let zones: Vec<_> = topology.zone_members.iter().map(zone).collect();
        let queue = zones.iter().filter_map(|zone| zone.rank(order)).collect();
        Self { topology, order, ranks, zones, queue }
    }

    pub fn set(&mut self, consumer: Active, rank: Option<Rank>) {
        if self.ranks[consumer] == rank {
            return;
        }
        let zone = &mut self.zones[self.topology.zone_of(consumer)];
        if let Some(queued) = zone.rank(self.order) {
            remove(&mut self.queue, &queued);
        }
        if let Some(old) = std::mem::replace(&mut self.ranks[consumer], rank) {
            remove(&mut zone.members, &old);
            zone.total_gap -= old.gap.0;
        }
        if let Some(new) = rank {
            zone.members.insert(new);
            zone.total_gap += new.gap.0;
        }
        self.queue.extend(zone.rank(self.order));
    }

    pub fn first(&self) -> Option<Active> {
        self.queue.first().map(|(_, rank)| rank.consumer)
    }

    /// Returns the zones that have a ranked member, in the queue's order.
    pub fn zones(&self) -> impl Iterator<Item = usize> {
        self.queue.iter().map(|(_, best)| self.topology.zone_of(best.consumer))
    }

    pub fn members(&self, zone: usize) -> impl Iterator<Item = Active> {
        self.zones[zone].members.iter().map(|rank| rank.consumer)
    }

    pub fn total_gap(&self, zone: usize) -> i64 {
        self.zones[zone].total_gap
    }

    /// Returns the ranked members of each zone that has room in `list`, in the queue's order.
    pub fn open_zones(&self, list: &Occupancy) -> impl Iterator<Item = &BTreeSet<Rank>> {
        self.zones().filter(|&zone| list.has_room_in(zone)).map(|zone| &self.zones[zone].members)
    }

    /// Returns the consumers that fit `list`, one zone after another.
    pub fn fitting(&self, list: &Occupancy) -> impl Iterator<Item = Active> {
        self.open_zones(list)
            .flatten()
            .map(|rank| rank.consumer)
            .filter(|&consumer| !list.excludes(consumer))
    }
}

/// Removes an item. That is mostly the first one, which takes no search.
fn remove<T: Ord>(set: &mut BTreeSet<T>, item: &T) {
    if set.first() == Some(item) {
        set.pop_first();
    } else {
        set.remove(item);
    }
}
