//! Brings every load to the floor or the ceiling of its share by the fewest moves, as a
//! primal-dual minimum-cost flow.
//!
//! A member costs its list the member's potential, plus 1 if it is new there. Every list is always
//! the cheapest valid one at the present potentials, and a free edge swaps a member for one that
//! costs the same.

mod greedy;
mod ledger;

use hashbrown::{HashMap, HashSet};
use ledger::Ledger;

use super::draft::Draft;
use super::flow::{self, Level, Network, Node, PerNode, UNREACHED};
use crate::plan::model::{Active, Groups, Occupancy};

type Potential = u32;

/// Some of a pool's lists may not be enough to even it out, so a search among them soon gives up.
const RISES_IN_A_PART: usize = 4;
/// A host that avoids itself may put even loads out of reach, so that search has an end too.
const RISES_UNDER_RULES: usize = 32;
/// With this many members of a zone in a list, it costs less to remember a search than to repeat it.
const PLACES_FOR_REMEMBERING: usize = 4;

pub fn even_out(draft: &mut Draft, seed: u64) {
    // No path is longer than the number of nodes. Stopping there leaves a bug to the checker.
    let nodes = Node::all(draft.topology.len()).count();
    let rises = match draft.is_partial() {
        true => RISES_IN_A_PART,
        false if draft.has_rules() => nodes.min(RISES_UNDER_RULES),
        false => nodes,
    };
    let mut network = LoadNetwork::new(draft);
    for _ in 0..=rises {
        let unfinished = flow::saturate(&mut network);
        debug_assert!(network.every_list_is_cheapest());
        let Some(levels) = unfinished else { return };
        let is_first_rise = !network.potentials_rose;
        network.raise_potentials(&levels);
        if is_first_rise {
            // Now every direct move from too much to too little is free, so quality may choose.
            greedy::take_direct_moves(&mut network.ledger, seed);
        }
        debug_assert!(network.every_list_is_cheapest());
    }
}

struct LoadNetwork<'d, 'a> {
    ledger: Ledger<'d, 'a>,
    potentials: PerNode<Potential>,
    potentials_rose: bool,
    /// This is true if an old list had active members that did not fit it. Taking those back is
    /// free.
    has_dropped_members: bool,
    holders: Groups<u32>,
    /// The consumers by level and potential, which stand in for an edge to each of them.
    candidates: HashMap<(Level, Potential), CandidateBucket>,
    /// The searches that found nothing at the present levels.
    dead_ends: HashSet<SearchKey>,
    list: Occupancy<'a>,
}

/// All that decides who can replace a member of a list.
#[derive(PartialEq, Eq, Hash)]
struct SearchKey {
    producer: u32,
    zone: Option<u32>,
    cost: Potential,
    wanted: Level,
}

/// A bucket has some zones, each with some of its consumers.
type CandidateBucket = Vec<(usize, Vec<Active>)>;

enum Step {
    Put { producer: usize, place: usize, consumer: Active },
    ToggleRounding(Active),
}

impl<'d, 'a> LoadNetwork<'d, 'a> {
    fn new(draft: &'d mut Draft<'a>) -> Self {
        let topology = draft.topology;
        let old_members = draft.before.items().iter().filter(|member| !member.is_vacant()).count();
        let kept_members = draft.places().iter().filter(|member| !member.is_vacant()).count();
        let has_dropped_members = old_members > kept_members || draft.fixed_places > 0;
        Self {
            ledger: Ledger::new(draft),
            potentials: PerNode::filled(0, topology.len()),
            potentials_rose: false,
            has_dropped_members,
            holders: Groups::new(),
            candidates: HashMap::new(),
            dead_ends: HashSet::new(),
            list: Occupancy::new(topology),
        }
    }

    /// Takes the dual step: all that the surplus can reach gets dearer, which frees the edges out
    /// of it.
    fn raise_potentials(&mut self, levels: &PerNode<Level>) {
        for node in Node::all(self.consumers()) {
            self.potentials[node] += u32::from(levels[node] != UNREACHED);
        }
        self.potentials_rose = true;
    }

    /// Returns what a member, or a vacancy, costs a producer's list.
    fn cost(&self, producer: usize, member: Active) -> Potential {
        let is_move = !member.is_vacant() && self.ledger.draft().is_newcomer(producer, member);
        self.potentials[Node::of(member)] + u32::from(is_move)
    }

    /// Finds a consumer at the `wanted` level that can replace `leaving` in a list at no cost.
    fn replacement(
        &mut self,
        producer: usize,
        leaving: Active,
        wanted: Level,
        levels: &PerNode<Level>,
    ) -> Option<(Node, Step)> {
        let draft = self.ledger.draft();
        let cost = self.cost(producer, leaving);
        let key = (draft.topology.zone_limit >= PLACES_FOR_REMEMBERING).then(|| {
            let zone = (!leaving.is_vacant()).then(|| draft.topology.zone_of(leaving) as u32);
            SearchKey { producer: producer as u32, zone, cost, wanted }
        });
        if key.as_ref().is_some_and(|key| self.dead_ends.contains(key)) {
            return None;
        }
        let place = draft.place_of(producer, leaving)?;
        draft.occupy_without(leaving, &mut self.list, producer);

        let is_wanted = |consumer: Active| levels.consumers[consumer] == wanted;
        let dropped_member = draft.before[producer].iter().copied().find(|&old| {
            !old.is_vacant()
                && self.list.admits(old)
                && is_wanted(old)
                && self.potentials.consumers[old] == cost
        });
        let consumer = dropped_member.or_else(|| {
            let bucket = self.candidates.get_mut(&(wanted, cost.checked_sub(1)?))?;
            search(bucket, &self.list, is_wanted)
        });
        let Some(consumer) = consumer else {
            self.dead_ends.extend(key);
            return None;
        };
        Some((Node::Consumer(consumer), Step::Put { producer, place, consumer }))
    }

    /// Checks the invariant behind "fewest moves". Valid lists form a matroid, so a list is the
    /// cheapest if no single swap makes it cheaper.
    fn every_list_is_cheapest(&self) -> bool {
        let (draft, potentials) = (self.ledger.draft(), &self.potentials.consumers);
        let mut cheapest_first: Vec<_> = draft.topology.consumers().collect();
        cheapest_first.sort_by_key(|&consumer| potentials[consumer]);
        let mut rest = Occupancy::new(draft.topology);
        draft.producers().all(|producer| {
            draft.list(producer)[draft.fixed_places..].iter().all(|&member| {
                let cost = self.cost(producer, member);
                draft.occupy_without(member, &mut rest, producer);
                let newcomers = cheapest_first.iter().take_while(|&&c| potentials[c] + 1 < cost);
                let old_members = draft.before[producer].iter().filter(|old| !old.is_vacant());
                (newcomers.chain(old_members))
                    .all(|&rival| !rest.admits(rival) || self.cost(producer, rival) >= cost)
            })
        })
    }
}

/// Finds a wanted consumer that fits `list`, and clears away those it meets that are not wanted.
fn search(
    bucket: &mut CandidateBucket,
    list: &Occupancy,
    is_wanted: impl Fn(Active) -> bool,
) -> Option<Active> {
    for row in (0..bucket.len()).rev() {
        let (zone, consumers) = &mut bucket[row];
        if !list.has_room_in(*zone) {
            continue;
        }
        for index in (0..consumers.len()).rev() {
            if !is_wanted(consumers[index]) {
                consumers.swap_remove(index);
            } else if !list.excludes(consumers[index]) {
                return Some(consumers[index]);
            }
        }
        if consumers.is_empty() {
            bucket.swap_remove(row);
        }
    }
    None
}

impl Network for LoadNetwork<'_, '_> {
    type Step = Step;

    fn consumers(&self) -> usize {
        self.ledger.draft().topology.len()
    }

    fn is_interrupted(&self) -> bool {
        self.ledger.draft().interrupt.is_raised()
    }

    fn surplus(&self, node: Node) -> i64 {
        self.ledger.surplus(node)
    }

    fn index_edges(&mut self) {
        let draft = self.ledger.draft();
        // Until a potential rises, the only free swap is for a dropped member.
        let can_swap = self.potentials_rose || self.has_dropped_members;
        self.holders = draft.holders(if can_swap { draft.topology.fanout } else { 0 });
    }

    fn sort_by_level(&mut self, levels: &PerNode<Level>) {
        self.candidates.clear();
        self.dead_ends.clear();
        for (zone, members) in self.ledger.draft().topology.zone_members.iter().enumerate() {
            for &consumer in members {
                let key = (levels.consumers[consumer], self.potentials.consumers[consumer]);
                let bucket = self.candidates.entry(key).or_default();
                match bucket.last_mut() {
                    Some((last, consumers)) if *last == zone => consumers.push(consumer),
                    _ => bucket.push((zone, vec![consumer])),
                }
            }
        }
    }

    fn free_step(
        &mut self,
        from: Node,
        cursor: &mut usize,
        wanted: Level,
        levels: &PerNode<Level>,
    ) -> Option<(Node, Step)> {
        let trades_with =
            |node: Node| levels[node] == wanted && self.potentials[node] == self.potentials[from];
        let leaving = match from {
            Node::Rounding => {
                let consumer = (*cursor..self.consumers())
                    .map(Active::new)
                    .find(|&c| self.ledger.is_rounded_up(c) && trades_with(Node::Consumer(c)))?;
                *cursor = consumer.index();
                return Some((Node::Consumer(consumer), Step::ToggleRounding(consumer)));
            }
            Node::Consumer(c) if self.ledger.can_round_up(c) && trades_with(Node::Rounding) => {
                return Some((Node::Rounding, Step::ToggleRounding(c)));
            }
            Node::Consumer(consumer) => consumer,
            Node::Vacancies => Active::VACANT,
        };
        let group = self.ledger.draft().group_of(leaving);
        while let Some(&producer) = self.holders[group].get(*cursor) {
            if let Some(step) = self.replacement(producer as usize, leaving, wanted, levels) {
                return Some(step);
            }
            *cursor += 1;
        }
        None
    }

    fn take(&mut self, step: Step) -> Step {
        match step {
            Step::Put { producer, place, consumer } => {
                Step::Put { producer, place, consumer: self.ledger.put(producer, place, consumer) }
            }
            Step::ToggleRounding(consumer) => {
                self.ledger.toggle_rounding(consumer);
                step
            }
        }
    }
}
