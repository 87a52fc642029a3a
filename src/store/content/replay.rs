//! Rebuilds a plan from an earlier one and the deltas that follow it.
//!
//! The document is not held to today's rules again: what was once accepted must always open.

use std::sync::Arc;

use super::delta::{Delta, ListEdit, SortedIds};
use super::state_delta::{edited, memories_after};
use crate::plan::{
    ConsumerDiff, Plan, Position, Roster, Traffic, Violation, check_change, check_valid, pair_up,
};
use crate::pool::{Document, Id, Producer};

/// With more producers than this in the deltas, one pass over the whole roster is quicker.
const MOST_SINGLE_EDITS: usize = 4096;

/// Returns the checked plan, or `None` if there are no deltas. If the consumers had to be compared
/// with those of `base`, that diff comes with it.
pub fn apply(
    base: Option<&Plan>,
    deltas: &[Delta],
) -> Result<Option<(Plan, Option<ConsumerDiff>)>, Violation> {
    let Some(last) = deltas.last() else { return Ok(None) };
    let with_memories = |plan: Plan| {
        let (writes, drains, pacing) = memories_after(base, deltas.iter().map(|it| &it.state));
        plan.with_memories(writes, drains, pacing)
    };
    let Some(base) = base else {
        let document = next_document(None, deltas, last);
        let plan = with_memories(rebuilt(None, document, &ConsumerDiff::default(), deltas));
        return check_valid(&plan).map(|()| Some((plan, None)));
    };
    let keeps_document = last.settings == base.document().settings
        && deltas.iter().all(|delta| delta.consumers.is_empty());
    let is_small = can_be_edited_in_place(base, deltas);
    if is_small && keeps_document {
        let plan = with_memories(edited_in_place(base.without_memories(), deltas)?);
        return check_change(base, &plan).map(|()| Some((plan, None)));
    }

    let document = next_document(Some(base), deltas, last);
    let consumers = ConsumerDiff::between(&base.document().consumers, &document.consumers);
    let plan = with_memories(if is_small {
        let carried_over = base.with_document(document.into(), consumers.carry_over(base.roster()));
        edited_in_place(carried_over, deltas)?
    } else {
        rebuilt(Some(base), document, &consumers, deltas)
    });
    if is_small { check_change(base, &plan) } else { check_valid(&plan) }?;
    Ok(Some((plan, Some(consumers))))
}

/// Returns the document with its new settings and consumers, and the producers of `base`.
fn next_document(base: Option<&Plan>, deltas: &[Delta], last: &Delta) -> Document {
    let base = base.map(|base| base.document());
    let consumers = base.map_or(&[][..], |base| &base.consumers);
    Document {
        settings: last.settings,
        consumers: edited(consumers, deltas.iter().map(|delta| &delta.consumers)),
        producers: base.map(|base| base.producers.clone()).unwrap_or_default(),
        described: base.map(|base| base.described.clone()).unwrap_or_default(),
    }
}

/// Tells whether few producers are touched, and the fanout and the document's producers stay.
fn can_be_edited_in_place(base: &Plan, deltas: &[Delta]) -> bool {
    let document = base.document();
    let edit_count = |it: &Delta| {
        it.listed.ids.len() + it.enrolled.ids.len() + it.removed.len() + it.traffic.len()
    };
    let keeps_listed_producers = |delta: &Delta| {
        let unlisted = delta.enrolled.ids.iter().chain(&delta.removed);
        delta.listed.ids.iter().all(|id| document.lists(id))
            && !unlisted.chain(delta.descriptions.keys()).any(|id| document.lists(id))
    };
    deltas.iter().map(edit_count).sum::<usize>() <= MOST_SINGLE_EDITS
        && deltas.iter().all(|delta| delta.settings.fanout == document.settings.fanout)
        && deltas.iter().all(keeps_listed_producers)
}

/// Returns a function from a delta's number for a consumer to its position in a document.
fn positions(delta: &Delta, document: &Document) -> impl Fn(&u32) -> Position + use<> {
    let position =
        |id: &Id| document.position_of(id.as_str()).map_or(Position::UNKNOWN, Position::new);
    let positions: Vec<_> = delta.names.iter().map(position).collect();
    move |&name| positions.get(name as usize).copied().unwrap_or(Position::UNKNOWN)
}

fn edited_in_place(mut plan: Plan, deltas: &[Delta]) -> Result<Plan, Violation> {
    for delta in deltas {
        let position = positions(delta, plan.document());
        for (id, edit) in delta.edits() {
            match edit.list() {
                Some(list) if list.len() != delta.settings.fanout => {
                    return Err(Violation::Incomplete);
                }
                Some(list) => plan.set_list(id, &Vec::from_iter(list.iter().map(&position))),
                None => plan.end_enrolment(id),
            }
        }
        for (id, producer) in &delta.descriptions {
            plan.describe(id, producer.as_ref().unwrap_or(Producer::PLAIN));
        }
        for (id, &weight) in &delta.traffic {
            plan.set_measured_weight(id, weight);
        }
    }
    Ok(plan)
}

/// Makes a new roster in one pass over `base`, and gives `document` its producers.
fn rebuilt(
    base: Option<&Plan>,
    mut document: Document,
    consumers: &ConsumerDiff,
    deltas: &[Delta],
) -> Plan {
    let positions: Vec<_> = deltas.iter().map(|delta| positions(delta, &document)).collect();
    // The newest edit of each producer comes first, and is the one kept.
    let mut edits: Vec<_> = (deltas.iter().zip(&positions).rev())
        .flat_map(|(delta, position)| delta.edits().map(move |(id, edit)| (id, (edit, position))))
        .collect();
    edits.sort_by_key(|&(id, _)| id);
    edits.dedup_by_key(|&mut (id, _)| id);

    let (mut roster, mut lists, mut listed) = (Vec::new(), Vec::new(), Vec::new());
    let mut listed_before = SortedIds(&document.producers);
    for pair in pair_up(base.into_iter().flat_map(Plan::lists), edits.into_iter()) {
        let is_listed = match (pair.after, pair.before) {
            (Some((edit, position)), _) => {
                let Some(list) = edit.list() else { continue };
                lists.extend(list.iter().map(position));
                matches!(edit, ListEdit::Listed(_))
            }
            (None, kept) => {
                lists.extend(kept.into_iter().flatten().map(|&it| consumers.renumber(it)));
                listed_before.skip_past(pair.id)
            }
        };
        roster.push(pair.id.clone());
        if is_listed {
            listed.push(pair.id.clone());
        }
    }
    listed.shrink_to_fit();

    let mut listed_now = SortedIds(&listed);
    let descriptions = descriptions_after(base, deltas).into_iter();
    let (described, enrolments): (Vec<_>, _) =
        descriptions.partition(|(id, _)| listed_now.skip_past(id));
    (document.producers, document.described) = (listed.into(), Arc::new(described.into()));
    let roster = Roster::of_ids(&roster).with_values(document.settings.fanout, &lists);
    Plan::from_parts(document.into(), roster, enrolments).with_traffic(traffic_after(base, deltas))
}

fn traffic_after(base: Option<&Plan>, deltas: &[Delta]) -> Traffic {
    let known = base.into_iter().flat_map(|base| base.traffic().rows());
    let known = Vec::from_iter(known.map(|(id, weight)| (id.clone(), weight[0])));
    let after = edited(&known, deltas.iter().map(|delta| &delta.traffic));
    Traffic::of_entries(after.into_iter())
}

fn descriptions_after(base: Option<&Plan>, deltas: &[Delta]) -> Vec<(Id, Producer)> {
    let known = base.into_iter().flat_map(Plan::descriptions);
    let known = Vec::from_iter(known.map(|(id, producer)| (id.clone(), producer.clone())));
    edited(&known, deltas.iter().map(|delta| &delta.descriptions))
}
