//! Plans for producers that have zones or weights: first every primary, then the failovers.
//!
//! Whatever primaries are chosen within their shares, valid lists with even loads can be built
//! behind them. Without weights, that second step is the exact flow of `loads`.

mod exchanges;
mod failovers;
mod gauge;
mod joins;
mod leads;
mod quotas;
mod task;

use gauge::Gauge;
use task::Task;

use super::attempts::best_of;
use super::draft::Draft;
use super::{Goal, Precision, list_order, loads, unpile};
use crate::plan::model::{Active, Groups, Measure, Model, ProducerMix, scramble};
use crate::plan::solver::Interrupt;
use crate::pool::Percent;

pub fn plan(
    model: &Model,
    mix: &ProducerMix,
    before: &Groups<Active>,
    goal: &Goal,
    interrupt: &Interrupt,
) -> Vec<Active> {
    let task = Task { model, mix, before, interrupt };
    match *goal {
        Goal::Mend { ref relocated } => joins::mend(task, relocated).into_places(),
        Goal::Balance(precision) if mix.demand.is_weighted => task.pack(precision),
        Goal::Balance(_) => task.balance_exactly(),
    }
}

impl Task<'_> {
    fn balance_exactly(self) -> Vec<Active> {
        let attempt = |seed| {
            let kept = self.draft(&[]);
            let quotas = Gauge::exact(self, quotas::round(self, &kept, seed));
            let mut draft = self.draft(&leads::choose(self, kept, quotas, Precision::Least, seed));
            loads::even_out(&mut draft, seed);
            let score = list_order::finish(&mut draft);
            ((disturbance(&draft), score), draft)
        };
        let mut draft =
            best_of(attempt, |&(disturbance, score)| disturbance == (0, 0) && score.is_ideal());
        unpile::unpile(&mut draft, |_, _| true);
        draft.into_places()
    }

    /// Packs the producers by local search, and repeats that until it changes nothing.
    fn pack(self, precision: Precision) -> Vec<Active> {
        let mut lists = self.pack_within_bounds(precision);
        let is_least = matches!(precision, Precision::Least);
        // One move can make room for another, which only a second close look finds.
        if is_least && !self.before.items().is_empty() {
            lists = self.until_settled(lists, precision);
        }
        self.until_settled(lists, if is_least { Precision::Usual } else { precision })
    }

    fn until_settled(self, mut lists: Vec<Active>, precision: Precision) -> Vec<Active> {
        const MOST_ROUNDS: usize = 4;
        for _ in 0..MOST_ROUNDS {
            let before = Groups::of_equal_size(&lists, self.model.topology.fanout);
            lists = Task { before: &before, ..self }.pack_within_bounds(precision);
            if lists == before.items() {
                break;
            }
        }
        lists
    }

    /// A search can end where no single move helps, and then another way there is tried.
    fn pack_within_bounds(self, precision: Precision) -> Vec<Active> {
        const PLACES_FOR_RETRIES: usize = 2_000_000;
        let first = self.pack_once(precision, 0);
        let keeps_promise = |lists: &Vec<_>| self.model.drift(lists, Percent::new(0)).is_none();
        // What a part cannot do is left to a plan of the whole.
        if self.model.outside.is_some() || keeps_promise(&first) {
            return first;
        }
        let retries =
            (PLACES_FOR_RETRIES / (first.len() + self.model.topology.len())).clamp(4, 200);
        let seeds = (1..=retries as u64).take_while(|_| !self.interrupt.is_raised());
        // If the rules put the promise out of reach, no list need be given up for it.
        seeds.map(|seed| self.pack_with_fewer_old_lists(seed)).find(keeps_promise).unwrap_or(first)
    }

    /// A higher seed forgets more of the old lists.
    fn pack_with_fewer_old_lists(self, seed: u64) -> Vec<Active> {
        let mut before = Groups::new();
        for (producer, list) in self.before.iter().enumerate() {
            let is_kept = scramble(seed << 32 | producer as u64) % 32 >= seed;
            before.push(list.iter().copied().filter(|_| is_kept));
        }
        Task { before: &before, ..self }.pack_once(Precision::Least, seed)
    }

    fn pack_once(self, precision: Precision, seed: u64) -> Vec<Active> {
        // A retry is after the promise, which counts every producer at its true weight.
        let [for_loads, for_leads] =
            Measure::BOTH.map(|it| if seed == 0 { self.levelled(it) } else { self });
        let gauge = Gauge::around_shares(for_leads, Measure::Primaries, precision);
        let mut primaries = leads::choose(for_leads, self.draft(&[]), gauge, precision, seed);
        if matches!(precision, Precision::Least | Precision::Measured) && seed == 0 {
            exchanges::relieve(for_leads, &mut primaries);
        }
        let mut draft = self.draft(&primaries);
        failovers::pack(for_loads, &mut draft, precision, seed);
        list_order::finish(&mut draft);
        let demand = &self.mix.demand;
        unpile::unpile(&mut draft, |a, b| demand.weight(a) == demand.weight(b));
        draft.into_places()
    }
}

/// Counts the moves, and the lists that change.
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
