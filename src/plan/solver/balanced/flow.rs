//! The primal half of primal-dual minimum-cost flow: a maximum flow over the free edges.
//!
//! Each node has a *potential*, and an edge is *free* if its cost equals the fall in potential
//! along it. Flow over free edges is the cheapest for what it has moved so far. So a caller that
//! alternates [`saturate`] with raising potentials ends at a minimum-cost flow.
//!
//! [`saturate`] is Dinic's algorithm: level the nodes breadth first, push a blocking flow, repeat.

use std::ops::{Index, IndexMut};

use crate::plan::model::{Active, PerActive};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Node {
    Consumer(Active),
    /// This node holds every place that no consumer has.
    Vacancies,
    /// This node trades the right to round a share up, so that nobody has to be given it
    /// beforehand.
    Rounding,
}

impl Node {
    /// Returns the node that holds a place in which `member` stands.
    pub fn of(member: Active) -> Self {
        if member.is_vacant() { Self::Vacancies } else { Self::Consumer(member) }
    }

    pub fn all(consumers: usize) -> impl Iterator<Item = Self> {
        Active::up_to(consumers).map(Self::Consumer).chain([Self::Vacancies, Self::Rounding])
    }
}

/// One value for each node.
pub struct PerNode<T> {
    pub consumers: PerActive<T>,
    vacancies: T,
    rounding: T,
}

impl<T: Copy> PerNode<T> {
    pub fn filled(value: T, consumers: usize) -> Self {
        Self { consumers: PerActive::filled(value, consumers), vacancies: value, rounding: value }
    }
}

impl<T> Index<Node> for PerNode<T> {
    type Output = T;

    fn index(&self, node: Node) -> &T {
        match node {
            Node::Consumer(consumer) => &self.consumers[consumer],
            Node::Vacancies => &self.vacancies,
            Node::Rounding => &self.rounding,
        }
    }
}

impl<T> IndexMut<Node> for PerNode<T> {
    fn index_mut(&mut self, node: Node) -> &mut T {
        match node {
            Node::Consumer(consumer) => &mut self.consumers[consumer],
            Node::Vacancies => &mut self.vacancies,
            Node::Rounding => &mut self.rounding,
        }
    }
}

/// A node's distance in free edges from the nearest surplus.
pub type Level = u32;
pub const UNREACHED: Level = Level::MAX;
const DEAD_END: Level = Level::MAX - 1;

/// A residual network whose edges are found when they are asked for.
pub trait Network {
    /// A step sends one unit along an edge.
    type Step;

    fn consumers(&self) -> usize;

    fn is_interrupted(&self) -> bool;

    /// Returns a positive number where there is too much, and a negative one where there is too
    /// little.
    fn surplus(&self, node: Node) -> i64;

    /// Indexes the state as it is now. It is called before each search.
    fn index_edges(&mut self);

    /// Is told the nodes' new levels. Until the next call, a node's level changes only to one that
    /// no search asks for.
    fn sort_by_level(&mut self, _levels: &PerNode<Level>) {}

    /// Finds a free edge from a node to one at the `wanted` level. The `cursor` starts at 0, and
    /// lets the network skip what it has found useless.
    fn free_step(
        &mut self,
        from: Node,
        cursor: &mut usize,
        wanted: Level,
        levels: &PerNode<Level>,
    ) -> Option<(Node, Self::Step)>;

    /// Takes a step, and returns the one that undoes it.
    fn take(&mut self, step: Self::Step) -> Self::Step;
}

pub fn total_surplus(network: &impl Network) -> i64 {
    Node::all(network.consumers()).map(|node| network.surplus(node).max(0)).sum()
}

pub fn sources(network: &impl Network) -> impl Iterator<Item = Node> {
    Node::all(network.consumers()).filter(|&node| network.surplus(node) > 0)
}

/// Moves all that free edges can. If surplus is left, it returns the levels of the nodes that this
/// surplus reaches.
pub fn saturate(network: &mut impl Network) -> Option<PerNode<Level>> {
    loop {
        let surplus = total_surplus(network);
        if surplus == 0 || network.is_interrupted() {
            return None;
        }
        network.index_edges();
        let (mut levels, found_room) = bfs_levels(network, surplus);
        if !found_room {
            return Some(levels);
        }
        blocking_flow(network, &mut levels);
    }
}

/// Searches breadth first from all surplus at once, until there is room for it in sight.
fn bfs_levels(network: &mut impl Network, surplus: i64) -> (PerNode<Level>, bool) {
    let mut levels = PerNode::filled(UNREACHED, network.consumers());
    let mut queue: Vec<_> = sources(network).collect();
    queue.iter().for_each(|&node| levels[node] = 0);
    network.sort_by_level(&levels);
    let (mut visited, mut room, mut last_level) = (0, 0, UNREACHED);
    while let Some(&from) = queue.get(visited).filter(|&&node| levels[node] < last_level)
        && !network.is_interrupted()
    {
        visited += 1;
        let mut cursor = 0;
        while let Some((to, _)) = network.free_step(from, &mut cursor, UNREACHED, &levels) {
            levels[to] = levels[from] + 1;
            queue.push(to);
            room -= network.surplus(to);
            if room >= surplus {
                last_level = levels[to];
            }
        }
    }
    (levels, room > 0)
}

/// Pushes one unit at a time down the levels, until every way is blocked.
///
/// A step is taken as soon as it is found, so that the next one sees the lists as they would be.
fn blocking_flow<N: Network>(network: &mut N, levels: &mut PerNode<Level>) {
    network.sort_by_level(levels);
    let mut cursors = PerNode::filled(0, network.consumers());
    let mut path: Vec<(Node, N::Step)> = Vec::new();
    for source in Node::all(network.consumers()) {
        let mut node = source;
        while levels[source] == 0 && (node != source || network.surplus(source) > 0) {
            if network.is_interrupted() {
                return;
            }
            match network.free_step(node, &mut cursors[node], levels[node] + 1, levels) {
                Some((next, step)) => {
                    path.push((node, network.take(step)));
                    node = next;
                    if network.surplus(node) <= 0 {
                        path.clear();
                        node = source;
                    }
                }
                None => {
                    levels[node] = DEAD_END;
                    if let Some((previous, undo)) = path.pop() {
                        network.take(undo);
                        node = previous;
                    }
                }
            }
        }
    }
}
