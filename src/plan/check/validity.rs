//! Checks that each list holds `fanout` different active consumers, and not too many of one zone.
//! It must also start with its pin, and under `self: avoid` must not hold its own producer.
//!
//! In mid-rollout that goes for the pending lists. A list that is waiting to be replaced need only
//! name consumers that the document has.

use std::sync::Arc;

use itertools::{Either, Itertools};

use super::Violation;
use crate::plan::model::{Active, Position, Topology};
use crate::plan::state::{PendingList, Plan, Rows};
use crate::pool::{Consumer, Id};

pub fn check_valid(plan: &Plan) -> Result<(), Violation> {
    check_lists(plan, plan.lists(), plan.rollout().pending.iter(), plan.topology().numbering())
}

/// Gives the verdict of [`check_valid`] on a plan that follows a valid one. It reads only the lists
/// that can have become invalid.
pub fn check_change(before: &Plan, after: &Plan) -> Result<(), Violation> {
    if !keeps_rules_for_lists(before, after) {
        return check_valid(after);
    }
    // Under another document, the same positions may stand for other consumers.
    let is_same_document = Arc::ptr_eq(&before.document, &after.document);
    let changed = Rows::pair_unshared(&before.roster, &after.roster)
        .filter(|pair| !(is_same_document && pair.is_same()))
        .map(|pair| (pair.id, pair.after.map(|row| row.values)));
    let pending = &after.rollout().pending;
    let replanned = pending.changes_since(Some(&before.rollout().pending));
    let replanned = replanned.map(|pair| (pair.id, after.roster.get(pair.id.as_str())));
    let changed = Vec::from_iter(changed.chain(replanned));

    let lists = changed.iter().filter_map(|&(id, list)| Some((id, list?)));
    let pending = match is_same_document {
        true => Either::Left(changed.iter().filter_map(|(id, _)| pending.entry(id))),
        false => Either::Right(pending.iter()),
    };
    let number_of = |position| after.topology().number_of(position).unwrap_or(Active::VACANT);
    check_lists(after, lists, pending, number_of)
}

/// Checks that no list gains a consumer that is not active. A list that waits for a rollout may
/// keep one that it had. This is asked of new writes alone, since stored ones may break it.
pub fn check_drains(before: &Plan, after: &Plan) -> Result<(), Violation> {
    let is_inactive = |member: &&Position| !after.document.consumers[member.index()].1.is_active();
    for pair in Rows::pair_unshared(&before.roster, &after.roster) {
        let (producer, [old, new]) =
            (pair.id, [pair.before, pair.after].map(|row| row.map_or(&[][..], |row| row.values)));
        let is_new =
            |&member: &Position| !before.consumer_ids(old).contains(after.consumer_id(member));
        if new.iter().filter(is_inactive).any(is_new) {
            let fault = "gains a consumer that is not active";
            return Err(Violation::List { producer: producer.to_string(), fault });
        }
    }
    Ok(())
}

/// Tells whether a list that was valid before is valid after, if its consumers are as they were.
pub fn keeps_rules_for_lists(before: &Plan, after: &Plan) -> bool {
    let [old, new] = [before, after].map(|plan| plan.document.settings);
    (old.fanout, old.spread, old.self_in_list) == (new.fanout, new.spread, new.self_in_list)
        && before.topology().zone_limit <= after.topology().zone_limit
}

/// Checks these lists, these that are pending, and every pin.
fn check_lists<'a>(
    plan: &'a Plan,
    lists: impl Iterator<Item = (&'a Id, &'a [Position])>,
    pending: impl Iterator<Item = (&'a Id, &'a PendingList)>,
    number_of: impl Fn(Position) -> Active,
) -> Result<(), Violation> {
    let (topology, rollout) = (plan.topology(), plan.rollout());
    if !(1..=topology.len()).contains(&topology.fanout) {
        return Err(Violation::Fanout);
    }
    if !plan.roster.is_complete() {
        return Err(Violation::Incomplete);
    }
    let mut checker = ListChecker::new(topology);
    let avoids_self = plan.document.settings.avoids_self();
    let mut fault_in = |producer: &Id, list: &[Position]| {
        let holds_itself = || avoids_self && plan.consumer_ids(list).contains(producer);
        let fault = checker.fault_in(list.iter().copied().map(&number_of));
        fault.or_else(|| holds_itself().then_some("holds its own host"))
    };
    let refuse =
        |producer: &Id, fault| Err(Violation::List { producer: producer.to_string(), fault });

    let is_known = |member: &Position| member.index() < plan.document.consumers.len();
    for (producer, pending) in pending {
        if !plan.roster.get(producer.as_str()).is_some_and(|list| list.iter().all(is_known)) {
            return refuse(producer, "cannot be pending");
        }
        if let Some(fault) = fault_in(producer, &plan.positions(pending.list.iter())) {
            return refuse(producer, fault);
        }
    }
    for (producer, list) in lists {
        if let Some(fault) = fault_in(producer, list)
            && !rollout.pending.contains(producer)
        {
            return refuse(producer, fault);
        }
    }
    match plan.document.described.pins().find(|&(producer, pin)| breaks_pin(plan, producer, pin)) {
        Some((producer, _)) => refuse(producer, "does not start with its pin"),
        None => Ok(()),
    }
}

/// A pin counts while its consumer is active, and in mid-rollout goes for the pending list.
fn breaks_pin(plan: &Plan, producer: &Id, pin: &Id) -> bool {
    let primary = match plan.rollout().pending.get(producer) {
        Some(pending) => pending.list.iter().next(),
        None => plan.roster.get(producer.as_str()).and_then(|list| plan.consumer_ids(list).next()),
    };
    plan.document.consumer(pin).is_some_and(Consumer::is_active) && primary != Some(pin)
}

/// Judges one list after another, in one buffer.
pub struct ListChecker<'a> {
    topology: &'a Topology,
    zones_and_members: Vec<(u32, Active)>,
}

impl<'a> ListChecker<'a> {
    pub fn new(topology: &'a Topology) -> Self {
        Self { topology, zones_and_members: Vec::new() }
    }

    pub fn fault_in(&mut self, list: impl Iterator<Item = Active>) -> Option<&'static str> {
        let Self { topology, zones_and_members: members } = self;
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
}
