//! Plans for producers that have zones or weights: first every primary, then the failovers.
//!
//! Whatever primaries are chosen within their shares, valid lists with even loads can be built
//! behind them. Without weights, that second step is the exact flow of `loads`.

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
        const MOST_ROUNDS: usize = 4;
        let mut lists = self.pack_within_bounds(precision);
        let precision =
            if matches!(precision, Precision::Least) { Precision::Usual } else { precision };
        for _ in 0..MOST_ROUNDS {
            let mut before = Groups::new();
            lists
                .chunks_exact(self.model.topology.fanout)
                .for_each(|list| before.push(list.iter().copied()));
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
        let mut lists = self.pack_once(precision, 0);
        for seed in 1..=(PLACES_FOR_RETRIES / (lists.len() + self.model.topology.len()))
            .clamp(4, 200) as u64
        {
            // What a part cannot do is left to a plan of the whole.
            let gives_up = self.interrupt.is_raised() || self.model.outside.is_some();
            if gives_up || self.model.drift(&lists, Percent::new(0)).is_none() {
                break;
            }
            // Each retry forgets more of the old lists.
            let mut before = Groups::new();
            for (producer, list) in self.before.iter().enumerate() {
                let is_kept = scramble(seed << 32 | producer as u64) % 32 >= seed;
                before.push(list.iter().copied().filter(|_| is_kept));
            }
            lists = Task { before: &before, ..self }.pack_once(Precision::Least, seed);
        }
        lists
    }

    fn pack_once(self, precision: Precision, seed: u64) -> Vec<Active> {
        let gauge = Gauge::around_shares(self, Measure::Primaries, precision);
        let mut draft = self.draft(&leads::choose(self, self.draft(&[]), gauge, precision, seed));
        failovers::pack(self, &mut draft, precision, seed);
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
