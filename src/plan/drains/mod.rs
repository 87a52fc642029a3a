//! What is remembered during drains, so that undoing them gives the places back.

use super::model::{Position, pair_up};
use super::{Plan, Roster};
use crate::pool::{Id, find, spliced};

/// It is empty while no consumer is drained.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DrainMemory {
    /// Each producer whose list a drain has changed, sorted, with the list that it had.
    pub former_lists: Vec<(Id, Vec<Id>)>,
    /// Whether the pool has changed in other ways since, so that those lists may not be even.
    pub is_outdated: bool,
}

/// How a plan came to follow another.
pub enum Cause<'a> {
    Drains,
    Rollback(&'a Plan),
    Other { changes_shares: bool },
}

impl DrainMemory {
    pub fn after(previous: &Plan, cause: Cause, next: &Plan) -> Self {
        if !next.document.has_drains() {
            return Self::default();
        }
        let remembered = &previous.drains;
        let is_outdated = remembered.is_outdated
            || match cause {
                Cause::Drains => false,
                Cause::Other { changes_shares } => {
                    changes_shares || !previous.roster.values().eq(next.roster.values())
                }
                Cause::Rollback(_) => {
                    previous.document != next.document
                        || !previous.roster.values().eq(next.roster.values())
                }
            };
        // What is remembered of a list that the two plans share stays as it is.
        let mut edits = Vec::new();
        let [old, new] = Plan::lists_apart([Some(previous), Some(next)]);
        for pair in pair_up(old, new) {
            let (producer, Some(now)) = (pair.id, pair.after) else {
                edits.push((pair.id.clone(), None));
                continue;
            };
            let (now, former) = (next.named(now), remembered.former_list(producer));
            let was_remembered = former.is_some();
            let before = pair.before.map(|list| previous.named(list));
            let former = match (&cause, before) {
                (Cause::Rollback(target), _)
                    if let Some(index) = target.roster_index(producer.as_str()) =>
                {
                    let listed = || target.named(target.list_at(index)).cloned().collect();
                    Some(target.drains.former_list(producer).map_or_else(listed, <[_]>::to_vec))
                }
                (Cause::Drains, Some(before))
                    if former.is_none() && !before.clone().eq(now.clone()) =>
                {
                    Some(before.cloned().collect())
                }
                (Cause::Drains, _) | (_, None) => former.map(<[_]>::to_vec),
                (_, Some(before)) => {
                    former.map(|former| with_the_same_swaps(former, before, now.clone()))
                }
            };
            let former = former.filter(|former| !former.iter().eq(now));
            edits.extend((was_remembered || former.is_some()).then(|| (producer.clone(), former)));
        }
        Self { former_lists: spliced(&remembered.former_lists, edits), is_outdated }
    }

    fn former_list(&self, producer: &Id) -> Option<&[Id]> {
        find(&self.former_lists, producer).map(Vec::as_slice)
    }
}

/// A swap that had nothing to do with a drain must not be undone with it.
fn with_the_same_swaps<'a>(
    former: &[Id],
    before: impl Iterator<Item = &'a Id>,
    now: impl Iterator<Item = &'a Id>,
) -> Vec<Id> {
    let (before, now) = (Vec::from_iter(before), Vec::from_iter(now));
    let mut came = now.iter().copied().filter(|id| !before.contains(id) && !former.contains(id));
    let mut swapped =
        |id| (before.contains(&id) && !now.contains(&id)).then(|| came.next()).flatten();
    former.iter().map(|id| swapped(id).unwrap_or(id).clone()).collect()
}

impl Plan {
    /// This plan's lists, each as close to its former one as the drains that remain in `next` allow.
    pub(super) fn given_back(&self, next: &Self) -> Roster {
        let (mut lists, fanout) = (self.roster.clone(), self.document.settings.fanout);
        let active = |id: &Id| {
            let index = next.document.position_of(id.as_str())?;
            next.document.consumers[index].1.is_active().then_some(Position::new(index))
        };
        for (producer, former) in &self.drains.former_lists {
            let Some(index) = self.roster_index(producer.as_str()) else { continue };
            let (present, mut former) =
                (self.list_at(index), Vec::from_iter(former.iter().map(active)));
            former.resize(fanout, None);
            let mut stand_ins =
                present.iter().copied().filter(|&member| !former.contains(&Some(member)));
            let restored: Vec<_> =
                former.iter().filter_map(|member| member.or_else(|| stand_ins.next())).collect();
            let gains_nothing =
                former.contains(&None) && restored.iter().all(|member| present.contains(member));
            if restored.len() == fanout && !gains_nothing {
                lists.put(producer, &restored);
            }
        }
        lists
    }
}

#[cfg(test)]
mod tests;
