//! Remembers the stand-ins of urgent drains, so that a consumer gets exactly its places back even
//! while others stay drained or down.

use super::drains::outdates_former_lists;
use super::request::{Change, Kind};
use super::scope::Scope;
use crate::plan::state::{IdLists, Plan, Roster, StandIns};
use crate::pool::{Consumer, Id};

/// Returns what the next plan must remember. Its lists must be in place, and no rebalance may have
/// made them.
pub fn memory_after(change: &Change, scope: Scope) -> StandIns {
    let Some(previous) = change.previous() else { return StandIns::default() };
    let is_urgent = matches!(change.kind, Kind::UrgentDrain(_));
    let replaced =
        previous.drains.stand_ins.replaced.edited(change.diff.consumers().filter_map(|it| {
            let is_back_or_gone = !it.after.is_some_and(Consumer::is_set_aside);
            match is_urgent && it.stops_being_active() {
                true => Some((it.id.clone(), Some(()))),
                false => is_back_or_gone.then(|| (it.id.clone(), None)),
            }
        }));
    if replaced.is_empty() {
        return StandIns::default();
    }

    let none = StandIns::default();
    let memory = if change.keeps_stand_ins() { &previous.drains.stand_ins } else { &none };
    let changed = change.diff.lists().filter(|list| !change.diff.is_only_readdressed(list));
    let mut id_lists = IdLists::of(&change.next().document);
    let edits = changed.filter_map(|list| {
        let remembered = memory.extended_lists.get(list.id);
        let extended = match (scope, list.before.zip(list.after)) {
            (Scope::StandIns, Some((before, now))) => {
                let before = || previous.consumer_ids(before).collect();
                let extended = remembered.map_or_else(before, |it| it.iter().collect());
                let now = Vec::from_iter(change.next().consumer_ids(now));
                extended_by(extended, &now, change.next()).map(|list| id_lists.named(&list))
            }
            _ => None,
        };
        (extended.is_some() || remembered.is_some()).then(|| (list.id.clone(), extended))
    });
    let is_outdated = match change.kind {
        _ if scope == Scope::StandIns => false,
        Kind::Drain | Kind::Undrain => !change.keeps_active_consumers(),
        _ => outdates_former_lists(change, previous),
    };
    StandIns {
        replaced,
        extended_lists: memory.extended_lists.edited(edits),
        is_outdated: memory.is_outdated || is_outdated,
    }
}

/// Adds a list's new members to its extended list, and drops the stand-ins that it needs no more.
/// Returns `None` if it waits for no consumer to come back.
fn extended_by<'a>(mut extended: Vec<&'a Id>, list: &[&'a Id], plan: &Plan) -> Option<Vec<&'a Id>> {
    for member in list {
        if !extended.contains(member) {
            extended.push(member);
        }
    }
    extended.truncate(1 + extended.iter().rposition(|member| list.contains(member))?);
    let is_out = |id: &&Id| plan.document.consumer(id).is_some_and(Consumer::is_set_aside);
    extended.iter().any(is_out).then_some(extended)
}

/// Returns the lists with stand-ins that a rollback has no reason to change, because without them
/// they would be the same as in the `target`.
pub fn kept_in_rollback(previous: &Plan, target: &Plan) -> Roster {
    let fanout = previous.document.settings.fanout;
    let kept =
        previous.drains.stand_ins.extended_lists.iter().filter_map(|(producer, extended)| {
            let then = target.consumer_ids(target.roster.get(producer.as_str())?);
            let present = previous.roster.get(producer.as_str())?;
            then.eq(extended.iter().take(fanout)).then(|| (producer.clone(), present))
        });
    let (producers, lists): (Vec<_>, Vec<_>) = kept.unzip();
    Roster::of_ids(&producers).with_values(fanout, &lists.concat())
}
