//! Remembers the lists that drains have changed, and gives them back when a drain is undone.

use itertools::Either;

use super::request::{Change, Kind};
use crate::plan::diff::{Diff, ListChange};
use crate::plan::model::Position;
use crate::plan::state::{DrainMemory, IdList, IdLists, Plan, Roster, StandIns, pair_up};
use crate::pool::{Id, Strategy};

/// Returns what the next plan must remember. Its lists must be in place.
pub fn memory_after(change: &Change, stand_ins: StandIns) -> DrainMemory {
    let (next, absent, outages) =
        (change.next(), change.absent_drains.clone(), change.outages.clone());
    let memory = DrainMemory { absent, stand_ins, outages, ..DrainMemory::default() };
    // Hashed lists come back by themselves.
    if !next.has_drains() || change.settings().strategy == Strategy::Hash {
        return memory;
    }
    // A pool that starts with drains has never had lists without them.
    let Some(previous) = change.previous() else {
        return DrainMemory { is_outdated: true, ..memory };
    };
    // A rollback also brings back what was remembered of the lists that it leaves as they are.
    let lists = match change.kind {
        Kind::Rollback(_) => Either::Left(pair_up(previous.lists(), next.lists())),
        _ => Either::Right(change.diff.lists()),
    };
    let is_drain = matches!(change.kind, Kind::Drain | Kind::UrgentDrain(_) | Kind::Undrain)
        || change.adds_a_leaver()
        || change.recalls_a_leaver();
    let mut id_lists = IdLists::of(&previous.document);
    let edits = lists.filter_map(|list| {
        let (producer, former) =
            (list.id, former_list(change, previous, list, is_drain, &mut id_lists));
        let is_edit = former.is_some() || previous.drains.former_lists.contains(producer);
        is_edit.then(|| (producer.clone(), former))
    });
    DrainMemory {
        former_lists: previous.drains.former_lists.edited(edits),
        is_outdated: previous.drains.is_outdated || outdates_former_lists(change, previous),
        ..memory
    }
}

/// Returns the list that a producer would have without the drains, if that is not the one it has.
fn former_list(
    change: &Change,
    previous: &Plan,
    list: ListChange,
    is_drain: bool,
    id_lists: &mut IdLists,
) -> Option<IdList> {
    let now = change.next().consumer_ids(list.after?);
    let before = list.before.map(|before| previous.consumer_ids(before));
    let remembered = previous.drains.former_lists.get(list.id);
    let former = match &change.kind {
        Kind::Rollback(target) if let Some(then) = target.roster.get(list.id.as_str()) => {
            match target.drains.former_lists.get(list.id) {
                Some(former) => former.clone(),
                None => id_lists.named(&Vec::from_iter(target.consumer_ids(then))),
            }
        }
        _ if is_drain => match remembered {
            Some(former) => former.clone(),
            None => id_lists.at(list.before?),
        },
        _ => id_lists.named(&with_the_same_swaps(remembered?, before?, now.clone())),
    };
    (!former.iter().eq(now)).then_some(former)
}

/// A swap that had nothing to do with a drain must not be undone with it.
fn with_the_same_swaps<'a>(
    former: &'a IdList,
    before: impl Iterator<Item = &'a Id>,
    now: impl Iterator<Item = &'a Id>,
) -> Vec<&'a Id> {
    let (before, now) = (Vec::from_iter(before), Vec::from_iter(now));
    let mut came = now.iter().copied().filter(|id| !before.contains(id) && !former.contains(id));
    let mut replacement = |id| {
        let has_left = before.contains(&id) && !now.contains(&id);
        if has_left { came.next() } else { None }
    };
    former.iter().map(|id| replacement(id).unwrap_or(id)).collect()
}

/// Tells whether the former lists may no longer be even after this change.
pub fn outdates_former_lists(change: &Change, previous: &Plan) -> bool {
    match change.kind {
        Kind::Drain | Kind::UrgentDrain(_) | Kind::Undrain => false,
        Kind::Rollback(_) => {
            previous.document != change.next().document || changes_a_place(&change.diff)
        }
        Kind::Document | Kind::Enrolment { .. } | Kind::Rebalance | Kind::Traffic => {
            !change.keeps_consumers(|_| true)
                || change.changes_demand()
                || changes_a_place(&change.diff)
        }
    }
}

fn changes_a_place(diff: &Diff) -> bool {
    diff.lists().any(|list| !diff.is_only_readdressed(&list))
}

/// Returns the previous lists, each as close to its former one as the remaining drains allow. They
/// name the consumers by their positions in the previous plan.
pub fn given_back(previous: &Plan, next: &Plan) -> Roster {
    let (mut lists, fanout) = (previous.roster.clone(), previous.document.settings.fanout);
    let if_active = |id: &Id| {
        let index = previous.document.position_of(id.as_str())?;
        next.document.consumer(id)?.is_active().then_some(Position::new(index))
    };
    for (producer, former) in previous.drains.former_lists.iter() {
        let Some(present) = previous.roster.get(producer.as_str()) else { continue };
        let mut former = Vec::from_iter(former.iter().map(if_active));
        former.resize(fanout, None);
        // A consumer that is still drained leaves its place to one that stands in for it now.
        let mut stand_ins = present.iter().copied().filter(|&it| !former.contains(&Some(it)));
        let restored = former.iter().filter_map(|member| member.or_else(|| stand_ins.next()));
        let restored = Vec::from_iter(restored);
        let only_reorders =
            former.contains(&None) && restored.iter().all(|member| present.contains(member));
        if restored.len() == fanout && !only_reorders {
            lists.put(producer, &restored);
        }
    }
    lists
}
