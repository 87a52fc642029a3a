//! Appends stand-ins to the lists that an urgent drain has left short. It changes no other place.

use std::cmp::Reverse;

use itertools::Itertools;

use super::consumer_queue::{ConsumerQueue, Rank, TieBreak, ZoneOrder};
use crate::plan::model::{Active, Measure, Model, Occupancy, PerActive};

/// The lists choose their stand-ins again and again, until about this many choices have been made.
const CHOICES: usize = 2048;

pub struct ShortList {
    /// The producer's index in the roster.
    pub producer: usize,
    /// A member that may stay although it is not active is here as a vacancy.
    pub members: Vec<Active>,
    /// These stand in only if all others that fit are shunned.
    pub avoided: Vec<Active>,
}

/// Fills each list up. `loads` must count the members that the lists have now. Each group of the
/// `shunned` is chosen only if no consumer before it fits.
///
/// Each stand-in is the consumer furthest below its share that fits. The last lists may find only
/// full ones that way, so all then choose again, with other tie-breaks. That never makes the loads
/// less even.
pub fn fill(
    lists: &mut [ShortList],
    model: &Model,
    loads: PerActive<i64>,
    shunned: &[Vec<Active>],
) {
    let fanout = model.topology.fanout;
    let open_lists = lists.iter_mut().filter(|list| list.members.len() < fanout);
    let mut open_lists = Vec::from_iter(open_lists.map(|list| (list.members.len(), list)));
    open_lists.sort_by_key(|(_, list)| Reverse(model.weight(list.producer)));
    let vacancies: usize = open_lists.iter().map(|(kept, _)| fanout - kept).sum();
    if vacancies == 0 {
        return;
    }

    let mut candidates = Candidates::new(model, loads, shunned, vacancies);
    for _ in 0..(CHOICES / vacancies).max(2) {
        for (kept, list) in &mut open_lists {
            let weight = model.weight(list.producer);
            list.members.drain(*kept..).for_each(|stand_in| candidates.add(stand_in, -weight));
            while list.members.len() < fanout
                && let Some(stand_in) = candidates.best_for(list)
            {
                list.members.push(stand_in);
                candidates.add(stand_in, weight);
            }
        }
    }
}

struct Candidates<'a> {
    model: &'a Model,
    loads: PerActive<i64>,
    /// It is 0 for a consumer that is not shunned.
    reluctance: PerActive<u8>,
    queue: ConsumerQueue<'a>,
    list: Occupancy<'a>,
    /// This rises with each change, so that ties fall another way each time.
    salt: u64,
}

impl<'a> Candidates<'a> {
    /// Queues only as many of each zone's neediest consumers as could be chosen.
    fn new(
        model: &'a Model,
        loads: PerActive<i64>,
        shunned: &[Vec<Active>],
        vacancies: usize,
    ) -> Self {
        let topology = &*model.topology;
        let mut reluctance = PerActive::filled(0, topology.len());
        for (group, level) in shunned.iter().zip(1..) {
            group.iter().for_each(|&consumer| reluctance[consumer] = level);
        }
        let rank = |consumer| rank(model, consumer, loads[consumer], reluctance[consumer], 0);
        let mut is_queued = PerActive::filled(false, topology.len());
        for zone in topology.zone_members.iter() {
            let ranks = zone.iter().map(|&consumer| rank(consumer));
            let neediest = ranks.k_smallest_relaxed(vacancies + 2 * topology.fanout);
            neediest.for_each(|rank| is_queued[rank.consumer] = true);
        }
        let queue = ConsumerQueue::new(topology, ZoneOrder::BestMember, |consumer| {
            is_queued[consumer].then(|| rank(consumer))
        });
        Self { model, loads, reluctance, queue, list: Occupancy::new(topology), salt: 0 }
    }

    fn add(&mut self, consumer: Active, weight: i64) {
        self.loads[consumer] += weight;
        self.salt += 1;
        let (load, reluctance) = (self.loads[consumer], self.reluctance[consumer]);
        self.queue.set(consumer, Some(rank(self.model, consumer, load, reluctance, self.salt)));
    }

    fn best_for(&mut self, list: &ShortList) -> Option<Active> {
        self.list.bar(self.model.rules.barred(list.producer));
        self.list.reset_to(&list.members);
        let choices = [self.best_but(&list.avoided), self.best_but(&[])];
        choices.into_iter().flatten().min_by_key(|&consumer| self.reluctance[consumer])
    }

    fn best_but(&self, avoided: &[Active]) -> Option<Active> {
        let fits =
            |rank: &&Rank| !self.list.excludes(rank.consumer) && !avoided.contains(&rank.consumer);
        let mut best = None;
        for zone in self.queue.open_zones(&self.list) {
            // The zones come in the order of their best members.
            if best.is_some() && zone.first() > best {
                break;
            }
            best = best.into_iter().chain(zone.iter().find(fits)).min();
        }
        best.map(|rank| rank.consumer)
    }
}

/// Those that are shunned alike are ranked by how far they are below their share.
fn rank(model: &Model, consumer: Active, load: i64, reluctance: u8, salt: u64) -> Rank {
    Rank {
        gap: Reverse(-i64::from(reluctance)),
        secondary_gap: Reverse(model.share(Measure::Load, consumer) - load),
        tie_break: TieBreak::drawn(consumer, salt),
        consumer,
    }
}
