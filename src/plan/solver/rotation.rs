//! Strategy `rotation`: the stride-and-rotate formula, mended where it fails.

use crate::plan::model::{Active, Occupancy, Topology};
use crate::pool::{Document, Id, natural_key};

pub fn plan(document: &Document, topology: &Topology, roster: &[&Id]) -> Vec<Active> {
    let (fanout, count) = (topology.fanout, topology.len());
    let consumers = natural_order(document.active().map(|(id, _)| id));
    let stride = roster.len() + usize::from(roster.len().is_multiple_of(count));
    let turns = (fanout - 1).max(1);

    let mut lists = Vec::with_capacity(roster.len() * fanout);
    let mut taken = Occupancy::new(topology);
    for n in numbers(roster, count * turns) {
        let base = |i: usize| n + i * stride;
        let turn = n / count % turns;
        taken.clear();
        for place in 0..fanout {
            let wanted = match place {
                0 => base(0),
                _ if place + turn < fanout => base(place + turn),
                _ => base(place + turn - fanout) + 1,
            };
            let mut onwards =
                (wanted..wanted + count).map(|number| Active::new(consumers[number % count]));
            let free = onwards.find(|&consumer| !taken.holds(consumer));
            lists.extend(free.inspect(|&consumer| taken.add(consumer)));
        }
    }
    lists
}

/// Returns each producer's number modulo the formula's `period`, because an id may have more digits
/// than any integer.
fn numbers(roster: &[&Id], period: usize) -> Vec<usize> {
    let as_integer = |id: &Id| {
        id.as_str()
            .chars()
            .try_fold(0, |n, digit| Some((n * 10 + digit.to_digit(10)? as usize) % period))
    };
    roster.iter().copied().map(as_integer).collect::<Option<_>>().unwrap_or_else(|| {
        let mut numbers = vec![0; roster.len()];
        for (number, position) in natural_order(roster.iter().copied()).into_iter().enumerate() {
            numbers[position] = number % period;
        }
        numbers
    })
}

/// Returns the positions of sorted ids, rearranged so that `web-2` comes before `web-10`.
fn natural_order<'a>(ids: impl Iterator<Item = &'a Id>) -> Vec<usize> {
    let mut keyed: Vec<_> = ids.map(|id| natural_key(id.as_str())).zip(0..).collect();
    keyed.sort_unstable();
    keyed.into_iter().map(|(_, position)| position).collect()
}
