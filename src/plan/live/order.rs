//! The order in which a rollout changes lists: drained consumers are left first, and no load on the
//! way is more than one list above the higher of its start and its end.
//!
//! Where each list swaps one member, some swap always fits. Otherwise those above that mark would
//! hand places only to each other, and could never come down to their ends.

use crate::plan::model::scramble;
use crate::plan::{Plan, Position};

/// Each round takes a good part of what is left, so this is reached only if nothing fits.
const MOST_ROUNDS: usize = 256;

pub struct Change {
    /// Its index in the roster.
    pub producer: usize,
    /// In thousandths.
    pub weight: i64,
    pub standing: Vec<Position>,
}

/// A rank for each change, on the way to `destination`.
pub fn in_order(destination: &Plan, changes: &[Change]) -> Vec<u32> {
    let mut loads = Loads::new(destination, changes);
    let mut waiting = Vec::from_iter(0..changes.len());
    // Neighbouring ids often share a rack or a service, which should not restart all at once.
    waiting.sort_by_cached_key(|&change| scramble(changes[change].producer as u64));
    let is_inactive =
        |member: &Position| !destination.document.consumers[member.index()].1.is_active();
    let (mut draining, mut others): (Vec<_>, Vec<_>) =
        waiting.into_iter().partition(|&change| changes[change].standing.iter().any(is_inactive));

    let mut order = Vec::with_capacity(changes.len());
    for _ in 0..MOST_ROUNDS {
        let before = order.len();
        order
            .extend(draining.extract_if(.., |&mut change| loads.make_if_it_fits(&changes[change])));
        let needs = loads.needs(draining.iter().map(|&change| &changes[change]));
        order
            .extend(others.extract_if(.., |&mut change| loads.make_room(&changes[change], &needs)));
        if order.len() == before {
            order.extend(
                others.extract_if(.., |&mut change| loads.make_if_it_fits(&changes[change])),
            );
        }
        if order.len() == before {
            break;
        }
    }
    let mut ranks = vec![0; changes.len()];
    order
        .into_iter()
        .chain(draining)
        .chain(others)
        .zip(0..)
        .for_each(|(change, rank)| ranks[change] = rank);
    ranks
}

/// Amounts are in thousandths of a weight.
struct Loads<'a> {
    destination: &'a Plan,
    /// For each consumer, what it can still take.
    room: Vec<i64>,
}

impl<'a> Loads<'a> {
    fn new(destination: &'a Plan, changes: &[Change]) -> Self {
        let mut loads = Self { destination, room: Vec::new() };
        let mut gains = vec![0; destination.document.consumers.len()];
        for change in changes {
            loads.entering(change).for_each(|member| gains[member] += change.weight);
            loads.leaving(change).for_each(|member| gains[member] -= change.weight);
        }
        let heaviest = changes.iter().map(|change| change.weight).max().unwrap_or(0);
        loads.room = gains.into_iter().map(|gain| gain.max(0) + heaviest).collect();
        loads
    }

    fn entering<'c>(&self, change: &'c Change) -> impl Iterator<Item = usize> + use<'a, 'c> {
        let list = self.destination.list_at(change.producer);
        list.iter().filter(|member| !change.standing.contains(member)).map(|member| member.index())
    }

    fn leaving<'c>(&self, change: &'c Change) -> impl Iterator<Item = usize> + use<'a, 'c> {
        let list = self.destination.list_at(change.producer);
        change.standing.iter().filter(|member| !list.contains(member)).map(|member| member.index())
    }

    fn make_if_it_fits(&mut self, change: &Change) -> bool {
        let weight = change.weight;
        let fits = self.entering(change).all(|member| self.room[member] >= weight);
        if fits {
            self.entering(change).for_each(|member| self.room[member] -= weight);
            self.leaving(change).for_each(|member| self.room[member] += weight);
        }
        fits
    }

    /// For each consumer, the room that these changes ask for.
    fn needs<'c>(&self, changes: impl Iterator<Item = &'c Change>) -> Vec<i64> {
        let mut needs = vec![0; self.room.len()];
        for change in changes {
            self.entering(change).for_each(|member| needs[member] += change.weight);
        }
        needs
    }

    /// Makes a change only if it relieves a consumer that lacks the room that is needed.
    fn make_room(&mut self, change: &Change, needs: &[i64]) -> bool {
        self.leaving(change).any(|member| self.room[member] < needs[member])
            && self.make_if_it_fits(change)
    }
}
