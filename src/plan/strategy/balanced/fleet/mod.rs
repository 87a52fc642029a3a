//! Plans for producers that have zones or weights: first every primary, then the failovers.
//!
//! Whatever primaries are chosen within their shares, valid lists with even loads can be built
//! behind them. Without weights, that second step is the exact flow of `loads`.

mod failovers;
mod gauge;
mod joins;
mod leads;
mod quotas;

use std::cmp::Reverse;

use gauge::Gauge;

use super::draft::Draft;
use super::{Goal, Leeway, best_of, list_order, loads, unpile};
use crate::plan::Interrupt;
use crate::plan::model::{Active, Fleet, Groups, Measure, Model, scramble};
use crate::pool::Percent;

/// One pool's problem.
#[derive(Clone, Copy)]
struct Task<'a> {
    model: &'a Model,
    fleet: &'a Fleet,
    before: &'a Groups<Active>,
    interrupt: &'a Interrupt,
}

pub fn plan(
    model: &Model,
    fleet: &Fleet,
    before: &Groups<Active>,
    goal: &Goal,
    interrupt: &Interrupt,
) -> Vec<Active> {
    let task = Task { model, fleet, before, interrupt };
    match *goal {
        Goal::Mend { ref relocated } => joins::mend(task, relocated).into_places(),
        Goal::Balance(leeway) if fleet.demand.is_weighted => task.pack(leeway),
        Goal::Balance(_) => task.balance_exactly(),
    }
}

impl<'a> Task<'a> {
    fn draft(self, primaries: &[Active]) -> Draft<'a> {
        Draft::led_by(primaries, self.model, self.before, self.interrupt)
    }

    /// Heaviest first, and otherwise shuffled: ids in order often share a zone. Neighbours in memory
    /// stay near each other.
    fn in_packing_order(self, producers: impl Iterator<Item = usize>, seed: u64) -> Vec<u32> {
        const NEIGHBOURS: usize = 512;
        let draw = |subject: usize| scramble(seed << 32 | subject as u64) as u32;
        let key = |producer: usize| {
            let weight = self.fleet.demand.weight(producer) as u32;
            (Reverse(weight), draw(producer / NEIGHBOURS), draw(producer))
        };
        let mut keyed: Vec<_> =
            producers.map(|producer| (key(producer), producer as u32)).collect();
        keyed.sort_unstable();
        keyed.into_iter().map(|(_, producer)| producer).collect()
    }

    fn balance_exactly(self) -> Vec<Active> {
        let attempt = |seed| {
            let kept = self.draft(&[]);
            let quotas = Gauge::exact(self, quotas::round(self, &kept, seed));
            let mut draft = self.draft(&leads::choose(self, kept, quotas, Leeway::Least, seed));
            loads::even_out(&mut draft, seed);
            let score = list_order::finish(&mut draft);
            ((disturbance(&draft), score), draft)
        };
        let mut draft =
            best_of(attempt, |&(disturbance, score)| disturbance == (0, 0) && score.is_ideal());
        unpile::unpile(&mut draft, |_, _| true);
        draft.into_places()
    }

    /// Bin packing by local search, which is repeated until it changes nothing.
    fn pack(self, leeway: Leeway) -> Vec<Active> {
        const MOST_ROUNDS: usize = 4;
        let mut lists = self.pack_within_bounds(leeway);
        let leeway = if matches!(leeway, Leeway::Least) { Leeway::Usual } else { leeway };
        for _ in 0..MOST_ROUNDS {
            let mut before = Groups::new();
            lists
                .chunks_exact(self.model.topology.fanout)
                .for_each(|list| before.push(list.iter().copied()));
            lists = Task { before: &before, ..self }.pack_within_bounds(leeway);
            if lists == before.items() {
                break;
            }
        }
        lists
    }

    /// A search can end where no single move helps, and then another way there is tried.
    fn pack_within_bounds(self, leeway: Leeway) -> Vec<Active> {
        const PLACES_FOR_RETRIES: usize = 2_000_000;
        let mut lists = self.pack_once(leeway, 0);
        for seed in 1..=(PLACES_FOR_RETRIES / (lists.len() + self.model.topology.len()))
            .clamp(4, 200) as u64
        {
            // What a part cannot do is left to a plan of the whole.
            let gives_up = self.interrupt.is_raised() || self.model.rest.is_some();
            if gives_up || self.model.drift(&lists, Percent::new(0)).is_none() {
                break;
            }
            // Each retry forgets more of the old lists.
            let mut before = Groups::new();
            for (producer, list) in self.before.iter().enumerate() {
                let is_kept = scramble(seed << 32 | producer as u64) % 32 >= seed;
                before.push(list.iter().copied().filter(|_| is_kept));
            }
            lists = Task { before: &before, ..self }.pack_once(Leeway::Least, seed);
        }
        lists
    }

    fn pack_once(self, leeway: Leeway, seed: u64) -> Vec<Active> {
        let gauge = Gauge::around_shares(self, Measure::Primaries, leeway);
        let mut draft = self.draft(&leads::choose(self, self.draft(&[]), gauge, leeway, seed));
        failovers::pack(self, &mut draft, leeway, seed);
        list_order::finish(&mut draft);
        let demand = &self.fleet.demand;
        unpile::unpile(&mut draft, |a, b| demand.weight(a) == demand.weight(b));
        draft.into_places()
    }
}

/// The moves, and the lists that change.
fn disturbance(draft: &Draft) -> (usize, usize) {
    let changed = draft
        .producers()
        .filter(|&producer| !draft.before[producer].is_empty() && draft.is_changed(producer));
    changed.fold((0, 0), |(moves, lists), producer| {
        let newcomers =
            draft.list(producer).iter().filter(|&&member| draft.is_newcomer(producer, member));
        (moves + newcomers.count(), lists + 1)
    })
}
