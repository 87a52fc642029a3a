//! Lists in the making, with the counts that every step consults.

mod pair_counts;

use pair_counts::PairCounts;

use crate::plan::model::{
    Active, Demand, Groups, Measure, Model, Occupancy, PerActive, Shares, Topology,
};
use crate::plan::solver::Interrupt;

pub struct Draft<'a> {
    model: &'a Model,
    pub topology: &'a Topology,
    pub shares: &'a Shares,
    pub before: &'a Groups<Active>,
    pub interrupt: &'a Interrupt,
    /// No step may touch this many places at the head of each list. It is 0 or 1.
    pub fixed_places: usize,
    /// The lists, end to end.
    places: Vec<Active>,
    load: PerActive<u32>,
    primaries: PerActive<u32>,
    pairs: PairCounts,
}

impl<'a> Draft<'a> {
    /// Keeps as much of each old list as is valid, and leaves the rest vacant. A pin goes first.
    pub fn new(model: &'a Model, before: &'a Groups<Active>, interrupt: &'a Interrupt) -> Self {
        Self::led_by(&[], model, before, interrupt)
    }

    /// Does the same as [`Self::new`], but puts each producer's entry in `primaries` first. If
    /// there are no entries, no place is fixed.
    pub fn led_by(
        primaries: &[Active],
        model: &'a Model,
        before: &'a Groups<Active>,
        interrupt: &'a Interrupt,
    ) -> Self {
        let Model { topology, shares, outside, .. } = model;
        let fanout = topology.fanout;
        let [load, led] = Measure::BOTH.map(|measure| {
            topology.consumers().map(|it| lists_elsewhere(model, measure, it)).collect()
        });
        let mut draft = Self {
            model,
            topology,
            shares,
            before,
            interrupt,
            fixed_places: primaries.len().min(1),
            places: Vec::with_capacity(before.len() * fanout),
            load,
            primaries: led,
            pairs: PairCounts::new(topology.len()),
        };
        for &([primary, second], count) in outside.iter().flat_map(|outside| &outside.pairs) {
            draft.pairs.add_to_overflow(primary, second, count as i32);
        }
        let mut kept = Occupancy::new(topology);
        let mut list = Vec::new();
        for (producer, old) in before.iter().enumerate() {
            kept.clear();
            kept.bar(model.rules.barred(producer));
            list.clear();
            let primary = model.rules.pin(producer).or(primaries.get(producer).copied());
            let (mut members, others) =
                (0, old.iter().copied().filter(|&old| Some(old) != primary));
            for consumer in primary.into_iter().chain(others) {
                if members < fanout && !consumer.is_vacant() && kept.admits(consumer) {
                    kept.add(consumer);
                    list.push(consumer);
                    draft.load[consumer] += 1;
                    members += 1;
                } else {
                    list.push(Active::VACANT);
                }
            }
            // A vacancy stays where it arose, so that a newcomer takes the leaver's place.
            let mut vacancies = members..fanout;
            list.retain(|&consumer| !consumer.is_vacant() || vacancies.next().is_some());
            list.resize(fanout, Active::VACANT);
            draft.places.extend(&list);
            draft.count_head(producer, 1);
        }
        draft
    }

    /// Tells whether the draft has only some of a pool's lists. Its counts then include the others.
    pub fn is_partial(&self) -> bool {
        self.model.outside.is_some()
    }

    pub fn has_rules(&self) -> bool {
        !self.model.rules.is_empty()
    }

    /// Adds up what these consumers have in the lists outside the draft.
    pub fn elsewhere(&self, measure: Measure, consumers: &[Active]) -> i64 {
        consumers.iter().map(|&it| i64::from(lists_elsewhere(self.model, measure, it))).sum()
    }

    /// Returns what the loads or the primaries add up to, once no place is vacant.
    pub fn total(&self, measure: Measure) -> i64 {
        let own = if measure == Measure::Load { self.places.len() } else { self.before.len() };
        own as i64 + self.elsewhere(measure, self.topology.zone_members.items())
    }

    pub fn places(&self) -> &[Active] {
        &self.places
    }

    pub fn into_places(self) -> Vec<Active> {
        self.places
    }

    pub fn load(&self, consumer: Active) -> u32 {
        self.load[consumer]
    }

    pub fn primaries(&self, consumer: Active) -> u32 {
        self.primaries[consumer]
    }

    pub fn producers(&self) -> std::ops::Range<usize> {
        0..self.before.len()
    }

    /// Returns the producers, and stops early if planning is interrupted.
    pub fn until_interrupted(&self) -> impl Iterator<Item = usize> + use<'a> {
        let interrupt = self.interrupt;
        self.producers().take_while(|_| !interrupt.is_raised())
    }

    pub fn list(&self, producer: usize) -> &[Active] {
        &self.places[producer * self.topology.fanout..][..self.topology.fanout]
    }

    /// Makes `occupancy` stand for a producer's list.
    pub fn occupy(&self, occupancy: &mut Occupancy, producer: usize) {
        self.occupy_without(Active::VACANT, occupancy, producer);
    }

    /// Makes `occupancy` stand for a producer's list as it would be without the member `leaving`.
    pub fn occupy_without(&self, leaving: Active, occupancy: &mut Occupancy, producer: usize) {
        occupancy.bar(self.model.rules.barred(producer));
        occupancy.reset_to_all_but(self.list(producer), leaving);
    }

    pub fn place_of(&self, producer: usize, consumer: Active) -> Option<usize> {
        self.list(producer).iter().position(|&member| member == consumer)
    }

    pub fn is_newcomer(&self, producer: usize, consumer: Active) -> bool {
        !self.before[producer].contains(&consumer)
    }

    pub fn is_changed(&self, producer: usize) -> bool {
        self.list(producer) != &self.before[producer]
    }

    /// Returns the places from `first` on whose members can move up to it and leave the old members
    /// in their order. Those are the places of the newcomers, and that of the first old member.
    pub fn free_to_lead(&self, producer: usize, first: usize) -> impl Iterator<Item = usize> {
        let mut passed_old_member = false;
        (first..self.topology.fanout).filter(move |&place| {
            self.is_newcomer(producer, self.list(producer)[place])
                || !std::mem::replace(&mut passed_old_member, true)
        })
    }

    pub fn load_gap(&self, consumer: Active) -> i64 {
        self.shares.load[consumer].gap(self.load[consumer])
    }

    pub fn primary_gap(&self, consumer: Active) -> i64 {
        self.shares.primaries[consumer].gap(self.primaries[consumer])
    }

    /// Returns the gap that a consumer would have if this producer's list had no primary yet.
    pub fn primary_gap_apart_from(&self, producer: usize, consumer: Active) -> i64 {
        let leads_it = self.list(producer)[0] == consumer;
        self.shares.primaries[consumer].gap(self.primaries[consumer] - u32::from(leads_it))
    }

    pub fn pair_count(&self, primary: Active, second: Active) -> u32 {
        self.pairs.count(primary, second)
    }

    /// Counts the lists that already start as this one would with `consumer` at `place`.
    pub fn pileup_with(&self, producer: usize, place: usize, consumer: Active) -> u32 {
        match (place, self.list(producer)) {
            (0, &[_, second, ..]) => self.pair_count(consumer, second),
            (1, &[primary, ..]) => self.pair_count(primary, consumer),
            _ => 0,
        }
    }

    /// Returns for each [group](Self::group_of) the producers that hold it in one of their first
    /// `depth` places, and could give it up.
    pub fn holders(&self, depth: usize) -> Groups<u32> {
        let lists = self.places.chunks_exact(self.topology.fanout).zip(0..);
        let holdings = lists.flat_map(|(list, producer)| {
            list[..depth]
                .iter()
                .skip(self.fixed_places)
                .map(move |&member| (self.group_of(member), producer))
        });
        Groups::collect(self.topology.len() + 1, holdings)
    }

    /// Each consumer has a group of holders, and the vacancies have the last.
    pub fn group_of(&self, member: Active) -> usize {
        member.index().min(self.topology.len())
    }

    /// Gives a place to `consumer`, and returns who had it.
    pub fn put(&mut self, producer: usize, place: usize, consumer: Active) -> Active {
        let replaced = self.list(producer)[place];
        for (member, change) in [(replaced, -1), (consumer, 1)] {
            if let Some(load) = self.load.get_mut(member) {
                *load = load.wrapping_add_signed(change);
            }
        }
        if place < 2 {
            self.edit(producer, |list| list[place] = consumer);
        } else {
            self.places[producer * self.topology.fanout + place] = consumer;
        }
        replaced
    }

    /// Moves the member at place `from` up to place `to`; the others keep their order.
    pub fn promote(&mut self, producer: usize, from: usize, to: usize) {
        if from != to {
            self.edit(producer, |list| list[to..=from].rotate_right(1));
        }
    }

    fn edit(&mut self, producer: usize, edit: impl FnOnce(&mut [Active])) {
        self.count_head(producer, -1);
        edit(&mut self.places[producer * self.topology.fanout..][..self.topology.fanout]);
        self.count_head(producer, 1);
    }

    fn count_head(&mut self, producer: usize, change: i32) {
        let list = self.list(producer);
        let (primary, second) = (list[0], list.get(1).copied().unwrap_or(Active::VACANT));
        let Some(primaries) = self.primaries.get_mut(primary) else { return };
        *primaries = primaries.wrapping_add_signed(change);
        if !second.is_vacant() {
            self.pairs.add(primary, second, change);
        }
    }
}

fn lists_elsewhere(model: &Model, measure: Measure, consumer: Active) -> u32 {
    (model.elsewhere(measure, consumer) / Demand::UNIT) as u32
}
