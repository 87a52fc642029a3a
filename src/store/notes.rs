//! The part of a delta that is neither consumers nor lists. Only format 2 can hold any of it.

use std::collections::BTreeMap;

use crate::plan::live::{Expiry, Live, Rollout, Timing, Turn, Wait};
use crate::plan::{DrainMemory, Plan, pair_up};
use crate::pool::{Id, Producer, spliced};

/// Each new or changed value, and `None` for each that is gone.
pub type Edits<T> = BTreeMap<Id, Option<T>>;

#[derive(Default, PartialEq)]
pub struct Notes {
    pub descriptions: Edits<Producer>,
    pub former_lists: Edits<Vec<Id>>,
    pub pending: Edits<Turn>,
    pub waits: Edits<Wait>,
    // The rest is whole in every delta.
    pub are_former_lists_outdated: bool,
    pub timing: Timing,
    pub expiries: Vec<Expiry>,
}

impl Notes {
    pub fn without_edits(plan: &Plan) -> Self {
        Self {
            are_former_lists_outdated: plan.drains().is_outdated,
            timing: plan.live().rollout.timing,
            expiries: plan.live().expiries.clone(),
            ..Self::default()
        }
    }

    pub fn between(before: Option<&Plan>, after: &Plan) -> Self {
        let [old, new] = Plan::descriptions_apart([before, Some(after)]);
        Self {
            descriptions: edits_between(old, new),
            former_lists: edits_between(
                by_id(former_lists(before)),
                by_id(former_lists(Some(after))),
            ),
            pending: edits_between(by_id(pending(before)), by_id(pending(Some(after)))),
            waits: edits_between(by_id(waits(before)), by_id(waits(Some(after)))),
            ..Self::without_edits(after)
        }
    }
}

fn former_lists(plan: Option<&Plan>) -> &[(Id, Vec<Id>)] {
    plan.map_or(&[], |plan| &plan.drains().former_lists)
}

fn pending(plan: Option<&Plan>) -> &[(Id, Turn)] {
    plan.map_or(&[], |plan| &plan.live().rollout.pending)
}

fn waits(plan: Option<&Plan>) -> &[(Id, Wait)] {
    plan.map_or(&[], |plan| &plan.live().rollout.waits)
}

fn by_id<T>(entries: &[(Id, T)]) -> impl Iterator<Item = (&Id, &T)> {
    entries.iter().map(|(id, value)| (id, value))
}

fn edits_between<'a, T: Clone + PartialEq + 'a>(
    before: impl Iterator<Item = (&'a Id, &'a T)>,
    after: impl Iterator<Item = (&'a Id, &'a T)>,
) -> Edits<T> {
    let changed = pair_up(before, after).filter(|pair| pair.before != pair.after);
    changed.map(|pair| (pair.id.clone(), pair.after.cloned())).collect()
}

/// What is left of `base`, sorted by id, after each of the edits in turn.
pub fn edited<'a, T: Clone + 'a>(
    base: &[(Id, T)],
    edits: impl Iterator<Item = &'a Edits<T>>,
) -> Vec<(Id, T)> {
    let mut latest = BTreeMap::new();
    latest.extend(edits.flatten());
    spliced(base, latest.into_iter().map(|(id, value)| (id.clone(), value.clone())))
}

/// About how many bytes a plan's notes take in a checkpoint.
pub fn full_size(plan: &Plan) -> usize {
    let lists = by_id(former_lists(Some(plan)))
        .chain(by_id(pending(Some(plan))).map(|(id, turn)| (id, &turn.list)));
    let in_lists =
        lists.flat_map(|(id, list)| list.iter().chain([id])).map(|id| id.as_str().len() + 6);
    let waiting = by_id(waits(Some(plan))).map(|(id, _)| id.as_str().len() + 24);
    let [_, described_ids] = plan.id_bytes();
    in_lists.chain(waiting).sum::<usize>() + described_ids + 24 * plan.described()
}

/// The producers that are not plain after these notes, sorted.
pub fn described<'a>(
    base: Option<&'a Plan>,
    notes: impl Iterator<Item = &'a Notes>,
) -> Vec<(Id, Producer)> {
    let known = base.into_iter().flat_map(Plan::descriptions);
    let known = Vec::from_iter(known.map(|(id, producer)| (id.clone(), producer.clone())));
    edited(&known, notes.map(|notes| &notes.descriptions))
}

/// Completes a plan with what `base` remembers after these notes.
pub fn remember<'a>(
    plan: Plan,
    base: Option<&'a Plan>,
    notes: impl Iterator<Item = &'a Notes> + Clone,
) -> Plan {
    let (all, none) = (|| notes.clone(), Notes::default());
    let last = all().last().unwrap_or(&none);
    let drains = DrainMemory {
        former_lists: edited(former_lists(base), all().map(|notes| &notes.former_lists)),
        is_outdated: last.are_former_lists_outdated,
    };
    let rollout = Rollout {
        pending: edited(pending(base), all().map(|notes| &notes.pending)),
        waits: edited(waits(base), all().map(|notes| &notes.waits)),
        timing: last.timing,
    };
    plan.with_memories(drains, Live { rollout, expiries: last.expiries.clone() })
}
