//! Fills vacancies without rebalancing: each goes to the valid consumer furthest below its share.

use std::cmp::Reverse;

use super::draft::Draft;
use super::order;
use super::ranking::{Rank, Ranking, ZoneOrder};
use crate::plan::topology::{Occupancy, VACANT};

/// How many equally underloaded consumers are compared for one place.
const CANDIDATES: usize = 16;

pub fn mend(mut draft: Draft) -> Vec<u32> {
    let topology = draft.topology;
    let mut ranking =
        Ranking::new(topology, ZoneOrder::ByBestMember, |consumer| rank(&draft, consumer));
    let mut list = Occupancy::new(topology);
    for producer in draft.producers() {
        if !draft.list(producer).contains(&VACANT) {
            continue;
        }
        let needs_primary = draft.list(producer)[0] == VACANT;
        list.study(draft.list(producer), VACANT);
        while let Some(place) = draft.place_of(producer, VACANT) {
            let Some(consumer) = choose(&draft, &ranking, &list, producer, place) else { break };
            draft.put(producer, place, consumer);
            list.add(consumer);
            ranking.set(consumer, rank(&draft, consumer));
        }
        if needs_primary {
            let first = draft.list(producer)[0];
            draft.primaries[first as usize] -= 1;
            let neediest = |&place: &usize| Reverse(draft.primary_gap(draft.list(producer)[place]));
            let place = draft.free_to_lead(producer, 0).min_by_key(neediest).unwrap_or(0);
            draft.primaries[first as usize] += 1;
            draft.promote(producer, place, 0);
            for consumer in [first, draft.list(producer)[0]] {
                ranking.set(consumer, rank(&draft, consumer));
            }
        }
        order::choose_second(&mut draft, producer);
    }
    draft.places
}

fn rank(draft: &Draft, consumer: u32) -> Option<Rank> {
    let (need, wish) = (Reverse(draft.load_gap(consumer)), Reverse(draft.primary_gap(consumer)));
    Some(Rank { need, wish, lot: 0, consumer })
}

/// Among the most underloaded, a first place goes to one that lacks primaries. A later place goes
/// to one that has enough, which saves the others for the lists to come.
fn choose(
    draft: &Draft,
    ranking: &Ranking,
    list: &Occupancy,
    producer: usize,
    place: usize,
) -> Option<u32> {
    let fits = |rank: &&Rank| !list.holds(rank.consumer);
    let mut tied: Vec<Rank> = Vec::new();
    for zone in ranking.open_zones(list) {
        let bar = tied.first().map(|rank| rank.need);
        let zone_best = zone.first().map(|rank| rank.need);
        if bar.is_some() && (zone_best > bar || zone_best == bar && tied.len() >= CANDIDATES) {
            break;
        }
        let Some(&first) = zone.iter().find(fits) else { continue };
        match bar {
            Some(bar) if first.need > bar => continue,
            Some(bar) if first.need < bar => tied.clear(),
            _ => {}
        }
        let last = Rank { wish: Reverse(i64::MIN), ..first };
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
            (-rank.wish.0, pileup, rank.consumer)
        } else {
            (pileup, rank.wish.0, rank.consumer)
        }
    };
    tied.into_iter().min_by_key(merit).map(|rank| rank.consumer)
}
