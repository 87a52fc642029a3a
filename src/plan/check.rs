//! Judges finished lists, with none of the planner's bookkeeping. Every plan passes here first.

use super::Plan;
use super::groups::Groups;
use super::shares::{Share, Shares};
use super::topology::{Topology, VACANT};

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Violation {
    #[error("the fanout is 0, or above the number of active consumers")]
    Fanout,
    #[error("the roster and its lists differ in number")]
    Incomplete,
    #[error("the list of `{producer}` {fault}")]
    List { producer: String, fault: &'static str },
    #[error("active consumer {consumer} has {count} {what}, and its share is {share}")]
    Uneven { consumer: usize, what: &'static str, count: u32, share: f64 },
    #[error("the valid list of producer {0} was changed without a rebalance")]
    Disturbed(usize),
}

/// Every list holds `fanout` different active consumers, and not too many of one zone.
pub fn check_valid(plan: &Plan) -> Result<(), Violation> {
    let topology = Topology::of(&plan.document);
    if !(1..=topology.len()).contains(&topology.fanout) {
        return Err(Violation::Fanout);
    }
    if plan.lists.len() != plan.roster.len() * topology.fanout {
        return Err(Violation::Incomplete);
    }
    let mut numbers = vec![VACANT; plan.document.consumers.len()];
    for (&position, number) in topology.position.iter().zip(0..) {
        numbers[position as usize] = number;
    }
    let mut scratch = Vec::new();
    for (producer, list) in plan.lists() {
        let list =
            list.iter().map(|&position| numbers.get(position as usize).copied().unwrap_or(VACANT));
        if let Some(fault) = fault_in(list, &topology, &mut scratch) {
            return Err(Violation::List { producer: producer.to_string(), fault });
        }
    }
    Ok(())
}

fn fault_in(
    list: impl Iterator<Item = u32>,
    topology: &Topology,
    members: &mut Vec<(u32, u32)>,
) -> Option<&'static str> {
    members.clear();
    for consumer in list {
        let Some(&zone) = topology.zone.get(consumer as usize) else {
            return Some("holds a consumer that is not active");
        };
        members.push((zone, consumer));
    }
    members.sort_unstable();
    if members.len() != topology.fanout {
        Some("has the wrong length")
    } else if members.array_windows().any(|[a, b]| a == b) {
        Some("holds a consumer twice")
    } else if members.chunk_by(|a, b| a.0 == b.0).any(|zone| zone.len() > topology.zone_limit) {
        Some("holds too many consumers of one zone")
    } else {
        None
    }
}

/// Loads are within their shares; so are primaries, unless a cap can make that impossible.
pub fn check_even(lists: &[u32], topology: &Topology, shares: &Shares) -> Result<(), Violation> {
    check_counts("places", lists.iter(), &shares.load)?;
    if shares.is_capped() {
        return Ok(());
    }
    check_counts("primaries", lists.iter().step_by(topology.fanout), &shares.primaries)
}

pub fn check_counts<'a>(
    what: &'static str,
    holders: impl Iterator<Item = &'a u32>,
    shares: &[Share],
) -> Result<(), Violation> {
    let mut counts = vec![0; shares.len()];
    for &consumer in holders {
        *counts.get_mut(consumer as usize).ok_or(Violation::Incomplete)? += 1;
    }
    match counts
        .into_iter()
        .zip(shares)
        .enumerate()
        .find(|(_, (count, share))| !share.allows(*count))
    {
        Some((consumer, (count, share))) => {
            Err(Violation::Uneven { consumer, what, count, share: share.rounded() })
        }
        None => Ok(()),
    }
}

/// Every list that was still valid is as it was.
pub fn check_undisturbed(
    lists: &[u32],
    before: &Groups,
    topology: &Topology,
) -> Result<(), Violation> {
    let mut scratch = Vec::new();
    let disturbed = |(after, before): (&[u32], &[u32])| {
        after != before && fault_in(before.iter().copied(), topology, &mut scratch).is_none()
    };
    match lists.chunks_exact(topology.fanout).zip(before.iter()).position(disturbed) {
        Some(producer) => Err(Violation::Disturbed(producer)),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pool::Submission;

    fn plan(lists: &[u32]) -> Plan {
        let pool = "{fanout: 2, producers: [p, q], consumers:
            {a: {zone: x}, b: {zone: x}, c: {zone: y}, d: {zone: y}, e: {weight: 0}}}";
        let document = Submission::read(pool.as_bytes()).unwrap().document;
        let roster = document.producers.clone();
        Plan::from_parts(document.into(), roster, lists.to_vec())
    }

    #[test]
    fn refuses_each_kind_of_invalid_list() {
        assert_eq!(check_valid(&plan(&[0, 2, 3, 1])), Ok(()));
        for (lists, fault) in [
            (&[0, 2, 3][..], "differ in number"),
            (&[0, 2, 3, 3], "`q` holds a consumer twice"),
            (&[0, 1, 3, 1], "`p` holds too many consumers of one zone"),
            (&[0, 2, 3, 4], "`q` holds a consumer that is not active"),
            (&[0, 2, 3, 9], "`q` holds a consumer that is not active"),
        ] {
            let violation = check_valid(&plan(lists)).unwrap_err().to_string();
            assert!(violation.contains(fault), "{violation}");
        }
    }

    #[test]
    fn refuses_uneven_loads_and_needless_changes() {
        let topology = Topology::of(plan(&[]).document());
        let shares = Shares::of(&topology, 4);
        let check =
            |lists: &[u32]| check_even(lists, &topology, &shares).map_err(|v| v.to_string());
        assert_eq!(check(&[0, 2, 1, 3, 2, 1, 3, 0]), Ok(()));
        assert!(check(&[0, 2, 1, 3, 2, 0, 3, 0]).unwrap_err().contains("3 places"));
        assert!(check(&[0, 2, 1, 3, 1, 2, 3, 0]).unwrap_err().contains("2 primaries"));

        let mut before = Groups::new();
        before.push([0, VACANT]);
        before.push([1, 3]);
        assert_eq!(check_undisturbed(&[0, 2, 1, 3], &before, &topology), Ok(()));
        assert_eq!(
            check_undisturbed(&[0, 2, 3, 1], &before, &topology),
            Err(Violation::Disturbed(1))
        );
    }
}
