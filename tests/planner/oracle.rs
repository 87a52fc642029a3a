//! The right answers, found the slow and obvious way. Nothing here is shared with the planner.

use crate::pool::{Lists, Pool, tally};

/// The most consumers of one zone in a list.
pub fn zone_limit(pool: &Pool) -> usize {
    let sizes = tally(pool.active().into_iter().map(|consumer| &consumer.zone));
    (1..).find(|&m| sizes.values().map(|&size| size.min(m)).sum::<usize>() >= pool.fanout).unwrap()
}

/// The floor and ceiling of each active consumer's share.
///
/// Raises one level until the next consumer or zone is full, stops that, and goes on.
pub fn load_bounds(pool: &Pool) -> Vec<(usize, usize)> {
    let active = pool.active();
    let producers = pool.producers.len() as i128;
    let everyone: Vec<_> = (0..active.len()).collect();
    // Sets of consumers with the total at which each is full, inner sets first.
    let mut caps: Vec<_> = everyone.iter().map(|&c| (vec![c], producers)).collect();
    for zone in tally(active.iter().map(|consumer| &consumer.zone)).into_keys() {
        let members = everyone.iter().copied().filter(|&c| &active[c].zone == zone).collect();
        caps.push((members, zone_limit(pool) as i128 * producers));
    }
    caps.push((everyone, pool.fanout as i128 * producers));

    let mut shares: Vec<Option<(i128, i128)>> = vec![None; active.len()];
    // A stopped set totals a whole number, which is booked to one of its members.
    let mut booked = vec![0; active.len()];
    while shares.contains(&None) {
        let level = |(members, cap): &(Vec<usize>, i128)| {
            let rising = members.iter().filter(|&&c| shares[c].is_none());
            let weight: i128 = rising.map(|&c| i128::from(active[c].thousandths)).sum();
            (cap - members.iter().map(|&c| booked[c]).sum::<i128>(), weight)
        };
        let open = caps.iter().map(|cap| (level(cap), cap)).filter(|((_, weight), _)| *weight > 0);
        let ((room, weight), (members, _)) =
            open.min_by(|(a, _), (b, _)| (a.0 * b.1).cmp(&(b.0 * a.1))).unwrap();
        booked[members[0]] += room;
        for &c in members {
            shares[c].get_or_insert((room * i128::from(active[c].thousandths), weight));
        }
    }
    shares
        .into_iter()
        .flatten()
        .map(|(n, d)| ((n / d) as usize, ((n + d - 1) / d) as usize))
        .collect()
}

pub fn primary_bounds(pool: &Pool) -> Vec<(usize, usize)> {
    let total: u64 = pool.active().iter().map(|consumer| consumer.thousandths).sum();
    let wanted = pool
        .active()
        .into_iter()
        .map(|consumer| consumer.thousandths * pool.producers.len() as u64);
    wanted.map(|n| ((n / total) as usize, n.div_ceil(total) as usize)).collect()
}

const HEAVY: i64 = 1 << 32;

/// The fewest moves from `before` that leave lists valid and loads within bounds.
pub fn fewest_moves(pool: &Pool, before: &Lists) -> usize {
    let active = pool.active();
    let mut graph = Graph::new(active.len());
    let bounds = load_bounds(pool);
    graph.bound_consumers(&bounds, 0);
    for id in &pool.producers {
        let producer = graph.node();
        graph.edge(graph.source, producer, pool.fanout, 0);
        for zone in tally(active.iter().map(|consumer| &consumer.zone)).into_keys() {
            let gate = graph.node();
            graph.edge(producer, gate, zone_limit(pool), 0);
            for (c, consumer) in
                active.iter().enumerate().filter(|(_, consumer)| &consumer.zone == zone)
            {
                let is_move = before.0.get(id).is_some_and(|list| !list.contains(&consumer.id));
                graph.edge(gate, c, 1, is_move.into());
            }
        }
    }
    graph.cheapest(pool.producers.len() * pool.fanout, &bounds) as usize
}

/// What it costs to lead `after` with `leader`: nothing, a little if old members swap order, and
/// much if the list need not have changed at all.
fn disturbance(before: Option<&Vec<String>>, after: &[String], leader: &String) -> i64 {
    let Some(before) = before.filter(|before| before.contains(leader)) else { return 0 };
    let first_stayer = before.iter().find(|member| after.contains(member));
    let same_members =
        before.len() == after.len() && before.iter().all(|member| after.contains(member));
    match first_stayer == Some(leader) {
        true => 0,
        false if same_members => 1 << 16,
        false => 1,
    }
}

/// The cost of the primaries in `after`, and the least that its members allow.
pub fn primary_costs(pool: &Pool, before: &Lists, after: &Lists) -> (i64, i64) {
    let (active, bounds) = (pool.active(), primary_bounds(pool));
    let misses = after
        .primaries(pool)
        .into_iter()
        .zip(&bounds)
        .map(|(n, &(lo, hi))| n.abs_diff(n.clamp(lo, hi)));
    let mut actual = misses.sum::<usize>() as i64 * HEAVY;

    let mut graph = Graph::new(active.len());
    graph.bound_consumers(&bounds, pool.producers.len());
    for (id, list) in &after.0 {
        actual += disturbance(before.0.get(id), list, &list[0]);
        let producer = graph.node();
        graph.edge(graph.source, producer, 1, 0);
        for member in list {
            let c = active.iter().position(|consumer| &consumer.id == member).unwrap();
            graph.edge(producer, c, 1, disturbance(before.0.get(id), list, member));
        }
    }
    (actual, graph.cheapest(after.0.len(), &bounds))
}

struct Edge {
    from: usize,
    to: usize,
    room: usize,
    cost: i64,
}

/// The first nodes are the consumers. Edge `i ^ 1` is the reverse of edge `i`.
struct Graph {
    nodes: usize,
    edges: Vec<Edge>,
    source: usize,
    sink: usize,
}

impl Graph {
    fn new(consumers: usize) -> Self {
        Self { nodes: consumers + 2, edges: Vec::new(), source: consumers, sink: consumers + 1 }
    }

    fn node(&mut self) -> usize {
        self.nodes += 1;
        self.nodes - 1
    }

    fn edge(&mut self, from: usize, to: usize, room: usize, cost: i64) {
        self.edges.extend([
            Edge { from, to, room, cost },
            Edge { from: to, to: from, room: 0, cost: -cost },
        ]);
    }

    fn bound_consumers(&mut self, bounds: &[(usize, usize)], overflow: usize) {
        for (c, &(floor, ceiling)) in bounds.iter().enumerate() {
            self.edge(c, self.sink, floor, -HEAVY);
            self.edge(c, self.sink, ceiling - floor, 0);
            self.edge(c, self.sink, overflow, HEAVY);
        }
    }

    /// Sends one unit at a time along the cheapest path, found by Bellman and Ford's method.
    fn cheapest(mut self, units: usize, bounds: &[(usize, usize)]) -> i64 {
        let mut total = bounds.iter().map(|&(floor, _)| floor as i64 * HEAVY).sum();
        for _ in 0..units {
            let mut best: Vec<Option<(i64, usize)>> = vec![None; self.nodes];
            best[self.source] = Some((0, 0));
            let mut improved = true;
            while std::mem::take(&mut improved) {
                for (index, edge) in self.edges.iter().enumerate().filter(|(_, edge)| edge.room > 0)
                {
                    let Some((distance, _)) = best[edge.from] else { continue };
                    if best[edge.to].is_none_or(|(known, _)| distance + edge.cost < known) {
                        best[edge.to] = Some((distance + edge.cost, index));
                        improved = true;
                    }
                }
            }
            total += best[self.sink].expect("the bounds leave room for every unit").0;
            let mut node = self.sink;
            while node != self.source {
                let (_, index) = best[node].unwrap();
                self.edges[index].room -= 1;
                self.edges[index ^ 1].room += 1;
                node = self.edges[index].from;
            }
        }
        total
    }
}
