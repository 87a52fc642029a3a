//! Picks each list's primary so that the counts are even and the fewest lists are disturbed, as a
//! second primal-dual minimum-cost flow.
//!
//! An edge between two consumers hands a list's lead from one member to another. A consumer's edge
//! to the rounding node changes its quota, at no cost between the floor and the ceiling of its share.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::draft::Draft;
use super::flow::{self, Level, Network, Node, PerNode};
use crate::plan::model::{Active, Groups, Measure, PerActive};

/// The cost of each primary by which a consumer misses its share. It outweighs any reordering.
const MISS_BOUND: i64 = 1 << 40;

/// Returns the place of the chosen primary in each list, or `None` if every list keeps its first.
pub fn choose(draft: &Draft) -> Option<Vec<u8>> {
    let (consumers, shares) = (draft.topology.consumers(), &draft.shares.primaries);
    let counts: PerActive<_> = consumers.clone().map(|c| draft.primaries(c)).collect();
    let quotas: PerActive<_> =
        consumers.map(|c| counts[c].clamp(shares[c].floor(), shares[c].ceiling())).collect();
    if quotas == counts {
        return None;
    }
    let lists = draft.total(Measure::Primaries);
    let mut network = PrimaryNetwork {
        draft,
        chosen: vec![0; draft.producers().len()],
        counts,
        excess_quota: quotas.values().map(|&quota| i64::from(quota)).sum::<i64>() - lists,
        quotas,
        potentials: PerNode::filled(0, shares.len()),
        led: Groups::new(),
        reorder_costs: reorder_costs(draft),
    };
    while flow::saturate(&mut network).is_some() && network.raise_potentials() {}
    Some(network.chosen)
}

/// What it does to a list if the member at some place leads it.
#[derive(Clone, Copy)]
enum ReorderCost {
    None,
    ReordersChanged,
    ReordersUnchanged,
}

impl ReorderCost {
    /// A flow needs costs that add up. Each outweighs the one before it in a million lists.
    fn amount(self) -> i64 {
        match self {
            Self::None => 0,
            Self::ReordersChanged => 1,
            Self::ReordersUnchanged => 1 << 20,
        }
    }
}

fn reorder_costs(draft: &Draft) -> Vec<ReorderCost> {
    let mut all = vec![ReorderCost::ReordersUnchanged; draft.places().len()];
    for (producer, list) in
        draft.until_interrupted().zip(all.chunks_exact_mut(draft.topology.fanout))
    {
        if draft.is_changed(producer) {
            list.fill(ReorderCost::ReordersChanged);
            draft.free_to_lead(producer, 0).for_each(|place| list[place] = ReorderCost::None);
        }
        list[0] = ReorderCost::None;
    }
    all
}

struct PrimaryNetwork<'a> {
    draft: &'a Draft<'a>,
    chosen: Vec<u8>,
    counts: PerActive<u32>,
    /// The number of primaries that each consumer aims for.
    quotas: PerActive<u32>,
    /// The quotas add up to this much more than there are lists.
    excess_quota: i64,
    potentials: PerNode<i64>,
    /// The lists that each consumer led when they were last indexed.
    led: Groups<u32>,
    reorder_costs: Vec<ReorderCost>,
}

enum Step {
    Lead { producer: usize, place: u8 },
    ChangeQuota { consumer: Active, change: i32 },
}

impl PrimaryNetwork<'_> {
    fn leader(&self, producer: usize) -> Active {
        self.draft.list(producer)[usize::from(self.chosen[producer])]
    }

    fn cost_of_leading(&self, producer: usize, place: u8) -> i64 {
        self.reorder_costs[producer * self.draft.topology.fanout + usize::from(place)].amount()
    }

    fn cost_of_quota(&self, consumer: Active, change: i32) -> Option<i64> {
        let (share, quota) = (self.draft.shares.primaries[consumer], self.quotas[consumer]);
        let miss = |n: u32| i64::from(n.abs_diff(n.clamp(share.floor(), share.ceiling())));
        Some((miss(quota.checked_add_signed(change)?) - miss(quota)) * MISS_BOUND)
    }

    /// Returns a node's edges from a `cursor` on, each with its own cursor and the node that it
    /// leads to. A consumer has one edge for its quota, and then one for each place in the lists
    /// that it leads.
    fn edges(&self, from: Node, cursor: usize) -> impl Iterator<Item = (usize, Node, Step)> {
        let fanout = self.draft.topology.fanout;
        let (quotas, lists) = match from {
            Node::Consumer(consumer) => (cursor..1, &self.led[consumer.index()]),
            Node::Vacancies => (0..0, &[][..]),
            Node::Rounding => (cursor..self.consumers(), &[][..]),
        };
        let quotas = quotas.map(move |index| match (from, Active::new(index)) {
            (Node::Consumer(consumer), _) => {
                (index, Node::Rounding, Step::ChangeQuota { consumer, change: 1 })
            }
            (_, consumer) => {
                (index, Node::Consumer(consumer), Step::ChangeQuota { consumer, change: -1 })
            }
        });
        let passed = cursor.saturating_sub(1);
        let leads = lists.iter().enumerate().skip(passed / fanout).flat_map(move |(nth, &it)| {
            let (producer, first) = (it as usize, 1 + nth * fanout);
            let members = self.draft.list(producer).iter().enumerate();
            members.skip(cursor.saturating_sub(first)).map(move |(place, &member)| {
                (first + place, Node::Consumer(member), Step::Lead { producer, place: place as u8 })
            })
        });
        quotas.chain(leads)
    }

    /// Returns an edge's cost less the fall in potential along it, or `None` if it cannot be used
    /// now.
    fn reduced_cost(&self, from: Node, to: Node, step: &Step) -> Option<i64> {
        let cost = match *step {
            Step::ChangeQuota { consumer, change } => self.cost_of_quota(consumer, change)?,
            Step::Lead { producer, place } => {
                let still_leads = Node::Consumer(self.leader(producer)) == from;
                if to == from || !still_leads {
                    return None;
                }
                self.cost_of_leading(producer, place)
                    - self.cost_of_leading(producer, self.chosen[producer])
            }
        };
        Some(cost + self.potentials[to] - self.potentials[from])
    }

    /// Makes the cheapest ways from the surplus to enough room free, by Dijkstra's algorithm.
    fn raise_potentials(&mut self) -> bool {
        let mut queue: BinaryHeap<_> = flow::sources(self).map(|node| Reverse((0, node))).collect();
        let mut distances = PerNode::filled(i64::MAX, self.consumers());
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
            for (_, to, step) in self.edges(from, 0) {
                if distance < distances[to]
                    && let Some(cost) = self.reduced_cost(from, to, &step)
                    && distance + cost < distances[to]
                {
                    distances[to] = distance + cost;
                    queue.push(Reverse((distance + cost, to)));
                }
            }
        }
        for node in Node::all(self.consumers()) {
            self.potentials[node] += reach - distances[node].min(reach);
        }
        reach > 0
    }
}

impl Network for PrimaryNetwork<'_> {
    type Step = Step;

    fn consumers(&self) -> usize {
        self.counts.len()
    }

    fn is_interrupted(&self) -> bool {
        self.draft.interrupt.is_raised()
    }

    fn surplus(&self, node: Node) -> i64 {
        match node {
            Node::Consumer(c) => i64::from(self.counts[c]) - i64::from(self.quotas[c]),
            Node::Vacancies => 0,
            Node::Rounding => self.excess_quota,
        }
    }

    fn index_edges(&mut self) {
        let leaders =
            self.draft.producers().map(|producer| (self.leader(producer).index(), producer as u32));
        self.led = Groups::collect(self.consumers(), leaders);
    }

    fn free_step(
        &mut self,
        from: Node,
        cursor: &mut usize,
        wanted: Level,
        levels: &PerNode<Level>,
    ) -> Option<(Node, Step)> {
        // The level is asked first, since the cost takes reads from far apart in memory.
        let (index, to, step) = self.edges(from, *cursor).find(|(_, to, step)| {
            levels[*to] == wanted && self.reduced_cost(from, *to, step) == Some(0)
        })?;
        *cursor = index;
        Some((to, step))
    }

    fn take(&mut self, step: Step) -> Step {
        match step {
            Step::Lead { producer, place } => {
                let old_leader = self.leader(producer);
                let place = std::mem::replace(&mut self.chosen[producer], place);
                let new_leader = self.leader(producer);
                self.counts[old_leader] -= 1;
                self.counts[new_leader] += 1;
                Step::Lead { producer, place }
            }
            Step::ChangeQuota { consumer, change } => {
                self.quotas[consumer] = self.quotas[consumer].wrapping_add_signed(change);
                self.excess_quota += i64::from(change);
                Step::ChangeQuota { consumer, change: -change }
            }
        }
    }
}
