//! Picks each list's primary so that the counts are even and the fewest lists are disturbed.
//!
//! The nodes are the consumers and a bank. A consumer passes primaries to the bank, free of charge
//! between the floor and the ceiling of its share; a step hands a list's lead to another member.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::draft::Draft;
use super::flow::{self, Level, Network};
use crate::plan::groups::Groups;

// Each cost outweighs the one before it in every list of the largest pool.
const REORDER_CHANGED_LIST: i64 = 1;
const REORDER_UNCHANGED_LIST: i64 = 1 << 20;
const MISS_BOUND: i64 = 1 << 40;

/// The place of the chosen primary in each list, or `None` if the first will do in all.
pub fn choose(draft: &Draft) -> Option<Vec<u8>> {
    let shares = &draft.shares.primaries;
    let banked: Vec<_> = shares
        .iter()
        .zip(&draft.primaries)
        .map(|(share, &n)| n.clamp(share.floor(), share.ceiling()))
        .collect();
    if banked == draft.primaries {
        return None;
    }
    let mut network = Primaries {
        draft,
        chosen: vec![0; draft.before.len()],
        counts: draft.primaries.clone(),
        bank_surplus: banked.iter().map(|&n| i64::from(n)).sum::<i64>() - draft.before.len() as i64,
        banked,
        prices: vec![0; shares.len() + 1],
        led: Groups::new(),
        disturbance: disturbances(draft),
    };
    while flow::saturate(&mut network).is_some() && network.raise_prices() {}
    Some(network.chosen)
}

/// What it does to a list if the member at some place leads it.
#[derive(Clone, Copy)]
enum Disturbance {
    None,
    ReordersChanged,
    ReordersUnchanged,
}

fn disturbances(draft: &Draft) -> Vec<Disturbance> {
    let fanout = draft.topology.fanout;
    let mut all = vec![Disturbance::ReordersUnchanged; draft.places.len()];
    for (producer, list) in all.chunks_exact_mut(fanout).enumerate() {
        if draft.is_changed(producer) {
            list.fill(Disturbance::ReordersChanged);
            draft.free_to_lead(producer, 0).for_each(|place| list[place] = Disturbance::None);
        }
        list[0] = Disturbance::None;
    }
    all
}

struct Primaries<'a> {
    draft: &'a Draft<'a>,
    chosen: Vec<u8>,
    counts: Vec<u32>,
    banked: Vec<u32>,
    bank_surplus: i64,
    prices: Vec<i64>,
    /// The lists that each consumer led when they were last indexed.
    led: Groups,
    disturbance: Vec<Disturbance>,
}

enum Step {
    Lead { producer: usize, place: u8 },
    Bank { consumer: usize, change: i32 },
}

impl Primaries<'_> {
    fn bank(&self) -> usize {
        self.counts.len()
    }

    fn leader(&self, producer: usize) -> u32 {
        self.draft.list(producer)[usize::from(self.chosen[producer])]
    }

    fn cost_of_leading(&self, producer: usize, place: usize) -> i64 {
        match self.disturbance[producer * self.draft.topology.fanout + place] {
            Disturbance::None => 0,
            Disturbance::ReordersChanged => REORDER_CHANGED_LIST,
            Disturbance::ReordersUnchanged => REORDER_UNCHANGED_LIST,
        }
    }

    fn banking(&self, consumer: usize, change: i32) -> Option<(i64, Step)> {
        let share = self.draft.shares.primaries[consumer];
        let miss = |n: u32| i64::from(n.abs_diff(n.clamp(share.floor(), share.ceiling())));
        let banked = self.banked[consumer];
        let cost = (miss(banked.checked_add_signed(change)?) - miss(banked)) * MISS_BOUND;
        Some((cost, Step::Bank { consumer, change }))
    }

    fn edge_count(&self, from: usize) -> usize {
        if from == self.bank() {
            self.bank()
        } else {
            1 + self.led[from].len() * self.draft.topology.fanout
        }
    }

    /// One of a node's edges, if it can be used now: where it leads, and its cost at the present prices.
    fn edge(&self, from: usize, index: usize) -> Option<(usize, i64, Step)> {
        let fanout = self.draft.topology.fanout;
        let (to, (cost, step)) = match index.checked_sub(1) {
            _ if from == self.bank() => (index, self.banking(index, -1)?),
            None => (self.bank(), self.banking(from, 1)?),
            Some(index) => {
                let (producer, place) = (self.led[from][index / fanout] as usize, index % fanout);
                let chosen = usize::from(self.chosen[producer]);
                if place == chosen || self.leader(producer) as usize != from {
                    return None;
                }
                let cost =
                    self.cost_of_leading(producer, place) - self.cost_of_leading(producer, chosen);
                (
                    self.draft.list(producer)[place] as usize,
                    (cost, Step::Lead { producer, place: place as u8 }),
                )
            }
        };
        Some((to, cost + self.prices[to] - self.prices[from], step))
    }

    /// Makes the cheapest ways from the surplus to enough room free, by Dijkstra's algorithm.
    fn raise_prices(&mut self) -> bool {
        let sources = (0..self.nodes()).filter(|&node| self.surplus(node) > 0);
        let mut queue: BinaryHeap<_> = sources.map(|node| Reverse((0, node))).collect();
        let mut distances = vec![i64::MAX; self.nodes()];
        queue.iter().for_each(|&Reverse((_, node))| distances[node] = 0);
        let (mut unplaced, mut reach) = (flow::total_surplus(self), 0);
        while let Some(Reverse((distance, from))) = queue.pop().filter(|_| unplaced > 0) {
            if distance > distances[from] {
                continue;
            }
            if self.surplus(from) < 0 {
                unplaced += self.surplus(from);
                reach = distance;
            }
            for (to, cost, _) in
                (0..self.edge_count(from)).filter_map(|index| self.edge(from, index))
            {
                if distance + cost < distances[to] {
                    distances[to] = distance + cost;
                    queue.push(Reverse((distance + cost, to)));
                }
            }
        }
        for (price, distance) in self.prices.iter_mut().zip(distances) {
            *price += reach - distance.min(reach);
        }
        reach > 0
    }
}

impl Network for Primaries<'_> {
    type Step = Step;

    fn nodes(&self) -> usize {
        self.prices.len()
    }

    fn surplus(&self, node: usize) -> i64 {
        match self.counts.get(node) {
            Some(&count) => i64::from(count) - i64::from(self.banked[node]),
            None => self.bank_surplus,
        }
    }

    fn index(&mut self) {
        let leaders =
            self.draft.producers().map(|producer| (self.leader(producer), producer as u32));
        self.led = Groups::collect(self.bank(), leaders);
    }

    fn free_step(
        &mut self,
        from: usize,
        cursor: &mut usize,
        wanted: Level,
        levels: &[Level],
    ) -> Option<(usize, Step)> {
        (*cursor..self.edge_count(from)).find_map(|index| {
            *cursor = index;
            let (to, cost, step) = self.edge(from, index)?;
            (cost == 0 && levels[to] == wanted).then_some((to, step))
        })
    }

    fn take(&mut self, step: Step) -> Step {
        match step {
            Step::Lead { producer, place } => {
                let old_leader = self.leader(producer) as usize;
                let place = std::mem::replace(&mut self.chosen[producer], place);
                let new_leader = self.leader(producer) as usize;
                self.counts[old_leader] -= 1;
                self.counts[new_leader] += 1;
                Step::Lead { producer, place }
            }
            Step::Bank { consumer, change } => {
                self.banked[consumer] = self.banked[consumer].wrapping_add_signed(change);
                self.bank_surplus += i64::from(change);
                Step::Bank { consumer, change: -change }
            }
        }
    }
}
