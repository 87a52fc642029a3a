//! Brings every load to the floor or the ceiling of its share, by the fewest moves.
//!
//! The nodes are the consumers, one for the vacancies and a bank that holds the right to round up.
//! A member costs its price, plus 1 if it is new to the list. Each list is always the cheapest
//! valid one at the present prices, and a step swaps a member for one that costs the same.

use hashbrown::HashMap;

use super::draft::Draft;
use super::flow::{self, Level, Network};
use super::greedy;
use crate::plan::groups::Groups;
use crate::plan::topology::{Occupancy, VACANT};

pub struct Loads<'d, 'a> {
    pub draft: &'d mut Draft<'a>,
    /// Who is aiming for the ceiling of its share.
    rounded_up: Vec<bool>,
    /// How many more consumers must round up; negative if too many have.
    ceilings_left: i64,
    vacancies: i64,
    prices: Vec<u32>,
    holders: Groups,
    /// Whether any old list has active members that did not fit. Taking those back is free.
    has_benched: bool,
    /// Consumers by level and price, then by zone. This stands in for an edge to each of them.
    shelves: HashMap<(Level, u32), Shelf>,
    list: Occupancy<'a>,
}

/// Zones, each with some of its consumers.
type Shelf = Vec<(usize, Vec<u32>)>;

pub enum Step {
    Put { producer: usize, place: usize, consumer: u32 },
    ToggleRounding { consumer: usize },
}

impl<'d, 'a> Loads<'d, 'a> {
    pub fn new(draft: &'d mut Draft<'a>) -> Self {
        let shares = &draft.shares.load;
        let rounded_up: Vec<_> = (shares.iter().zip(&draft.load))
            .map(|(share, &load)| load.min(share.ceiling()) > share.floor())
            .collect();
        let aims = shares
            .iter()
            .zip(&rounded_up)
            .map(|(share, &up)| i64::from(share.floor()) + i64::from(up));
        let places = draft.places.len() as i64;
        let held: i64 = draft.load.iter().map(|&load| i64::from(load)).sum();
        Self {
            ceilings_left: places - aims.sum::<i64>(),
            rounded_up,
            vacancies: places - held,
            prices: vec![0; shares.len() + 2],
            holders: Groups::new(),
            has_benched: draft.before.items().iter().filter(|&&member| member != VACANT).count()
                as i64
                > held,
            shelves: HashMap::new(),
            list: Occupancy::new(draft.topology),
            draft,
        }
    }

    pub fn even_out(mut self, seed: u64) {
        // No path is longer than the number of nodes. Stopping there leaves a bug to the checker.
        for round in 0..=self.nodes() {
            let Some(reached) = flow::saturate(&mut self) else { return };
            for (price, reached) in self.prices.iter_mut().zip(reached) {
                *price += u32::from(reached);
            }
            if round == 0 {
                // Now every direct move from too much to too little is free, so quality may choose.
                greedy::take_direct_moves(&mut self, seed);
                self.has_benched = true;
            }
        }
    }

    /// Whether one more place would bring the pool closer to its shares.
    pub fn can_take(&self, consumer: u32) -> bool {
        self.surplus(consumer as usize) < 0
            || self.ceilings_left > 0 && self.can_round_up(consumer as usize)
    }

    /// Whether one place fewer would.
    pub fn can_give(&self, consumer: u32) -> bool {
        let consumer = consumer as usize;
        self.surplus(consumer) > 0
            || self.ceilings_left < 0 && self.rounded_up[consumer] && self.surplus(consumer) == 0
    }

    pub fn has_ceilings_left(&self) -> bool {
        self.ceilings_left > 0
    }

    /// Gives a place that is vacant, or whose holder [can give](Self::can_give) it, to a consumer
    /// that [can take](Self::can_take) it.
    pub fn hand_over(&mut self, producer: usize, place: usize, taker: u32) {
        let giver = self.draft.list(producer)[place];
        for party in [giver, taker] {
            if party != VACANT && self.surplus(party as usize) == 0 {
                self.take(Step::ToggleRounding { consumer: party as usize });
            }
        }
        self.take(Step::Put { producer, place, consumer: taker });
    }

    fn vacancy(&self) -> usize {
        self.rounded_up.len()
    }

    fn bank(&self) -> usize {
        self.rounded_up.len() + 1
    }

    fn can_round_up(&self, consumer: usize) -> bool {
        let share = self.draft.shares.load[consumer];
        !self.rounded_up[consumer] && share.ceiling() > share.floor()
    }

    /// A consumer at the `wanted` level that can replace `from` in a list at no cost.
    fn replacement(
        &mut self,
        producer: usize,
        from: usize,
        wanted: Level,
        levels: &[Level],
    ) -> Option<(usize, Step)> {
        let leaving = if from == self.vacancy() { VACANT } else { from as u32 };
        let place = self.draft.place_of(producer, leaving)?;
        let cost = self.prices[from]
            + u32::from(leaving != VACANT && self.draft.is_newcomer(producer, leaving));
        self.list.study(self.draft.list(producer), leaving);

        let is_wanted = |consumer: u32| levels[consumer as usize] == wanted;
        let benched = self.draft.before[producer].iter().copied().find(|&old| {
            old != VACANT
                && self.list.admits(old)
                && is_wanted(old)
                && self.prices[old as usize] == cost
        });
        let consumer = benched.or_else(|| {
            let shelf = self.shelves.get_mut(&(wanted, cost.checked_sub(1)?))?;
            search(shelf, &self.list, is_wanted)
        })?;
        Some((consumer as usize, Step::Put { producer, place, consumer }))
    }
}

/// Finds a wanted consumer that fits `list`, and clears away those it meets that are not wanted.
fn search(shelf: &mut Shelf, list: &Occupancy, is_wanted: impl Fn(u32) -> bool) -> Option<u32> {
    for row in (0..shelf.len()).rev() {
        let (zone, consumers) = &mut shelf[row];
        if !list.has_room_in(*zone) {
            continue;
        }
        for index in (0..consumers.len()).rev() {
            if !is_wanted(consumers[index]) {
                consumers.swap_remove(index);
            } else if !list.holds(consumers[index]) {
                return Some(consumers[index]);
            }
        }
        if consumers.is_empty() {
            shelf.swap_remove(row);
        }
    }
    None
}

impl Network for Loads<'_, '_> {
    type Step = Step;

    fn nodes(&self) -> usize {
        self.prices.len()
    }

    fn surplus(&self, node: usize) -> i64 {
        match self.rounded_up.get(node) {
            Some(&up) => {
                i64::from(self.draft.load[node])
                    - i64::from(self.draft.shares.load[node].floor() + u32::from(up))
            }
            None if node == self.vacancy() => self.vacancies,
            None => -self.ceilings_left,
        }
    }

    fn index(&mut self) {
        // Before any price has risen, the only free swap is for a benched member.
        self.holders =
            self.draft.holders(if self.has_benched { self.draft.topology.fanout } else { 0 });
    }

    fn sort_by_level(&mut self, levels: &[Level]) {
        self.shelves.clear();
        for (zone, members) in self.draft.topology.zone_members.iter().enumerate() {
            for &consumer in members {
                let key = (levels[consumer as usize], self.prices[consumer as usize]);
                let shelf = self.shelves.entry(key).or_default();
                match shelf.last_mut() {
                    Some((last, consumers)) if *last == zone => consumers.push(consumer),
                    _ => shelf.push((zone, vec![consumer])),
                }
            }
        }
    }

    fn free_step(
        &mut self,
        from: usize,
        cursor: &mut usize,
        wanted: Level,
        levels: &[Level],
    ) -> Option<(usize, Step)> {
        let bank = self.bank();
        let trades_with =
            |node: usize| levels[node] == wanted && self.prices[node] == self.prices[from];
        if from == bank {
            *cursor = (*cursor..self.vacancy())
                .find(|&consumer| self.rounded_up[consumer] && trades_with(consumer))?;
            return Some((*cursor, Step::ToggleRounding { consumer: *cursor }));
        }
        if from != self.vacancy() && self.can_round_up(from) && trades_with(bank) {
            return Some((bank, Step::ToggleRounding { consumer: from }));
        }
        while let Some(&producer) = self.holders[from].get(*cursor) {
            if let Some(step) = self.replacement(producer as usize, from, wanted, levels) {
                return Some(step);
            }
            *cursor += 1;
        }
        None
    }

    fn take(&mut self, step: Step) -> Step {
        match step {
            Step::Put { producer, place, consumer } => {
                let replaced = self.draft.put(producer, place, consumer);
                self.vacancies += i64::from(consumer == VACANT) - i64::from(replaced == VACANT);
                Step::Put { producer, place, consumer: replaced }
            }
            Step::ToggleRounding { consumer } => {
                self.ceilings_left += if self.rounded_up[consumer] { 1 } else { -1 };
                self.rounded_up[consumer] ^= true;
                step
            }
        }
    }
}
