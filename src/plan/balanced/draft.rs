//! Lists in the making, with the counts that every step consults.

use super::pairs::Pairs;

use crate::plan::groups::Groups;
use crate::plan::shares::Shares;
use crate::plan::topology::{Occupancy, Topology, VACANT};

pub struct Draft<'a> {
    pub topology: &'a Topology,
    pub shares: &'a Shares,
    pub before: &'a Groups,
    /// The lists, end to end. Change them through [`Self::put`] and [`Self::promote`].
    pub places: Vec<u32>,
    pub load: Vec<u32>,
    pub primaries: Vec<u32>,
    pairs: Pairs,
}

impl<'a> Draft<'a> {
    /// Keeps as much of each old list as is valid, and leaves the rest vacant.
    pub fn new(topology: &'a Topology, shares: &'a Shares, before: &'a Groups) -> Self {
        let fanout = topology.fanout;
        let mut draft = Self {
            topology,
            shares,
            before,
            places: Vec::with_capacity(before.len() * fanout),
            load: vec![0; topology.len()],
            primaries: vec![0; topology.len()],
            pairs: Pairs::new(topology.len()),
        };
        let mut kept = Occupancy::new(topology);
        let mut list = Vec::new();
        for (producer, old) in before.iter().enumerate() {
            kept.study(&[], VACANT);
            list.clear();
            let mut members = 0;
            for &consumer in old {
                if members < fanout && consumer != VACANT && kept.admits(consumer) {
                    kept.add(consumer);
                    list.push(consumer);
                    draft.load[consumer as usize] += 1;
                    members += 1;
                } else {
                    list.push(VACANT);
                }
            }
            // A vacancy stays where it arose, so that a newcomer takes the leaver's place.
            let mut vacancies = members..fanout;
            list.retain(|&consumer| consumer != VACANT || vacancies.next().is_some());
            list.resize(fanout, VACANT);
            draft.places.extend(&list);
            draft.count_head(producer, 1);
        }
        draft
    }

    pub fn producers(&self) -> std::ops::Range<usize> {
        0..self.before.len()
    }

    pub fn list(&self, producer: usize) -> &[u32] {
        &self.places[producer * self.topology.fanout..][..self.topology.fanout]
    }

    pub fn place_of(&self, producer: usize, consumer: u32) -> Option<usize> {
        self.list(producer).iter().position(|&member| member == consumer)
    }

    pub fn is_newcomer(&self, producer: usize, consumer: u32) -> bool {
        !self.before[producer].contains(&consumer)
    }

    pub fn is_changed(&self, producer: usize) -> bool {
        self.list(producer) != &self.before[producer]
    }

    /// The places from `first` on whose members can move up to it and leave the old members in
    /// their order: those of the newcomers, and of the first old member.
    pub fn free_to_lead(&self, producer: usize, first: usize) -> impl Iterator<Item = usize> {
        let mut passed_old_member = false;
        (first..self.topology.fanout).filter(move |&place| {
            self.is_newcomer(producer, self.list(producer)[place])
                || !std::mem::replace(&mut passed_old_member, true)
        })
    }

    pub fn load_gap(&self, consumer: u32) -> i64 {
        self.shares.load[consumer as usize].gap(self.load[consumer as usize])
    }

    pub fn primary_gap(&self, consumer: u32) -> i64 {
        self.shares.primaries[consumer as usize].gap(self.primaries[consumer as usize])
    }

    pub fn pair_count(&self, primary: u32, second: u32) -> u32 {
        self.pairs.count(primary, second)
    }

    /// How many lists already start as this one would with `consumer` at `place`.
    pub fn pileup_with(&self, producer: usize, place: usize, consumer: u32) -> u32 {
        match (place, self.list(producer)) {
            (0, &[_, second, ..]) => self.pair_count(consumer, second),
            (1, &[primary, ..]) => self.pair_count(primary, consumer),
            _ => 0,
        }
    }

    /// For each consumer, the producers whose first `depth` places hold it.
    /// One more group, the last, has a producer for each vacancy.
    pub fn holders(&self, depth: usize) -> Groups {
        let vacancies = self.topology.len() as u32;
        let lists = self.places.chunks_exact(self.topology.fanout).zip(0..);
        let holdings = lists.flat_map(|(list, producer)| {
            list[..depth].iter().map(move |&consumer| (consumer.min(vacancies), producer))
        });
        Groups::collect(self.topology.len() + 1, holdings)
    }

    /// Gives a place to `consumer`, and returns who had it.
    pub fn put(&mut self, producer: usize, place: usize, consumer: u32) -> u32 {
        let replaced = self.list(producer)[place];
        for (member, change) in [(replaced, -1), (consumer, 1)] {
            if let Some(load) = self.load.get_mut(member as usize) {
                *load = load.wrapping_add_signed(change);
            }
        }
        if place < 2 {
            self.edit(producer, |list| list[place] = consumer);
        } else {
            self.places[producer * self.topology.fanout + place] = consumer;
        }
        replaced
    }

    /// Moves the member at place `from` up to place `to`; the others keep their order.
    pub fn promote(&mut self, producer: usize, from: usize, to: usize) {
        if from != to {
            self.edit(producer, |list| list[to..=from].rotate_right(1));
        }
    }

    fn edit(&mut self, producer: usize, edit: impl FnOnce(&mut [u32])) {
        self.count_head(producer, -1);
        edit(&mut self.places[producer * self.topology.fanout..][..self.topology.fanout]);
        self.count_head(producer, 1);
    }

    fn count_head(&mut self, producer: usize, change: i32) {
        let list = self.list(producer);
        let (primary, second) = (list[0], list.get(1).copied().unwrap_or(VACANT));
        let Some(primaries) = self.primaries.get_mut(primary as usize) else { return };
        *primaries = primaries.wrapping_add_signed(change);
        if second != VACANT {
            self.pairs.add(primary, second, change);
        }
    }
}
