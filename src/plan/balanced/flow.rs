//! Moves surplus to where it is lacking, along steps that cost nothing at the present prices.
//!
//! Such steps keep a solution the cheapest for what it has moved so far. So a caller that
//! alternates [`saturate`] with raising prices ends at a minimum-cost flow.

/// A node's distance in steps from the nearest surplus.
pub type Level = u32;
pub const UNREACHED: Level = Level::MAX;
const DEAD_END: Level = Level::MAX - 1;

pub trait Network {
    type Step;

    fn nodes(&self) -> usize;

    /// Positive where there is too much, negative where there is too little.
    fn surplus(&self, node: usize) -> i64;

    /// Called before each search, to index the state as it is now.
    fn index(&mut self);

    /// Called whenever nodes have been given new levels. After it, a level only ever turns into
    /// one that is not asked for.
    fn sort_by_level(&mut self, _levels: &[Level]) {}

    /// A free step from a node to one at the `wanted` level. The `cursor` starts at 0, and lets the
    /// network skip what it has found useless.
    fn free_step(
        &mut self,
        from: usize,
        cursor: &mut usize,
        wanted: Level,
        levels: &[Level],
    ) -> Option<(usize, Self::Step)>;

    /// Takes a step, and returns the one that undoes it.
    fn take(&mut self, step: Self::Step) -> Self::Step;
}

pub fn total_surplus(network: &impl Network) -> i64 {
    (0..network.nodes()).map(|node| network.surplus(node).max(0)).sum()
}

/// Moves all that free steps can. If surplus is left, tells which nodes it can reach.
pub fn saturate(network: &mut impl Network) -> Option<Vec<bool>> {
    loop {
        let surplus = total_surplus(network);
        if surplus == 0 {
            return None;
        }
        network.index();
        let (mut levels, found_room) = label(network, surplus);
        if !found_room {
            return Some(levels.iter().map(|&level| level != UNREACHED).collect());
        }
        push(network, &mut levels);
    }
}

/// Searches breadth first from all surplus at once, until there is room for it in sight.
fn label(network: &mut impl Network, surplus: i64) -> (Vec<Level>, bool) {
    let mut levels = vec![UNREACHED; network.nodes()];
    let mut queue: Vec<_> =
        (0..network.nodes()).filter(|&node| network.surplus(node) > 0).collect();
    queue.iter().for_each(|&node| levels[node] = 0);
    network.sort_by_level(&levels);
    let (mut visited, mut room, mut last_level) = (0, 0, UNREACHED);
    while let Some(&from) = queue.get(visited).filter(|&&node| levels[node] < last_level) {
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
fn push<N: Network>(network: &mut N, levels: &mut [Level]) {
    network.sort_by_level(levels);
    let mut cursors = vec![0; network.nodes()];
    let mut trail: Vec<(usize, N::Step)> = Vec::new();
    for source in 0..network.nodes() {
        let mut node = source;
        while levels[source] == 0 && (node != source || network.surplus(source) > 0) {
            match network.free_step(node, &mut cursors[node], levels[node] + 1, levels) {
                Some((next, step)) => {
                    trail.push((node, network.take(step)));
                    node = next;
                    if network.surplus(node) <= 0 {
                        trail.clear();
                        node = source;
                    }
                }
                None => {
                    levels[node] = DEAD_END;
                    if let Some((previous, undo)) = trail.pop() {
                        network.take(undo);
                        node = previous;
                    }
                }
            }
        }
    }
}
