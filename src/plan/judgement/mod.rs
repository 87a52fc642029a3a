//! Judges a plan's lists for the verdict: what is a problem, and what only deserves a note.

mod drift;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use drift::{mendable_outliers, outliers};
use itertools::Itertools;

use super::model::{Measure, Model, Outlier, Position};
use super::report::{Report, Trouble, Verdict, limits};
use super::state::Plan;
use crate::pool::{Cases, Strategy, counted};

#[derive(Default)]
pub struct Judgement {
    problems: Vec<Trouble>,
    notes: Vec<Trouble>,
    /// For each measure, the excess of every outlier in the lists as they are served.
    excesses: [BTreeMap<Position, i64>; 2],
}

impl Judgement {
    /// Loads are uneven on purpose while a rollout runs, so then the plan is judged by where it will
    /// end. They are too while it has stand-ins.
    pub fn of(pool: &impl Display, plan: &Arc<Plan>, report: &Report) -> Self {
        let model = plan.model();
        let limits = limits::of(plan, plan.census().map(|census| &census.totals));
        let notes = heavy_producers(plan, &model, report).into_iter().chain(limits).collect();
        let (problems, served_outliers) = if plan.has_stand_ins() {
            (Vec::new(), outliers(plan, &model))
        } else if plan.remaining() == 0 {
            let mendable = mendable_outliers(plan, &model);
            (unevenness(pool, plan, &model, report, &mendable, ""), mendable)
        } else {
            let end = plan.destination();
            let mendable = mendable_outliers(&end, &model);
            let when = " at the end of the rollout";
            (
                unevenness(pool, &end, &model, &Report::of(&end), &mendable, when),
                outliers(plan, &model),
            )
        };
        let excesses = Measure::BOTH.map(|measure| {
            let outliers = served_outliers.iter().filter(|it| it.measure == measure);
            outliers.map(|it| (model.topology.position[it.consumer], it.excess)).collect()
        });
        Self { problems, notes, excesses }
    }

    /// Gives the verdict on a pool that has these other problems too.
    pub fn verdict_with(&self, others: impl IntoIterator<Item = Trouble>) -> Verdict {
        Verdict::new(self.problems.iter().cloned().chain(others), self.notes.clone())
    }

    /// Returns whether a consumer has too much or too little, or `None` if it is near its share.
    pub fn is_over(&self, measure: Measure, consumer: Position) -> Option<bool> {
        self.excesses[measure as usize].get(&consumer).map(|&excess| excess > 0)
    }
}

fn unevenness(
    pool: &impl Display,
    plan: &Plan,
    model: &Model,
    report: &Report,
    all: &[Outlier],
    when: &str,
) -> Vec<Trouble> {
    let problem = |measure, code, what| {
        let outliers = all.iter().filter(|outlier| outlier.measure == measure);
        let worst = outliers.clone().rev().max_by_key(|outlier| outlier.excess.abs())?;
        let id = plan.consumer_id(model.topology.position[worst.consumer]);
        let (amount, share) = report.consumers[id].amount_and_share(measure);
        let detail = format!(
            "{what} uneven on {}{when}; counted {}, the worst is `{id}`, with {amount} for a share of {share}",
            counted(outliers.count(), "consumer"),
            report.unit(),
        );
        Some(Trouble::new(code, detail, cure_for_unevenness(pool, plan)))
    };
    let load = problem(Measure::Load, "uneven_load", "the load is");
    load.into_iter()
        .chain(problem(Measure::Primaries, "uneven_primaries", "primaries are"))
        .collect()
}

fn cure_for_unevenness(pool: &impl Display, plan: &Plan) -> String {
    let once = format!("even it out once with `allot rebalance {pool}`");
    match plan.document.settings.strategy {
        // A tolerance acts only on drift of more than the heaviest producer's weight.
        Strategy::Balanced if plan.producers_weighed().any(|(.., it)| !it.is_default()) => once,
        Strategy::Balanced => once + ", or set a `tolerance` to keep it even",
        other => format!(
            "`{other}` cannot even it out: set `strategy: balanced`, or a `tolerance` to accept it"
        ),
    }
}

/// Notes the producers that alone are more than their primary's share. With fewer producers than
/// consumers that is everybody, so only those that are heavier than most count.
fn heavy_producers(plan: &Plan, model: &Model, report: &Report) -> Option<Trouble> {
    let demand = &model.mix.as_ref()?.demand;
    let producers = plan.lists().enumerate().filter(|&(it, _)| demand.weight(it) > demand.median);
    let heavy = producers.filter_map(|(producer, (id, list))| {
        let (primary, weight) =
            (plan.consumer_id(list[0]), demand.weight(producer) as f64 / 1000.0);
        let (amount, share) = report.consumers[primary].amount_and_share(Measure::Primaries);
        (share > 0.0 && weight > share).then_some((id, weight, primary, amount, share))
    });
    let mut heavy = heavy.sorted_by(|a, b| b.1.total_cmp(&a.1));
    let (id, weight, primary, amount, share) = heavy.next()?;
    let others = Cases::of_names(heavy.map(|(id, ..)| id)).in_words();
    let detail = format!(
        "`{id}` alone weighs {weight}, and its primary `{primary}` leads {amount} for a share of {share}{}",
        others.map(|others| format!("; also more than a share: {others}")).unwrap_or_default()
    );
    let cure = "split its traffic among several producers, or pin it to a consumer of more weight";
    Some(Trouble::new("heavy_producer", detail, cure))
}
