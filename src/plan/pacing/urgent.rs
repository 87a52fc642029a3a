//! Takes the consumers of an urgent drain out of the lists that are being served, and leaves a
//! rollout as it is.

use std::sync::Arc;

use super::{Facts, Standstill};
use crate::plan::change::Urgency;
use crate::plan::diff::Diff;
use crate::plan::model::{Active, Measure, Position};
use crate::plan::solver::balanced::stand_ins::{self, ShortList};
use crate::plan::state::{IdLists, PendingList, Plan};
use crate::pool::Id;

/// Does for an urgent drain what [`pace`](super::pace) does for other changes.
///
/// A producer that the rollout has not reached keeps its place in the queue. Both the list that it
/// has and the one that it will get lose the leavers.
pub fn pace_urgently(mut diff: Diff, served: &Arc<Plan>, urgency: &Urgency, facts: Facts) -> Diff {
    let destination = diff.after();
    let present_lists = without_leavers(served, destination, urgency);
    // A rollout that is held keeps even the lists that have nothing left to change. If it ended
    // here, a leaver that it was bringing in would later return unhindered.
    let is_held = Standstill::of(served, facts).is_some();
    let (mut pending, mut id_lists) = (Vec::new(), IdLists::of(&destination.document));
    for ((producer, earlier), (_, present)) in served.rollout().pending.iter().zip(&present_lists) {
        let planned = destination.roster.get(producer.as_str()).unwrap_or_default();
        if is_held || planned != present {
            let list = id_lists.at(planned);
            pending.push((producer.clone(), PendingList { rank: earlier.rank, list }));
        }
    }
    diff.rebase_on(served);
    diff.set_lists(&present_lists);
    let pacing = diff.pacing_mut();
    pacing.clone_from(&served.pacing);
    pacing.rollout.pending = pending.into_iter().collect();
    diff
}

/// Returns the list that each pending producer is served from now on. A stand-in avoids its pending
/// list, which may be what holds the rollout up. Loads count as they will be at the `destination`.
fn without_leavers(
    served: &Plan,
    destination: &Plan,
    urgency: &Urgency,
) -> Vec<(Id, Vec<Position>)> {
    let (topology, mut leavers) = (destination.topology(), served.positions(&urgency.leavers));
    leavers.sort_unstable();
    let (mut lists, mut short_lists) = (Vec::new(), Vec::new());
    for (id, pending) in served.rollout().pending.iter() {
        let producer = served.roster_index(id.as_str()).unwrap_or_default();
        let mut list = served.list_at(producer).to_vec();
        list.retain(|member| leavers.binary_search(member).is_err());
        if list.len() < topology.fanout {
            let members = list.iter().map(|&it| topology.number_of(it).unwrap_or(Active::VACANT));
            let avoided = destination.numbers(pending.list.iter());
            short_lists.push(ShortList { producer, members: members.collect(), avoided });
        }
        lists.push((id.clone(), list));
    }
    if short_lists.is_empty() {
        return lists;
    }

    let model = destination.model();
    let loads = model.amounts(Measure::Load, &destination.numbered_lists());
    stand_ins::fill(&mut short_lists, &model, loads, &urgency.shunned(Some(served), destination));
    let to_fill = lists.iter_mut().filter(|(_, list)| list.len() < topology.fanout);
    for ((_, list), mut filled) in to_fill.zip(short_lists) {
        list.extend(topology.to_positions(filled.members.split_off(list.len())));
    }
    lists
}
