//! Who is in one list, so that asking whether another consumer fits it takes constant time.

use super::{Active, PerActive, Topology};

pub struct Occupancy<'a> {
    topology: &'a Topology,
    members: Vec<Active>,
    held: PerActive<bool>,
    per_zone: Vec<u16>,
    barred: Option<Active>,
}

impl<'a> Occupancy<'a> {
    pub fn new(topology: &'a Topology) -> Self {
        let held = PerActive::filled(false, topology.len());
        let per_zone = vec![0; topology.zone_members.len()];
        Self { topology, members: Vec::new(), held, per_zone, barred: None }
    }

    /// Names the consumer that no list may hold from now on, until this is called again.
    pub fn bar(&mut self, consumer: Option<Active>) {
        self.barred = consumer;
    }

    pub fn clear(&mut self) {
        for member in self.members.drain(..) {
            self.held[member] = false;
            self.per_zone[self.topology.zone_of(member)] = 0;
        }
    }

    pub fn reset_to(&mut self, list: &[Active]) {
        self.reset_to_all_but(list, Active::VACANT);
    }

    /// Starts over with the members of `list`, except for `leaving`.
    pub fn reset_to_all_but(&mut self, list: &[Active], leaving: Active) {
        self.clear();
        list.iter()
            .filter(|&&member| !member.is_vacant() && member != leaving)
            .for_each(|&member| self.add(member));
    }

    /// Starts over with the first `candidates` that make a valid list, and returns those. There may
    /// be too few.
    pub fn first_to_fit(&mut self, candidates: impl IntoIterator<Item = Active>) -> Vec<Active> {
        self.clear();
        for consumer in candidates.into_iter().filter(|consumer| !consumer.is_vacant()) {
            if self.members.len() < self.topology.fanout && self.admits(consumer) {
                self.add(consumer);
            }
        }
        self.members.clone()
    }

    pub fn add(&mut self, consumer: Active) {
        self.members.push(consumer);
        self.held[consumer] = true;
        self.per_zone[self.topology.zone_of(consumer)] += 1;
    }

    pub fn holds(&self, consumer: Active) -> bool {
        self.held[consumer]
    }

    /// Tells whether a consumer is in the list already, or barred from it.
    pub fn excludes(&self, consumer: Active) -> bool {
        self.holds(consumer) || self.barred == Some(consumer)
    }

    pub fn has_room_in(&self, zone: usize) -> bool {
        usize::from(self.per_zone[zone]) < self.topology.zone_limit
    }

    /// Tells whether the list would still be valid with this consumer in it.
    pub fn admits(&self, consumer: Active) -> bool {
        !self.excludes(consumer) && self.has_room_in(self.topology.zone_of(consumer))
    }
}
