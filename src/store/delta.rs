//! The content of a generation, in format 1: what differs from an earlier plan.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::plan::{Plan, Violation, check_valid, pair_up};
use crate::pool::{Consumer, Document, Id, Settings};

/// Stands for a consumer that a plan does not have. The checker refuses a list that holds it.
const UNKNOWN: u32 = u32::MAX;

#[derive(Serialize, Deserialize)]
pub struct Delta {
    settings: Settings,
    /// Each new or changed consumer, and `null` for each that is gone.
    consumers: BTreeMap<Id, Option<Consumer>>,
    /// The consumers that the lists below refer to, by their position here.
    names: Vec<Id>,
    listed: Producers,
    enrolled: Producers,
    removed: Vec<Id>,
}

/// Producers that are new, have another list, or have changed between listed and enrolled.
#[derive(Default, Serialize, Deserialize)]
struct Producers {
    ids: Vec<Id>,
    /// `fanout` numbers for each id.
    lists: Vec<u32>,
}

/// Each producer of a plan, with whether it is enrolled and its list.
fn rows(plan: Option<&Plan>) -> impl Iterator<Item = (&Id, (bool, &[u32]))> {
    let rows = plan.into_iter().flat_map(|plan| plan.sources().zip(plan.lists()));
    rows.map(|((id, enrolled), (_, list))| (id, (enrolled, list)))
}

fn consumers(plan: Option<&Plan>) -> impl Iterator<Item = (&Id, &Consumer)> {
    plan.into_iter()
        .flat_map(|plan| &plan.document().consumers)
        .map(|(id, consumer)| (id, consumer))
}

fn positions<'a>(ids: impl Iterator<Item = &'a Id>, document: &Document) -> Vec<u32> {
    ids.map(|id| document.position_of(id.as_str()).map_or(UNKNOWN, |position| position as u32))
        .collect()
}

impl Delta {
    pub fn between(before: Option<&Plan>, after: &Plan) -> Self {
        let changed = pair_up(consumers(before), consumers(Some(after)))
            .filter(|pair| pair.before != pair.after);
        let mut delta = Self {
            settings: after.document().settings,
            consumers: changed.map(|pair| (pair.id.clone(), pair.after.cloned())).collect(),
            names: Vec::new(),
            listed: Producers::default(),
            enrolled: Producers::default(),
            removed: Vec::new(),
        };
        let successors = positions(consumers(before).map(|(id, _)| id), after.document());
        let mut numbers = vec![None; after.document().consumers.len()];
        for pair in pair_up(rows(before), rows(Some(after))) {
            let Some((enrolled, list)) = pair.after else {
                delta.removed.push(pair.id.clone());
                continue;
            };
            let is_same = |(was_enrolled, old): (bool, &[u32])| {
                was_enrolled == enrolled
                    && old.iter().map(|&consumer| &successors[consumer as usize]).eq(list)
            };
            if pair.before.is_some_and(is_same) {
                continue;
            }
            let producers = if enrolled { &mut delta.enrolled } else { &mut delta.listed };
            producers.ids.push(pair.id.clone());
            producers.lists.extend(list.iter().map(|&consumer| {
                *numbers[consumer as usize].get_or_insert_with(|| {
                    delta.names.push(after.consumer_id(consumer).clone());
                    delta.names.len() as u32 - 1
                })
            }));
        }
        delta
    }

    /// What it says about each producer: `None` if it is removed.
    fn edits(&self) -> impl Iterator<Item = (&Id, Option<(bool, &[u32])>)> {
        let fanout = self.settings.fanout.max(1);
        let kept = [(&self.listed, false), (&self.enrolled, true)].into_iter().flat_map(
            move |(producers, enrolled)| {
                producers
                    .ids
                    .iter()
                    .zip(producers.lists.chunks(fanout).map(move |list| Some((enrolled, list))))
            },
        );
        kept.chain(self.removed.iter().map(|id| (id, None)))
    }
}

/// About how many bytes a plan takes as a delta from nothing.
pub fn full_size(plan: &Plan) -> usize {
    let per_list = 6 * plan.document().settings.fanout;
    let producers = plan.roster().iter().map(|id| id.as_str().len() + 3 + per_list);
    producers.chain(consumers(Some(plan)).map(|(id, _)| 2 * id.as_str().len() + 40)).sum()
}

/// Applies all `deltas` in one pass over `base`. `None` if there are none.
///
/// The document is not held to today's rules again: what was once accepted must always open.
pub fn apply(base: Option<&Plan>, deltas: &[Delta]) -> Result<Option<Plan>, Violation> {
    let Some(settings) = deltas.last().map(|delta| delta.settings) else { return Ok(None) };
    let mut described: BTreeMap<_, _> =
        consumers(base).map(|(id, consumer)| (id, Some(consumer))).collect();
    described.extend(
        deltas
            .iter()
            .flat_map(|delta| &delta.consumers)
            .map(|(id, consumer)| (id, consumer.as_ref())),
    );
    let described =
        described.into_iter().filter_map(|(id, consumer)| Some((id.clone(), consumer?.clone())));
    let mut document = Document { settings, consumers: described.collect(), producers: Vec::new() };

    let base_names = positions(consumers(base).map(|(id, _)| id), &document);
    let names: Vec<_> =
        deltas.iter().map(|delta| positions(delta.names.iter(), &document)).collect();
    // The newest edit of each producer comes first, and is the one kept.
    let mut edits: Vec<_> = (deltas.iter().zip(&names).rev())
        .flat_map(|(delta, names)| delta.edits().map(move |(id, edit)| (id, (edit, names))))
        .collect();
    edits.sort_by_key(|&(id, _)| id);
    edits.dedup_by_key(|&mut (id, _)| id);

    let (mut roster, mut lists) = (Vec::new(), Vec::new());
    for pair in pair_up(rows(base), edits.into_iter()) {
        let (Some((enrolled, list)), names) = pair.after.unwrap_or((pair.before, &base_names))
        else {
            continue;
        };
        roster.push(pair.id.clone());
        document.producers.extend((!enrolled).then(|| pair.id.clone()));
        lists.extend(list.iter().map(|&name| names.get(name as usize).copied().unwrap_or(UNKNOWN)));
    }
    document.producers.shrink_to_fit();
    roster.shrink_to_fit();
    let plan = Plan::from_parts(document.into(), roster, lists);
    check_valid(&plan)?;
    Ok(Some(plan))
}
