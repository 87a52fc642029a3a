//! Fills vacancies without rebalancing: each goes to the valid consumer furthest below its share.

use std::cmp::Reverse;

use super::consumer_queue::{ConsumerQueue, Rank, TieBreak, ZoneOrder};
use super::draft::Draft;
use super::list_order;
use crate::plan::model::{Active, Occupancy};

/// This many equally underloaded consumers are compared for one place.
pub const CANDIDATES: usize = 16;

pub fn mend(mut draft: Draft) -> Vec<Active> {
    let topology = draft.topology;
    let mut queue =
        ConsumerQueue::new(topology, ZoneOrder::BestMember, |consumer| rank(&draft, consumer));
    let mut list = Occupancy::new(topology);
    for producer in draft.until_interrupted() {
        if !draft.is_changed(producer) && !draft.list(producer).contains(&Active::VACANT) {
            continue;
        }
        let needs_primary = draft.list(producer)[0].is_vacant();
        draft.occupy(&mut list, producer);
        while let Some(place) = draft.place_of(producer, Active::VACANT) {
            let Some(consumer) = choose(&draft, &queue, &list, producer, place) else { break };
            draft.put(producer, place, consumer);
            list.add(consumer);
            queue.set(consumer, rank(&draft, consumer));
        }
        if needs_primary {
            let first = draft.list(producer)[0];
            let neediest = |&place: &usize| {
                Reverse(draft.primary_gap_apart_from(producer, draft.list(producer)[place]))
            };
            let place = draft.free_to_lead(producer, 0).min_by_key(neediest).unwrap_or(0);
            draft.promote(producer, place, 0);
            for consumer in [first, draft.list(producer)[0]] {
                queue.set(consumer, rank(&draft, consumer));
            }
        }
        list_order::choose_second(&mut draft, producer);
    }
    draft.into_places()
}

fn rank(draft: &Draft, consumer: Active) -> Option<Rank> {
    let (gap, secondary_gap) =
        (Reverse(draft.load_gap(consumer)), Reverse(draft.primary_gap(consumer)));
    Some(Rank { gap, secondary_gap, tie_break: TieBreak::default(), consumer })
}

/// Among the most underloaded, a first place goes to one that lacks primaries. A later place goes
/// to one that has enough, which saves the others for the lists to come.
fn choose(
    draft: &Draft,
    queue: &ConsumerQueue,
    list: &Occupancy,
    producer: usize,
    place: usize,
) -> Option<Active> {
    let fits = |rank: &&Rank| !list.excludes(rank.consumer);
    // The search gathers the consumers with the greatest gap, from all zones that have room.
    let mut tied: Vec<Rank> = Vec::new();
    for zone in queue.open_zones(list) {
        let bar = tied.first().map(|rank| rank.gap);
        let zone_best = zone.first().map(|rank| rank.gap);
        if bar.is_some() && (zone_best > bar || zone_best == bar && tied.len() >= CANDIDATES) {
            break;
        }
        let Some(&first) = zone.iter().find(fits) else { continue };
        match bar {
            Some(bar) if first.gap > bar => continue,
            Some(bar) if first.gap < bar => tied.clear(),
            _ => {}
        }
        // Within one gap, a zone's consumers are sorted by their need for primaries.
        let last = Rank { secondary_gap: Reverse(i64::MIN), ..first };
        let equals = zone.range(first..last).filter(fits);
        if place == 0 {
            tied.extend(equals.take(CANDIDATES))
        } else {
            tied.extend(equals.rev().take(CANDIDATES))
        }
    }
    let merit = |rank: &Rank| {
        let pileup = i64::from(draft.pileup_with(producer, place, rank.consumer));
        if place == 0 {
            (-rank.secondary_gap.0, pileup, rank.consumer)
        } else {
            (pileup, rank.secondary_gap.0, rank.consumer)
        }
    };
    tied.into_iter().min_by_key(merit).map(|rank| rank.consumer)
}
