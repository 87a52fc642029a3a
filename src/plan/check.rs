//! Judges finished lists, with none of the planner's bookkeeping. Every plan passes here first.

use super::model::{Active, Demand, Drift, Fleet, Groups, Measure, Model, Topology};
use super::{Plan, Position, pair_up};
use crate::pool::{Id, Percent};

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
    #[error(
        "active consumer {consumer} has {measure} {amount} thousandths, too far from its share of {share}"
    )]
    Lopsided { consumer: usize, measure: String, amount: i64, share: i64 },
    #[error("{0} producers have a local primary, and {1} could")]
    Remote(usize, usize),
    #[error("the valid list of producer {0} was changed without a rebalance")]
    Disturbed(usize),
}

/// Every list holds `fanout` different active consumers, and not too many of one zone. In
/// mid-rollout that goes for the final lists, and those that stand until then only for known consumers.
pub fn check_valid(plan: &Plan) -> Result<(), Violation> {
    let topology = plan.topology();
    check_lists(plan, topology, plan.lists(), topology.numbering())
}

/// The same verdict on a plan that follows a valid one, from what differs between them.
pub fn check_change(before: &Plan, after: &Plan) -> Result<(), Violation> {
    let both = [Some(before), Some(after)];
    if !after.allows_the_lists_of(before) {
        return check_valid(after);
    }
    let ([old, new], topology) = (Plan::lists_apart(both), after.topology());
    let is_same_document = Plan::share_a_document(both);
    let changed = pair_up(old, new).filter(|pair| !is_same_document || pair.before != pair.after);
    let changed = changed.filter_map(|pair| Some((pair.id, pair.after?)));
    let no_longer_pending = pair_up(before.live.rollout.turns(), after.live.rollout.turns())
        .filter(|pair| pair.after.is_none())
        .filter_map(|pair| Some((pair.id, after.roster.get(pair.id.as_str())?)));
    check_lists(after, topology, changed.chain(no_longer_pending), |position| {
        topology.number_of(position).unwrap_or(Active::VACANT)
    })
}

impl Plan {
    /// Whether a valid list of an earlier plan is valid in this one, if its consumers are as they were.
    pub(super) fn allows_the_lists_of(&self, earlier: &Self) -> bool {
        let [old, new] = [earlier, self].map(|plan| plan.document.settings);
        (old.fanout, old.spread) == (new.fanout, new.spread)
            && earlier.topology().zone_limit <= self.topology().zone_limit
    }
}

/// Judges these lists, and all that are pending.
fn check_lists<'a>(
    plan: &'a Plan,
    topology: &Topology,
    lists: impl Iterator<Item = (&'a Id, &'a [Position])>,
    number_of: impl Fn(Position) -> Active,
) -> Result<(), Violation> {
    if !(1..=topology.len()).contains(&topology.fanout) {
        return Err(Violation::Fanout);
    } else if !plan.roster.is_complete() {
        return Err(Violation::Incomplete);
    }
    let (rollout, document, mut scratch) = (&plan.live.rollout, &plan.document, Vec::new());
    let number = |position: Option<Position>| position.map_or(Active::VACANT, &number_of);
    let refuse =
        |producer: &Id, fault| Err(Violation::List { producer: producer.to_string(), fault });
    for (producer, turn) in rollout.turns() {
        let is_known = |member: &Position| member.index() < document.consumers.len();
        if !plan.roster.get(producer.as_str()).is_some_and(|list| list.iter().all(is_known)) {
            return refuse(producer, "cannot be pending");
        }
        let list =
            turn.list.iter().map(|id| number(document.position_of(id.as_str()).map(Position::new)));
        fault_in(list, topology, &mut scratch).map_or(Ok(()), |fault| refuse(producer, fault))?;
    }
    for (producer, list) in lists {
        let list = list.iter().map(|&member| number(Some(member)));
        if let Some(fault) = fault_in(list, topology, &mut scratch)
            && rollout.turn_of(producer).is_none()
        {
            return refuse(producer, fault);
        }
    }
    Ok(())
}

fn fault_in(
    list: impl Iterator<Item = Active>,
    topology: &Topology,
    members: &mut Vec<(u32, Active)>,
) -> Option<&'static str> {
    members.clear();
    for consumer in list {
        let Some(&zone) = topology.zone.get(consumer) else {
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
pub fn check_even(lists: &[Active], model: &Model) -> Result<(), Violation> {
    let Model { topology, shares, fleet, .. } = model;
    if fleet.as_ref().is_some_and(|fleet| fleet.demand.is_weighted) {
        return model.drift(lists, Percent::new(0)).map_or(
            Ok(()),
            |Drift { consumer, measure, amount, share }| {
                Err(Violation::Lopsided {
                    consumer: consumer.index(),
                    measure: measure.to_string(),
                    amount,
                    share,
                })
            },
        );
    }
    check_counts(Measure::Load, lists, model)?;
    if fleet.is_some() || !shares.is_capped {
        check_counts(Measure::Primaries, lists, model)?;
    }
    let Some(Fleet { demand, targets }) = fleet else { return Ok(()) };
    let local = (lists.iter().step_by(topology.fanout))
        .enumerate()
        .filter(|&(producer, &primary)| demand.is_local(producer, primary))
        .count();
    let most = (targets.local / Demand::UNIT) as usize;
    if local == most { Ok(()) } else { Err(Violation::Remote(local, most)) }
}

/// For producers of the usual weight.
pub fn check_counts(measure: Measure, lists: &[Active], model: &Model) -> Result<(), Violation> {
    let what = if measure == Measure::Load { "places" } else { "primaries" };
    let shares = &model.shares[measure];
    let amounts = model.amounts(measure, lists);
    let counts = amounts.values().map(|amount| (amount / Demand::UNIT) as u32);
    match counts.zip(shares.values()).enumerate().find(|(_, (count, share))| !share.allows(*count))
    {
        Some((consumer, (count, share))) => {
            Err(Violation::Uneven { consumer, what, count, share: share.rounded() })
        }
        None => Ok(()),
    }
}

/// Every list that was still valid is as it was, but for those of the `relocated` producers.
pub fn check_undisturbed(
    lists: &[Active],
    before: &Groups<Active>,
    relocated: &[usize],
    topology: &Topology,
) -> Result<(), Violation> {
    let mut scratch = Vec::new();
    let is_disturbed = |&(producer, after): &(usize, &[Active])| {
        after != &before[producer]
            && relocated.binary_search(&producer).is_err()
            && fault_in(before[producer].iter().copied(), topology, &mut scratch).is_none()
    };
    match lists.chunks_exact(topology.fanout).enumerate().find(is_disturbed) {
        Some((producer, _)) => Err(Violation::Disturbed(producer)),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pool::Submission;

    fn actives(numbers: &[usize]) -> Vec<Active> {
        numbers.iter().copied().map(Active::new).collect()
    }

    fn plan(lists: &[usize]) -> Plan {
        plan_for("p q", lists)
    }

    fn plan_for(producers: &str, lists: &[usize]) -> Plan {
        let consumers = "{a: {zone: x}, b: {zone: x}, c: {zone: y}, d: {zone: y}, e: {weight: 0}}";
        let pool = format!("{{fanout: 2, producers: {producers}, consumers: {consumers}}}");
        let document = Submission::read(pool.as_bytes()).unwrap().document;
        let lists: Vec<_> = lists.iter().copied().map(Position::new).collect();
        let roster = crate::plan::Roster::of_ids(&document.producers).with_values(2, &lists);
        Plan::from_parts(document.into(), roster, Vec::new())
    }

    fn fault_for(producers: &str, lists: &[usize]) -> Result<(), String> {
        check_even(&actives(lists), &Model::of(&plan_for(producers, &[])))
            .map_err(|v| v.to_string())
    }

    #[test]
    fn refuses_a_needless_remote_primary_and_lopsided_weights() {
        let zoned = "{p: {zone: x}, q: {zone: y}}";
        assert_eq!(fault_for(zoned, &[0, 2, 3, 1]), Ok(()));
        assert!(fault_for(zoned, &[2, 0, 1, 3]).unwrap_err().contains("0 producers have a local"));
        let weighted = "{p: {weight: 2}, q: {weight: 2}, r: , s: }";
        assert_eq!(fault_for(weighted, &[0, 2, 3, 1, 1, 2, 2, 0]), Ok(()));
        assert!(fault_for(weighted, &[0, 2, 3, 0, 0, 2, 2, 0]).unwrap_err().contains("load 6000"));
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
        let topology = plan(&[]).topology().clone();
        let check = |lists: &[usize]| fault_for("p q r s", lists);
        assert_eq!(check(&[0, 2, 1, 3, 2, 1, 3, 0]), Ok(()));
        assert!(check(&[0, 2, 1, 3, 2, 0, 3, 0]).unwrap_err().contains("3 places"));
        assert!(check(&[0, 2, 1, 3, 1, 2, 3, 0]).unwrap_err().contains("2 primaries"));

        let mut before = Groups::new();
        before.push([Active::new(0), Active::VACANT]);
        before.push(actives(&[1, 3]));
        assert_eq!(check_undisturbed(&actives(&[0, 2, 1, 3]), &before, &[], &topology), Ok(()));
        assert_eq!(
            check_undisturbed(&actives(&[0, 2, 3, 1]), &before, &[], &topology),
            Err(Violation::Disturbed(1))
        );
    }
}
