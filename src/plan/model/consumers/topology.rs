//! The active consumers as the strategies see them: numbers, weights and zones.

use hashbrown::HashMap;
use itertools::Itertools;

use super::{Active, PerActive, Position};
use crate::plan::model::Groups;
use crate::pool::Document;

#[derive(Debug)]
pub struct Topology {
    pub fanout: usize,
    /// The most consumers of one zone that a list may hold.
    pub zone_limit: usize,
    pub position: PerActive<Position>,
    pub weight: PerActive<u64>,
    /// A pool without zones is one zone, whose limit is the fanout.
    pub zone: PerActive<u32>,
    pub zone_members: Groups<Active>,
}

impl Topology {
    pub fn of(document: &Document, has_zones: bool) -> Self {
        let fanout = document.settings.fanout;
        let mut position = PerActive::from_iter([]);
        let (mut weight, mut zone) = (PerActive::default(), PerActive::default());
        let mut zones = HashMap::new();
        for (at, (_, consumer)) in Position::all().zip(&document.consumers) {
            if consumer.is_active() {
                let name = consumer.zone.as_ref().filter(|_| has_zones);
                let next = zones.len() as u32;
                zone.push(*zones.entry(name).or_insert(next));
                position.push(at);
                weight.push(consumer.weight.thousandths());
            }
        }
        let by_zone = zone.values().map(|&zone| zone as usize).zip(Active::all());
        let zone_members = Groups::collect(zones.len(), by_zone);
        let room = |limit: usize| {
            let sizes = zone_members.iter().map(<[_]>::len);
            // A host that avoids itself lacks one consumer, which only a small zone cannot spare.
            let may_lack_one =
                document.settings.avoids_self() && sizes.clone().any(|it| it <= limit);
            sizes.map(|size| size.min(limit)).sum::<usize>() - usize::from(may_lack_one)
        };
        let zone_limit = (1..fanout).find(|&limit| room(limit) >= fanout).unwrap_or(fanout);
        Self { fanout, zone_limit, position, weight, zone, zone_members }
    }

    /// Keeps only some sorted consumers, and numbers them anew. The zones and their limit stay.
    pub fn among(&self, chosen: &[Active]) -> Self {
        let zone = self.zone.among(chosen);
        let by_zone = zone.values().map(|&zone| zone as usize).zip(Active::all());
        Self {
            position: self.position.among(chosen),
            weight: self.weight.among(chosen),
            zone_members: Groups::collect(self.zone_members.len(), by_zone),
            zone,
            ..*self
        }
    }

    /// Returns a consumer's number, or `None` if it is not active.
    pub fn number_of(&self, position: Position) -> Option<Active> {
        self.position.values().as_slice().binary_search(&position).ok().map(Active::new)
    }

    /// Returns a quicker [`Self::number_of`] for many look-ups, in which a consumer that is not
    /// active becomes a vacancy.
    pub fn numbering(&self) -> impl Fn(Position) -> Active + use<> {
        let positions = self.position.values().next_back().map_or(0, |last| last.index() + 1);
        let mut numbers = vec![Active::VACANT; positions];
        for (position, number) in self.position.values().zip(Active::all()) {
            numbers[position.index()] = number;
        }
        move |position| numbers.get(position.index()).copied().unwrap_or(Active::VACANT)
    }

    pub fn len(&self) -> usize {
        self.position.len()
    }

    pub fn consumers(&self) -> impl DoubleEndedIterator<Item = Active> + Clone + use<> {
        Active::up_to(self.len())
    }

    pub fn zone_of(&self, consumer: Active) -> usize {
        self.zone[consumer] as usize
    }

    /// Tells whether all weights are equal and zones decide nothing, because there is only one or
    /// each consumer has its own.
    pub fn is_uniform(&self) -> bool {
        self.weight.values().all_equal() && [1, self.len()].contains(&self.zone_members.len())
    }

    /// Converts a strategy's lists to what a plan holds. A vacancy is left for the checker to find.
    pub fn to_positions(&self, lists: Vec<Active>) -> Vec<Position> {
        let position = |consumer| self.position.get(consumer).copied().unwrap_or(Position::UNKNOWN);
        lists.into_iter().map(position).collect()
    }
}
