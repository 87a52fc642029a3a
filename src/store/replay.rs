//! From a plan and the deltas that follow it to the plan that they lead to.
//!
//! The document is not held to today's rules again: what was once accepted must always open.

use std::sync::Arc;

use super::delta::{Delta, listing};
use super::notes::{self, edited};
use crate::plan::{
    Plan, Position, Roster, Turnover, Violation, check_change, check_valid, pair_up,
};
use crate::pool::{Document, Id, Producer};

/// Past this many producers that come or go, one pass over the whole roster is quicker.
const FEW: usize = 4096;

/// `None` if there are no deltas.
pub fn apply(base: Option<&Plan>, deltas: &[Delta]) -> Result<Option<Plan>, Violation> {
    let Some(last) = deltas.last() else { return Ok(None) };
    let notes = deltas.iter().map(|delta| &delta.notes);
    // Unless the deltas change them, these are those of `base`.
    let next_document = || {
        let consumers = base.map_or(&[][..], |base| &base.document().consumers);
        let consumers = edited(consumers, deltas.iter().map(|delta| &delta.consumers));
        let listed =
            base.map(|base| (base.document().producers.clone(), base.document().described.clone()));
        let (producers, described) = listed.unwrap_or_default();
        Document { settings: last.settings, consumers, producers, described }
    };
    let Some(base) = base.filter(|base| can_be_amended(base, deltas)) else {
        let plan = notes::remember(rebuilt(base, next_document(), deltas), base, notes);
        return check_valid(&plan).map(|()| Some(plan));
    };
    let is_same_document = last.settings == base.document().settings
        && deltas.iter().all(|delta| delta.consumers.is_empty());
    let plan = if is_same_document { base.successor() } else { base.under(next_document().into()) };
    let plan = notes::remember(amended(plan, deltas)?, Some(base), notes);
    check_change(base, &plan).map(|()| Some(plan))
}

/// Whether the listed producers and the fanout stay, and few producers are touched.
fn can_be_amended(base: &Plan, deltas: &[Delta]) -> bool {
    let document = base.document();
    let edits = deltas
        .iter()
        .map(|delta| delta.listed.ids.len() + delta.enrolled.ids.len() + delta.removed.len());
    edits.sum::<usize>() <= FEW
        && deltas.iter().all(|delta| {
            let unlisted = delta.enrolled.ids.iter().chain(&delta.removed);
            delta.settings.fanout == document.settings.fanout
                && delta.listed.ids.iter().all(|id| document.lists(id))
                && !unlisted.chain(delta.notes.descriptions.keys()).any(|id| document.lists(id))
        })
}

/// Where the consumers that a delta names stand in a document.
fn positions(delta: &Delta, document: &Document) -> impl Fn(&u32) -> Position + use<> {
    let position =
        |id: &Id| document.position_of(id.as_str()).map_or(Position::UNKNOWN, Position::new);
    let positions: Vec<_> = delta.names.iter().map(position).collect();
    move |&name| positions.get(name as usize).copied().unwrap_or(Position::UNKNOWN)
}

fn amended(mut plan: Plan, deltas: &[Delta]) -> Result<Plan, Violation> {
    for delta in deltas {
        let position = positions(delta, plan.document());
        for (id, edit) in delta.edits() {
            let list = edit.map(|(_, list)| Vec::from_iter(list.iter().map(&position)));
            if list.as_ref().is_some_and(|list| list.len() != delta.settings.fanout) {
                return Err(Violation::Incomplete);
            }
            plan.set_list(id, list.as_deref());
        }
        for (id, producer) in &delta.notes.descriptions {
            plan.describe(id, producer.as_ref().unwrap_or(Producer::PLAIN));
        }
    }
    Ok(plan)
}

/// In one pass over `base`. It gives `document` its producers.
fn rebuilt(base: Option<&Plan>, mut document: Document, deltas: &[Delta]) -> Plan {
    let turnover = base.map(|it| Turnover::between(it.document(), &document)).unwrap_or_default();
    let positions: Vec<_> = deltas.iter().map(|delta| positions(delta, &document)).collect();
    // The newest edit of each producer comes first, and is the one kept.
    let mut edits: Vec<_> = (deltas.iter().zip(&positions).rev())
        .flat_map(|(delta, position)| delta.edits().map(move |(id, edit)| (id, (edit, position))))
        .collect();
    edits.sort_by_key(|&(id, _)| id);
    edits.dedup_by_key(|&mut (id, _)| id);

    let (mut roster, mut lists, mut listed) = (Vec::new(), Vec::new(), Vec::new());
    let mut was_listed = listing(base);
    for pair in pair_up(base.into_iter().flat_map(Plan::lists), edits.into_iter()) {
        let is_listed = match (pair.after, pair.before) {
            (Some((Some((enrolled, list)), position)), _) => {
                lists.extend(list.iter().map(position));
                !enrolled
            }
            (None, Some(list)) => {
                lists.extend(list.iter().map(|&member| turnover.successor(member)));
                was_listed(pair.id)
            }
            _ => continue,
        };
        roster.push(pair.id.clone());
        listed.extend(is_listed.then(|| pair.id.clone()));
    }
    listed.shrink_to_fit();
    let mut rest = listed.iter().peekable();
    let is_listed = |(id, _): &(Id, _)| {
        while rest.next_if(|&other| other < id).is_some() {}
        rest.peek() == Some(&id)
    };
    let described = notes::described(base, deltas.iter().map(|delta| &delta.notes));
    let (described, enrolments): (Vec<_>, _) = described.into_iter().partition(is_listed);
    (document.producers, document.described) = (listed.into(), Arc::new(described.into()));
    let roster = Roster::of_ids(&roster).with_values(document.settings.fanout, &lists);
    Plan::from_parts(document.into(), roster, enrolments)
}
